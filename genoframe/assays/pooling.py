"""Pools cohorts into one Dataset."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import as_floats, is_genotypes
from ..base.columns import numbered, repeated, stacked_tables, with_column
from ..base.errors import GenoframeError, counted, listing
from ..data.dataset import Dataset
from .protocol import assay_named

_NAMES_COHORTS = {b"genoframe": b"cohort"}
"""The metadata of the column that `concat` adds, by which a run that is not given it still compares the cohorts."""


def concat(datasets: Mapping[str, Dataset] | Sequence[Dataset], column: str = "study") -> Dataset:
    """Pool cohorts into one Dataset, on the features that all of them measure.

    Values are not rescaled, and alleles are counted as in the first cohort. Give the new column to a run as `cohort`.
    A run stops if the cohorts differ in the outcome's labels or unit, and its keyword `recode` states each one's own.

    Parameters
    ----------
    datasets : mapping of str to Dataset, or sequence of Dataset
        The cohorts by name. Those of a sequence are numbered.
    column : str, default "study"
        The new sample column, which names each sample's cohort.

    Returns
    -------
    Dataset
        The samples of all cohorts, in order. If any id occurs in more than one cohort, every id starts with its
        cohort's name and a colon.

    Raises
    ------
    GenoframeError
        If the cohorts differ in assay, share no feature, or already have that column.

    Examples
    --------
    >>> first = gf.Dataset([[7.5, 9.2]], ["a"], ["TP53", "MYC"])
    >>> second = gf.Dataset([[6.5, 3.3]], ["b"], ["MYC", "EGFR"])
    >>> gf.concat({"oslo": first, "lima": second}).to_arrow().to_pydict()
    {'sample_id': ['a', 'b'], 'study': ['oslo', 'lima'], 'MYC': [9.2, 6.5]}
    """
    if not isinstance(datasets, Mapping | Sequence) or not datasets:
        raise GenoframeError("concat takes a list of Datasets, or a dict from the name of each study to its Dataset.")
    if not isinstance(datasets, Mapping):
        datasets = dict(zip(numbered("study", len(datasets)), datasets, strict=True))
    cohorts = {str(name): data for name, data in datasets.items()}
    if len({data.assay for data in cohorts.values()}) > 1:
        kinds = listing(f"{name} is {data.assay}" for name, data in cohorts.items())
        raise GenoframeError(f"Cannot pool different kinds of data: {kinds}. Read them with one `assay`.")
    if holders := [name for name, data in cohorts.items() if column in data.samples.column_names]:
        raise GenoframeError(f"{listing(holders)} already has a column '{column}'. Choose another with column=.")

    first, *others = cohorts.values()
    common = first.take(samples=[0])
    assay = assay_named(first.assay)
    for other in others:
        common = assay.common(common, other)
    matched = assay.pool(cohorts, common.features)
    everywhere = np.logical_and.reduce([match.present for match in matched.values()])
    parts = [match.X if everywhere.all() else match.X[:, everywhere] for match in matched.values()]
    if not all(map(is_genotypes, parts)):
        parts = [as_floats(part) for part in parts]
    X = np.concatenate(parts)

    notes = [f"{name}: {note}" for name, data in cohorts.items() for note in (*data.notes, *matched[name].notes)]
    sizes = listing(f"{name} has {data.shape[1]:,}" for name, data in cohorts.items())
    notes.append(f"Pooled on {counted(X.shape[1], 'common feature')}; {sizes}.")
    samples, tables = _stack_samples(cohorts, column, notes)
    return Dataset(X, samples, common.features.filter(everywhere), first.kind, notes, first.assay).with_tables(tables)


def _stack_samples(
    cohorts: Mapping[str, Dataset], column: str, notes: list[str]
) -> tuple[pa.Table, dict[str, pa.Table]]:
    """The pooled sample table, and the pooled `records` and `ungenotyped`. In each, `column` names the cohort."""
    if clashes := repeated(sample for data in cohorts.values() for sample in data.sample_ids):
        notes.append(
            f"Every id now starts with its study, because {counted(len(clashes), 'id')} occurred in more than one: "
            f"{listing(clashes)}. If those are the same individuals, keep each in one study only."
        )
    parts = defaultdict(list)
    have_records = any(data.records for data in cohorts.values())
    taken = {sample for data in cohorts.values() for sample in data.sample_ids}
    for name, data in cohorts.items():
        tables = {"samples": data.samples}
        if have_records:
            # A cohort with no records of its own gives one for each sample.
            tables["records"] = data.samples
        tables |= data.tables
        # One sheet may have served all the files, and its rows must count once.
        others = pa.array(sorted(taken - set(data.sample_ids)), pa.string())
        for key, table in tables.items():
            table = table.filter(pc.invert(pc.is_in(table["sample_id"], others)))
            taken.update(table["sample_id"].to_pylist())
            if clashes:
                table = with_column(table, "sample_id", pc.binary_join_element_wise(name, table["sample_id"], ":"))
            parts[key].append(with_column(table, column, pa.repeat(name, len(table))))
    tables = {key: _marked(stacked_tables(some), column) for key, some in parts.items()}
    return tables.pop("samples"), tables


def _marked(table: pa.Table, column: str) -> pa.Table:
    """The table with `column` marked as naming the cohorts, for `pooled_columns` to find."""
    field = table.field(column).with_metadata(_NAMES_COHORTS)
    return table.set_column(table.column_names.index(column), field, table[column])


def pooled_columns(table: pa.Table) -> list[str]:
    """The columns in which `concat` named the cohorts."""
    return [field.name for field in table.schema if field.metadata == _NAMES_COHORTS]
