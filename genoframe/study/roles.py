"""Each sample's group, batch, cohort, weight and covariates, and the keywords that pass them to a step."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import (
    as_text,
    cells_of,
    folded,
    is_number,
    labels_of,
    looks_numeric,
    numbers_of,
    sample_column,
    with_column,
)
from ..base.decisions import decide
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Note
from .covariates import Covariates
from .outliers_and_codes import are_codes, outliers, strays
from .settings import Settings


@dataclass(frozen=True)
class Roles:
    """The group, batch, cohort, weight and covariates of each sample of a run. A result has them as `study.roles`.

    Each field has an entry per record, or is None if the run lacks that role. A record is one of the study's samples
    or, with `new_environments`, one individual in one environment.

    Parameters
    ----------
    rows : ndarray of int
        The row of the study's matrix that holds each record's measurements.
    groups : ndarray of int, optional
        Codes. Records that share one stay on one side of every split.
    batch : ndarray of str, optional
        Labels, with "" where one is missing.
    weights : ndarray of float, optional
        How much each record counts, above 0.
    covariates : pyarrow.Table, optional
        The covariates' columns, before they are coded and scaled.
    cohort : ndarray of str, optional
        Labels, with "" for a cohort that is not named.
    families : ndarray of int, optional
        Codes shared by relatives, from a column or from the genotypes. Records with no relatives have -1.
    periods : ndarray of int, optional
        For forward validation: 0 for records that only train, and otherwise the number of the split that tests them.
    environments : ndarray of str, optional
        Labels, where environments are held out.

    Examples
    --------
    >>> import numpy as np
    >>> roles = gf.Roles(np.arange(3), groups=np.array([0, 0, 1]))
    >>> roles.take(np.array([1, 2])).units.tolist()
    [0, 1]
    """

    rows: Array
    groups: Array | None = None
    batch: Array | None = None
    weights: Array | None = None
    covariates: pa.Table | None = None
    cohort: Array | None = None
    families: Array | None = None
    periods: Array | None = None
    environments: Array | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, records: Array) -> Roles:
        """Select some of the records.

        Parameters
        ----------
        records : ndarray of int
            Their positions.

        Returns
        -------
        Roles
            The roles of those records, in that order.
        """
        return Roles(**{name: values.take(records) for name, values in vars(self).items() if values is not None})

    def without_covariates(self) -> Roles:
        """Make every covariate missing, so that a model takes it at its training average.

        Returns
        -------
        Roles
            A copy whose table of covariates, if it has one, has no columns.
        """
        return replace(self, covariates=None if self.covariates is None else self.covariates.select([]))

    def without_cohort(self) -> Roles:
        """Put every record in a cohort that training did not see.

        Returns
        -------
        Roles
            A copy whose cohort labels, if it has any, are all "".
        """
        return replace(self, cohort=None if self.cohort is None else np.full(len(self), ""))

    @property
    def units(self) -> Array:
        """A code for each record's independent unit: its group, or itself."""
        return np.arange(len(self)) if self.groups is None else self.groups

    @property
    def cohorts(self) -> dict[str, Array]:
        """The positions of each cohort's records, by its name. Empty if the run has no cohorts."""
        names = [] if self.cohort is None else np.unique(self.cohort).tolist()
        return {name: np.flatnonzero(self.cohort == name) for name in names}

    @property
    def groupings(self) -> Array | None:
        """The labels of the sets that no split may divide: environments if those are held out, or else groups."""
        return self.groups if self.environments is None else self.environments

    def joint_strata(self, *others: Array | None) -> Array | None:
        """Find the sets of records that share their cohort, batch, period and environment.

        Parameters
        ----------
        *others : ndarray or None
            Further labels, one per record, that a set must share. None is skipped.

        Returns
        -------
        ndarray of int or None
            A code for each record's set, or None if there are no such labels at all.
        """
        labels = [one for one in (self.cohort, self.batch, self.periods, self.environments, *others) if one is not None]
        return np.unique(labels, axis=1, return_inverse=True)[1].ravel() if labels else None

    @property
    def weights_or_ones(self) -> Array:
        """The weights, or 1 for each record if the run has none."""
        return np.ones(len(self)) if self.weights is None else self.weights


def training_roles(samples: pa.Table, rows: Array, residuals: Array, settings: Settings, notes: list[Note]) -> Roles:
    """The roles that the settings name, for those `rows` of the sample table. What is amiss is refused or noted."""
    samples = samples.take(rows)
    ids = np.array(cells_of(samples, "sample_id"))
    groups = batch = None
    if settings.group:
        labels = labels_in(samples, settings.group)
        blank = labels == ""
        if blank.any():
            raise GenoframeError(
                f"The group column '{settings.group}' is empty for {listing(ids[blank])}. Fill it in; a sample that is "
                "related to no other can have its own id there."
            )
        groups = np.unique(labels, return_inverse=True)[1]
        if groups.max() + 1 == len(groups) and settings.group != "sample_id":
            text = f"No two samples share a '{settings.group}', so it pairs nothing. Check that it is the right column."
            notes.append(Note(text, warning=True))
    if settings.batch:
        batch = labels_in(samples, settings.batch)
        blank = batch == ""
        if blank.any():
            text = f"Samples with no '{settings.batch}' are counted as one more batch: {listing(ids[blank])}."
            notes.append(Note(text))
    return Roles(
        rows,
        groups,
        batch,
        weights_of(samples, settings.weight) if settings.weight else None,
        covariates_of(samples, residuals, settings, notes),
        cohort_labels(samples, settings.cohort),
        _named_families(samples, settings.within) if settings.within else None,
    )


def _named_families(samples: pa.Table, name: str) -> Array:
    """A code for each sample's family in the column `name`, or -1 if it has none or is alone in it."""
    labels = labels_in(samples, name)
    codes = np.unique(labels, return_inverse=True)[1]
    codes = np.where((np.bincount(codes)[codes] > 1) & (labels != ""), codes, -1)
    if codes.max() < 0:
        raise GenoframeError(f"No two samples share a '{name}', so none can be ranked within it. Check the column.")
    return codes


def cohort_labels(samples: pa.Table, name: str | None) -> Array | None:
    """Each sample's cohort, which none may lack."""
    if not name:
        return None
    labels = labels_in(samples, name)
    blank = labels == ""
    if blank.any():
        ids = np.array(cells_of(samples, "sample_id"))
        raise GenoframeError(f"The cohort column '{name}' is empty for {listing(ids[blank])}. Fill it in.")
    return labels


def weights_of(samples: pa.Table, name: str) -> Array:
    weights = numbers_of(sample_column(samples, name), name)
    unfit = ~(np.isfinite(weights) & (weights > 0))
    if unfit.any():
        named = listing(samples["sample_id"].filter(unfit).to_pylist())
        raise GenoframeError(
            f"The weight '{name}' is missing or not above 0 for {named}. Correct it, or leave those samples out."
        )
    return weights


def labels_in(samples: pa.Table, name: str) -> Array:
    """Each sample's label in a column, with "" where there is none."""
    return np.array([label or "" for label in labels_of(sample_column(samples, name), name)])


def covariates_of(samples: pa.Table, residuals: Array, settings: Settings, notes: list[Note]) -> pa.Table | None:
    """The covariates' columns, with outliers made missing and factors as dictionaries. None if there are none."""
    if not settings.covariates:
        return None
    table = pa.table({name: sample_column(samples, name) for name in settings.covariates})
    numeric = [name for name in settings.covariates if name not in settings.factors and looks_numeric(table[name])]
    is_open = "none" not in settings.factors
    coded = []
    for name in numeric:
        values = numbers_of(table[name], name)
        if is_open and are_codes(name, np.where(strays(values), np.nan, values), residuals):
            # The size of a code means nothing, so none is an outlier.
            coded.append(name)
            evidence = f"The numbers in '{name}' are taken as codes for categories, with an effect for each."
            notes.append(Note(decide(f"codes in '{name}'", [name], evidence, "factors")))
        elif (apart := outliers(values, name, settings.drop_outliers)).any():
            ids = samples["sample_id"].filter(apart).to_pylist()
            named = listing(f"{sample} ({value:g})" for sample, value in zip(ids, values[apart], strict=True))
            notes.append(Note(f"Taken as missing, as '{name}' lies far from all the others: {named}.", warning=True))
            table = with_column(table, name, pa.array(np.where(apart, np.nan, values), from_pandas=True))
    factors = [name for name in settings.covariates if name in settings.factors or name in coded]
    if numeric and is_open:
        decide(
            "other codes", ["none"], "No other covariate's name or effects suggest codes.", "factors", is_routine=True
        )
    for name in factors:
        table = with_column(table, name, pa.array(as_text(table[name]), pa.string()).dictionary_encode())
    for name, levels in Covariates.fit(table).levels.items():
        if levels and len(levels) > max(2, len(table) / 2):
            raise GenoframeError(
                f"The covariate '{name}' has {len(levels):,} levels in {len(table):,} samples, which is too many to "
                "fit. Leave it out, or give it as the group."
            )
        if n_missing := as_text(table[name]).count(None):
            notes.append(Note(f"'{name}' is missing for {counted(n_missing, 'sample')}, which get its average."))
    return table


def _coded(labels: Array | None, known: list[str]) -> Array | None:
    """Each label's position in `known`. Any other label has the next code."""
    if labels is None:
        return None
    codes = {folded(label): code for code, label in enumerate(known)}
    return np.array([codes.get(folded(label), len(known)) for label in labels])


@dataclass(frozen=True)
class RoleCoding:
    """How roles become keywords, as learned from the training records. It serves those, held-out ones and new ones."""

    columns: dict[str, str]
    """The sample column of each of the roles "group", "batch", "cohort" and "weight" that the run has."""
    batches: list[str]
    """A batch's code is its position here. Any other batch has the next code."""
    first_new_group: int
    """The groups of new samples are numbered from here, so that none passes for a training group."""
    covariates: Covariates
    cohorts: list[str]
    """Coded like the batches."""
    missing_codes: dict[str, list[float]] = field(default_factory=dict)
    """The numbers that stood for a missing covariate in the training files."""
    unclear_codes: dict[str, list[float]] = field(default_factory=dict)
    """Further numbers that would have been read as codes there."""

    @classmethod
    def fit(cls, roles: Roles, columns: dict[str, str]) -> RoleCoding:
        batches = [] if roles.batch is None else np.unique(roles.batch).tolist()
        covariates = Covariates.fit(pa.table({}) if roles.covariates is None else roles.covariates)
        return cls(columns, batches, int(roles.units.max()) + 1, covariates, list(roles.cohorts))

    def keywords(self, roles: Roles) -> dict[str, Any]:
        """What a step may name in `fit`, `transform` and `predict`."""
        return {
            "groups": roles.groups,
            "families": roles.families,
            "batch": _coded(roles.batch, self.batches),
            "cohort": _coded(roles.cohort, self.cohorts),
            "sample_weight": roles.weights,
            "covariates": None if roles.covariates is None else self.covariates.transform(roles.covariates),
        }

    @property
    def sample_columns(self) -> list[str]:
        """All the columns that it would read."""
        return [*self.columns.values(), *self.covariates.levels]

    def read(self, samples: pa.Table) -> Roles:
        """The roles of new samples. One with no group is a group of its own, and one with no weight above 0 has 1."""
        texts = {
            role: as_text(samples[name] if name in samples.column_names else pa.nulls(len(samples)))
            for role, name in self.columns.items()
        }
        groups = batch = cohort = weights = None
        if "group" in texts:
            pairs = zip(texts["group"], cells_of(samples, "sample_id"), strict=True)
            keys = [f"group {folded(group)}" if group else f"sample {sample}" for group, sample in pairs]
            groups = self.first_new_group + np.unique(keys, return_inverse=True)[1]
        if "batch" in texts:
            batch = np.array([text or "" for text in texts["batch"]])
        if "cohort" in texts:
            cohort = np.array([text or "" for text in texts["cohort"]])
        if "weight" in texts:
            given = np.array([float(text) if text and is_number(text) else np.nan for text in texts["weight"]])
            weights = np.where(np.isfinite(given) & (given > 0), given, 1.0)
        return Roles(np.arange(len(samples)), groups, batch, weights, samples, cohort)
