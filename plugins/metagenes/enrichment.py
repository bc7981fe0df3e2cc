"""Over-representation of a signature in gene sets, and the rank score that joins it to prediction.

A gene counts once, however many probes it has. The p-values are too small for the correlated genes of a metagene, and
for sets that guided the tree. The rank score is the mean of a method's rank by mean MCC / (its deviation + 0.02), and
of its mean biological rank.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import stats
from sklearn.base import OneToOneFeatureMixin

import genoframe as gf

from .gene_sets import UsesGeneSets, as_collection, match

if TYPE_CHECKING:
    import matplotlib.figure

DRAWN_SETS = 12
FDR = 0.05


class Enrichment(OneToOneFeatureMixin, UsesGeneSets):
    """Reports which gene sets are over-represented in the final signature, and passes the data on unchanged.

    Put it first in a pipeline, where its columns are all the measured genes, which are the background of the test. Each
    set gets a one-sided hypergeometric test and a Benjamini-Hochberg false discovery rate. The result is the table
    `enrichment` among the model's outputs.

    Parameters
    ----------
    gene_sets : path, mapping or pyarrow.Table, optional
        A GMT file, a mapping from each set's name to its gene symbols, or a table with the columns `name` and
        `members`. With None, nothing is reported.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> sets = {"planted": ["GENE0", "GENE1", "GENE2", "GENE3", "GENE4"], "other": ["GENE20", "GENE21"]}
    >>> pipeline = gf.Pipeline([gf.create("enrichment", gene_sets=sets), gf.create("stepwise-lda", max_genes=3)])
    >>> outputs = gf.train(pipeline, data, "label").outputs()
    >>> next(one.table["gene_set"].to_pylist() for one in outputs if isinstance(one, gf.Table))
    ['planted']
    """

    label_free = True
    takes_genotypes = True
    takes_gaps = True

    def __init__(self, gene_sets: Any = None) -> None:
        self._keep_gene_sets(gene_sets)

    def fit(self, X: Any, y: Any = None, features: pa.Table | None = None) -> Self:
        self.training_input(X)
        if self.gene_sets is not None and features is not None:
            match(self.gene_sets, features)  # refuses the wrong collection before the long steps
        return self

    def transform(self, X: Any) -> gf.Array:
        return self.new_input(X)

    def outputs(self, features: pa.Table, used: gf.Array) -> Iterator[gf.Output]:
        if self.gene_sets is None:
            return
        table, n_chosen, n_measured = _test_sets(self.gene_sets, features, used)
        hits = table.filter(pc.field("overlap") > 0)
        n_significant = len(table.filter(pc.field("fdr") <= FDR))
        yield gf.Note(
            f"Of {gf.counted(len(table), 'gene set')} with measured genes, {len(hits):,} contain a signature gene, "
            f"with {n_significant:,} over-represented at a false discovery rate of {FDR:.0%}."
        )
        caption = (
            f"One-sided hypergeometric tests of the signature's {gf.counted(n_chosen, 'gene')} against the "
            f"{n_measured:,} measured. The test assumes independent genes, so correlation makes p-values too small."
        )
        yield gf.Table("enrichment", "Gene sets in the signature", hits, caption)
        if len(hits):
            top = hits.slice(0, DRAWN_SETS)
            caption = f"Dark bars are significant at a false discovery rate of {FDR:.0%}."
            size = (7.0, 1 + 0.25 * len(top))
            yield gf.Figure("enrichment", "The most over-represented gene sets", partial(_draw, top), caption, size)


def over_representation(signature: Iterable[str], features: pa.Table, gene_sets: Any) -> pa.Table:
    """Test each gene set for over-representation in a signature.

    The test is the one-sided hypergeometric. A gene counts once, however many probes it has.

    Parameters
    ----------
    signature : iterable of str
        The feature ids of the signature.
    features : pyarrow.Table
        All the measured features, which are the background: `feature_id`, and `symbol` if the ids are not symbols.
    gene_sets : path, mapping or pyarrow.Table
        A GMT file, a mapping from each set's name to its gene symbols, or a table with the columns `name` and
        `members`.

    Returns
    -------
    pyarrow.Table
        A row for each set that has a measured gene, most significant first: `gene_set`, `measured`, `overlap`,
        `expected`, `p_value`, `fdr` (Benjamini-Hochberg, over all the rows) and `genes`.

    Raises
    ------
    GenoframeError
        If `features` lacks an id of the signature, or no gene of any set was measured.
    """
    ids = list(signature)
    unknown = sorted(set(ids) - set(features["feature_id"].to_pylist()))
    if unknown:
        raise gf.GenoframeError(f"The feature table lacks {gf.listing(unknown)}. Give the signature as feature ids.")
    used = pc.is_in(features["feature_id"], pa.array(ids, pa.string())).to_numpy()
    return _test_sets(as_collection(gene_sets), features, used)[0]


def _test_sets(collection: pa.Table, features: pa.Table, used: gf.Array) -> tuple[pa.Table, int, int]:
    """The table of tests, and the numbers of genes in the signature and in the background."""
    genes, genes_of_feature, sets_of_gene = match(collection, features)
    chosen = np.flatnonzero(used.astype(float) @ genes_of_feature)
    sizes = sets_of_gene.sum(axis=0).astype(int)
    tested = np.flatnonzero(sizes)
    hits = sets_of_gene[chosen][:, tested].tocsc()
    sizes = sizes[tested]
    overlaps = np.diff(hits.indptr)
    p_values = np.clip(stats.hypergeom.sf(overlaps - 1, len(genes), sizes, len(chosen)), 0, 1)
    symbols = pa.ListArray.from_arrays(hits.indptr.astype(np.int32), genes.take(chosen[hits.indices]))
    table = pa.table(
        {
            "gene_set": collection["name"].take(tested),
            "measured": sizes,
            "overlap": overlaps,
            "expected": sizes * len(chosen) / len(genes),
            "p_value": p_values,
            "fdr": stats.false_discovery_control(p_values),
            "genes": pc.binary_join(symbols, ", "),
        }
    )
    return table.sort_by([("p_value", "ascending"), ("gene_set", "ascending")]), len(chosen), len(genes)


def _draw(table: pa.Table, figure: matplotlib.figure.Figure) -> None:
    """Draw a bar of -log10 p for each gene set of the table."""
    axes = figure.add_subplot()
    rows = table.to_pylist()
    lengths = [-np.log10(max(row["p_value"], 1e-300)) for row in rows]
    bars = axes.barh(range(len(rows)), lengths, color=["C0" if row["fdr"] <= FDR else "#b8c2cc" for row in rows])
    axes.bar_label(bars, [f"{row['overlap']} of {row['measured']}" for row in rows], padding=3)
    names = [name if len(name) <= 48 else name[:47] + "…" for name in table["gene_set"].to_pylist()]
    axes.set_yticks(range(len(rows)), names, parse_math=False)
    axes.set(xlabel="-log10 p", xlim=(0, 1.25 * max(*lengths, 1)))
    axes.invert_yaxis()


def predictive_ranks(mcc: Any, constant: float = 0.02) -> gf.Array:
    """Rank methods by how high and how stable their Matthews correlation (MCC) is.

    Parameters
    ----------
    mcc : array-like of shape (n_methods, n_runs)
        Each method's MCC in each run or fold.
    constant : float, default 0.02
        Added to the standard deviation, so that a very small one does not decide the ranking.

    Returns
    -------
    ndarray of shape (n_methods,)
        The ranks by `mean / (standard deviation + constant)`, where 1 is the best.
    """
    values = np.asarray(mcc, float)
    return np.asarray(stats.rankdata(-values.mean(axis=1) / (values.std(axis=1) + constant)))


def rank_score(predictive: Any, biological: Any) -> gf.Array:
    """Combine the methods' ranks in prediction and in biological analyses.

    Parameters
    ----------
    predictive : array-like of shape (n_methods,)
        The ranks from `predictive_ranks`.
    biological : array-like of shape (n_methods, n_analyses)
        Each method's rank in each biological analysis.

    Returns
    -------
    ndarray of shape (n_methods,)
        The mean of the predictive rank and the mean biological rank. The lowest is best.
    """
    return np.asarray((np.asarray(predictive) + np.mean(biological, axis=-1)) / 2)
