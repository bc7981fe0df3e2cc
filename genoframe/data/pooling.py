"""Pools cohorts into one Dataset."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from ..base.arrays import as_floats, is_genotypes
from ..base.columns import numbered, repeated, stacked_tables, with_column
from ..base.errors import GenoframeError, counted, listing
from ..matrix.dense import DenseMatrix
from .dataset import Dataset
from .frequencies import Frequencies
from .matching import common_with, match_features


def concat(datasets: Mapping[str, Dataset] | Sequence[Dataset], column: str = "study") -> Dataset:
    """Stack cohorts on their common features. The sample column `column` names each sample's cohort.

    Give a dict to name the cohorts. Values are not rescaled; alleles are counted as in the first cohort.
    """
    if not isinstance(datasets, Mapping | Sequence) or not datasets:
        raise GenoframeError("concat takes a list of Datasets, or a dict from the name of each study to its Dataset.")
    if not isinstance(datasets, Mapping):
        datasets = dict(zip(numbered("study", len(datasets)), datasets, strict=True))
    cohorts = {str(name): data for name, data in datasets.items()}
    if len({data.kind for data in cohorts.values()}) > 1:
        kinds = listing(f"{name} is {data.kind}" for name, data in cohorts.items())
        raise GenoframeError(f"Cannot pool different kinds of data: {kinds}. Read them with one `kind`.")
    if holders := [name for name, data in cohorts.items() if column in data.samples.column_names]:
        raise GenoframeError(f"{listing(holders)} already has a column '{column}'. Choose another with column=.")

    first, *others = cohorts.values()
    common = first.take(samples=[0])
    for other in others:
        common = common_with(common, other)
    usual = None
    if first.kind == "genotypes":
        own = match_features(first, common.features, first.kind).X
        usual = Frequencies.of(DenseMatrix(own), "allele" in common.features.column_names)
    matched = {name: match_features(data, common.features, first.kind, usual) for name, data in cohorts.items()}
    everywhere = np.logical_and.reduce([match.present for match in matched.values()])
    parts = [match.X if everywhere.all() else match.X[:, everywhere] for match in matched.values()]
    X = np.concatenate(parts if all(map(is_genotypes, parts)) else [*map(as_floats, parts)])

    notes = [f"{name}: {note}" for name, data in cohorts.items() for note in (*data.notes, *matched[name].notes)]
    sizes = listing(f"{name} has {data.X.shape[1]:,}" for name, data in cohorts.items())
    notes.append(f"Pooled on {counted(X.shape[1], 'common feature')}; {sizes}.")
    return Dataset(X, _stack_samples(cohorts, column, notes), common.features.filter(everywhere), first.kind, notes)


def _stack_samples(cohorts: Mapping[str, Dataset], column: str, notes: list[str]) -> pa.Table:
    tables = [data.samples.append_column(column, [[name] * len(data.X)]) for name, data in cohorts.items()]
    if clashes := repeated(sample for data in cohorts.values() for sample in data.sample_ids):
        notes.append(
            f"Every id now starts with its study, because {counted(len(clashes), 'id')} occurred in more than one: "
            f"{listing(clashes)}. If those are the same individuals, keep each in one study only."
        )
        tables = [
            with_column(table, "sample_id", [[f"{name}:{sample}" for sample in data.sample_ids]])
            for table, (name, data) in zip(tables, cohorts.items(), strict=True)
        ]
    return stacked_tables(tables)
