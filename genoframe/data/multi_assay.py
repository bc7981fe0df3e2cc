"""Puts several assays of the same samples side by side in one Dataset, and takes them apart again."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Array, as_floats
from ..base.columns import cells_of, repeated, stacked_tables, with_column
from ..base.errors import GenoframeError, counted, listing
from ..io.ids import match_rest, positions
from ..io.limits import check_size
from ..io.names import respelled
from .dataset import Dataset
from .origin import Origin
from .records import per_individual

COMBINED = "combined"
"""The assay of a Dataset that holds several."""


def combine(assays: Mapping[str, Dataset]) -> Dataset:
    """Put several assays of the same samples side by side, for one model across them.

    Samples are joined by id. One that lacks an assay is kept, with missing values there. No value is changed: a run
    prepares each assay on its own terms, in every fold.

    Parameters
    ----------
    assays : mapping of str to Dataset
        The assays, by the names that reports are to use. A model finds them in new data by those names, or else by
        their features.

    Returns
    -------
    Dataset
        The samples of any assay, with the sample columns of all. A column on which the assays disagree, such as each
        one's plate, is kept once for each, as `rna:plate`. The features gain the columns `assay`, with the name, and
        `assay_type`, with that Dataset's `assay`. If any id occurs in two assays, every feature's id starts with its
        assay's name and a colon.

    Raises
    ------
    GenoframeError
        If an assay shares no sample with the others, or is itself a combination.

    See Also
    --------
    concat : Cohorts of different samples.
    separate : The reverse.

    Examples
    --------
    >>> rna = gf.Dataset([[7.5], [8.5]], ["a", "b"], ["TP53"])
    >>> protein = gf.Dataset([[20.5]], ["b"], ["P04637"])
    >>> both = gf.combine({"rna": rna, "protein": protein})
    >>> both.to_arrow().to_pydict()
    {'sample_id': ['a', 'b'], 'TP53': [7.5, 8.5], 'P04637': [None, 20.5]}
    >>> both.features["assay"].to_pylist()
    ['rna', 'protein']
    """
    if not (isinstance(assays, Mapping) and assays and all(isinstance(one, Dataset) for one in assays.values())):
        raise GenoframeError('combine takes a dict from names to Datasets, such as {"rna": rna, "protein": protein}.')
    parts = {str(name): data for name, data in assays.items()}
    if nested := [name for name, data in parts.items() if data.assay == COMBINED]:
        raise GenoframeError(f"{listing(nested)} holds several assays already. Give each alone; see gf.separate.")
    notes = [f"{name}: {note}" for name, data in parts.items() for note in data.notes]
    ids, rows = _joined_ids(parts, notes)

    edges = np.cumsum([0, *(data.shape[1] for data in parts.values())])
    values = [as_floats(data.X) for data in parts.values()]
    dtype = np.result_type(*values)
    check_size(len(ids), int(edges[-1]), dtype.itemsize)
    X = np.full((len(ids), edges[-1]), np.nan, dtype)
    for own_rows, start, own in zip(rows.values(), edges, values, strict=False):
        X[own_rows, start : start + own.shape[1]] = own

    samples = _joined_samples(parts, ids, rows, notes)
    sizes = (f"{name} ({data.shape[1]:,} features of {data.shape[0]:,})" for name, data in parts.items())
    notes.append(f"Combined the assays of {counted(len(ids), 'sample')}: {listing(sizes, 20)}.")
    # One sheet of records may have served every file, and must count once.
    tables = {key: table for data in reversed(parts.values()) for key, table in data.tables.items()}
    combined = Dataset(X, samples, _stacked_features(parts), notes=notes, assay=COMBINED).with_tables(tables)
    combined._has_no_codes = all(data._has_no_codes for data in parts.values())
    combined._origin = _joined_origin([data._origin for data in parts.values()])
    return combined


def _joined_origin(origins: list[Origin]) -> Origin:
    """The origin of a combination: the first assay's, with the decisions and the blanked cells of all."""
    blanked: dict[str, dict[str, float]] = {}
    for origin in origins:
        for name, cells in origin.blanked.items():
            blanked.setdefault(name, {}).update(cells)
    decisions = tuple(one for origin in origins for one in origin.decisions)
    return replace(origins[0].altered(), decisions=decisions, blanked=blanked)


def _joined_ids(parts: Mapping[str, Dataset], notes: list[str]) -> tuple[list[str], dict[str, Array]]:
    """The ids of all samples, and each assay's rows among them."""
    ids: list[str] = []
    rows = {}
    for name, data in parts.items():
        own = data.sample_ids
        found = positions(own, ids)
        if loose := match_rest(found, own, ids, respelled):
            example = f"'{own[loose[0]]}' to '{ids[found[loose[0]]]}'"
            notes.append(f"{name}: Matched {counted(len(loose), 'sample')} by another spelling, such as {example}.")
        new = np.flatnonzero(found < 0)
        found[new] = len(ids) + np.arange(len(new))
        ids += [own[row] for row in new]
        rows[name] = found
    n_assays = np.bincount(np.concatenate(list(rows.values())))
    for name, data in parts.items():
        if len(parts) > 1 and n_assays[rows[name]].max(initial=0) < 2:
            others = listing(np.delete(ids, rows[name]).tolist(), 3)
            raise GenoframeError(
                f"The assay {name} shares no sample with the others: its ids are {listing(data.sample_ids, 3)}, and "
                f"theirs {others}. Give a sample one id in every assay. To pool cohorts, use gf.concat."
            )
    return ids, rows


def _joined_samples(
    parts: Mapping[str, Dataset], ids: list[str], rows: Mapping[str, Array], notes: list[str]
) -> pa.Table:
    """One sample table for all assays. A column on which they disagree is kept once for each."""
    stacked = stacked_tables([data.samples for data in parts.values()])
    owners = np.concatenate(list(rows.values()))
    sources = np.repeat(list(parts), [len(own) for own in rows.values()])
    columns = {"sample_id": pa.array(ids, pa.string())}
    for column in stacked.column_names[1:]:
        agreed = per_individual(stacked[column], owners, len(ids))
        if agreed is not None:
            columns[column] = agreed
            continue
        own_names = {name: f"{name}:{column}" for name, data in parts.items() if column in data.samples.column_names}
        for name, own_name in own_names.items():
            columns[own_name] = per_individual(stacked[column], np.where(sources == name, owners, -1), len(ids))
        notes.append(f"The assays disagree on '{column}', so each keeps its own: {listing(own_names.values(), 20)}.")
    return pa.table(columns)


def _stacked_features(parts: Mapping[str, Dataset]) -> pa.Table:
    """One feature table for all assays. If any id repeats, every id gets its assay's name in front."""
    tables = []
    for name, data in parts.items():
        table = with_column(data.features, "assay", pa.repeat(name, data.shape[1]))
        tables.append(with_column(table, "assay_type", pa.repeat(data.assay, data.shape[1])))
    features = stacked_tables(tables)
    if not repeated(cells_of(features, "feature_id")):
        return features
    return with_column(
        features, "feature_id", pc.binary_join_element_wise(features["assay"], features["feature_id"], ":")
    )


def assay_columns(features: pa.Table) -> dict[str, Array]:
    """Find each assay's features in a table that `combine` made.

    Parameters
    ----------
    features : pyarrow.Table
        The features of a Dataset or of a model, or those that reach a step.

    Returns
    -------
    dict of str to ndarray of int
        The positions of each assay's features, in the order of the names. Empty if the table is of a single assay.

    Examples
    --------
    >>> both = gf.combine({"rna": gf.Dataset([[7.5, 3.5]]), "protein": gf.Dataset([[20.5]])})
    >>> {name: columns.tolist() for name, columns in gf.assay_columns(both.features).items()}
    {'protein': [2], 'rna': [0, 1]}
    """
    if "assay_type" not in features.column_names or "assay" not in features.column_names:
        return {}
    names = sorted(filter(None, pc.unique(features["assay"]).to_pylist()))
    codes = np.asarray(pc.index_in(features["assay"], pa.array(names, pa.string())).fill_null(-1))
    return {name: np.flatnonzero(codes == code) for code, name in enumerate(names)}


def own_features(features: pa.Table) -> pa.Table:
    """Give the features of one assay as they were before `combine`.

    Parameters
    ----------
    features : pyarrow.Table
        The rows of one assay, from a table that `combine` made.

    Returns
    -------
    pyarrow.Table
        With their own ids, and without the columns that `combine` or the other assays added.

    Examples
    --------
    >>> rna = gf.Dataset([[7.5]], features=["TP53"])
    >>> both = gf.combine({"rna": rna, "protein": rna})
    >>> both.feature_ids, gf.own_features(both.features[:1]).to_pylist()
    (['rna:TP53', 'protein:TP53'], [{'feature_id': 'TP53'}])
    """
    prefix = f"{features['assay'][0]}:"
    ids = features["feature_id"]
    if pc.all(pc.starts_with(ids, prefix)).as_py():
        features = with_column(features, "feature_id", pc.utf8_slice_codeunits(ids, len(prefix)))
    features = features.drop_columns(["assay", "assay_type"])
    return features.select([name for name in features.column_names if features[name].null_count < len(features)])


def separate(data: Dataset) -> dict[str, Dataset]:
    """Take apart a Dataset of several assays.

    Parameters
    ----------
    data : Dataset
        From `combine`, or from a file that holds several assays.

    Returns
    -------
    dict of str to Dataset
        Each assay by name, with the samples that have it. Empty if the data are of a single assay.

    Examples
    --------
    >>> rna = gf.Dataset([[7.5], [8.5]], ["a", "b"], ["TP53"])
    >>> gf.separate(gf.combine({"rna": rna, "protein": rna.take([1])}))["protein"].sample_ids
    ['b']
    """
    return {name: part.take(~np.isnan(part.X).all(axis=1)) for name, part in assays_of(data).items()}


def assays_of(data: Dataset) -> dict[str, Dataset]:
    """Each assay of a combined Dataset by name. Unlike with `separate`, each keeps the samples that lack it."""
    parts = {}
    for name, columns in assay_columns(data.features).items():
        part = data.take(features=columns)
        assay = part.features["assay_type"][0].as_py()
        parts[name] = Dataset(part.X, part.samples, own_features(part.features), assay=assay).with_tables(part.tables)
    return parts
