"""Lines a second cohort's features up with a model's."""

import pyarrow as pa

from ..data.dataset import Dataset
from .protocol import assay_named
from .records import Matched


def match_features(data: Dataset, features: pa.Table, kind: str) -> Matched:
    """Put a Dataset's values in the order of other features, such as a model's.

    Expression is matched by id and, between platforms, by gene symbol. SNPs are matched by id or position, and are
    recoded to count the wanted allele, on either strand. Features that are not wanted are ignored. `Model.match` also
    uses the training allele frequencies, where the alleles' names cannot show which one is counted.

    Parameters
    ----------
    data : Dataset
        The new samples.
    features : pyarrow.Table
        The wanted features, with `feature_id` and, where known, `symbol`, `chromosome`, `position`, `allele` and
        `other_allele`.
    kind : str
        The assay of the wanted features, such as "expression" or "genotypes".

    Returns
    -------
    Matched
        The values `X`, a mask of the features that are `present`, and `notes`.

    Examples
    --------
    The data counts G at rs1, where A is wanted, and lacks rs2.

    >>> import pyarrow as pa
    >>> data = gf.Dataset([[0], [2]], features={"feature_id": ["rs1"], "allele": ["G"], "other_allele": ["A"]})
    >>> wanted = pa.table({"feature_id": ["rs1", "rs2"], "allele": ["A", "C"], "other_allele": ["G", "T"]})
    >>> matched = gf.match_features(data, wanted, "genotypes")
    >>> matched.X[:, 0].tolist(), matched.present.tolist()
    ([2, 0], [True, False])
    """
    return assay_named(kind).match(data, features)


def common_with(data: Dataset, other: Dataset) -> Dataset:
    """Keep only the features that another Dataset also measures.

    Train on the result to get a model that can be applied to the other data. If expression ids match for fewer than
    half of the smaller set, and more match by symbol, probes are collapsed to genes: a gene takes each sample's largest
    value among its probes.

    Parameters
    ----------
    data : Dataset
        The data to restrict.
    other : Dataset
        The other data. Only its feature table is used.

    Returns
    -------
    Dataset
        The samples of `data`, with the common features.

    Raises
    ------
    GenoframeError
        If the two share no feature.

    Examples
    --------
    >>> probes = {"feature_id": ["1_at", "2_at", "3_at"], "symbol": ["TP53", "TP53", "EGFR"]}
    >>> array = gf.Dataset([[7.0, 9.0, 5.0]], features=probes)
    >>> common = gf.common_with(array, gf.Dataset([[3.5, 4.5]], features=["TP53", "MYC"]))
    >>> common.feature_ids, common.X.tolist()
    (['TP53'], [[9.0]])
    """
    return assay_named(data.assay).common(data, other)
