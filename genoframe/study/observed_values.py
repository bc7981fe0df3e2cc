"""From a table of records to one value for each individual, and the Trial behind those values.

A record that is alone in its environment says nothing of its individual, and is left out. Repeated records of a binary
trait become the share of positive ones; a single one stays a class, with the environment as a covariate. For survival,
or three classes or more, an individual may have only one record, unless the classes are numbers.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..assays.protocol import assay_named
from ..base.arrays import Array
from ..base.columns import as_text, is_number_type, numbers_of, sample_column, stacked_tables, with_column
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Note
from ..data.dataset import Dataset
from ..data.records import filled, per_individual, rows_of, with_shared_columns
from ..outcomes.protocol import Outcome
from ..stats.environment_scales import environment_scales
from .dependence import FAMILIES, PERSONS, names_one_of
from .environments import NO_ENVIRONMENT, find_environment
from .hybrids import crossed
from .incomplete import incomplete_notes
from .outliers_and_codes import far_from_others
from .periods import periods_of, times_of
from .progeny import progeny_tested, unlinked, with_pedigree_kept
from .roles import covariates_of, labels_in, weights_of
from .settings import Settings
from .trial import Trial

MOST_FIXED_LEVELS = 10_000
OFFSPRING = " offspring"
"""While a record goes under the id of a parent that it stands for, this column holds its own."""
GROUPING_SETTINGS = ("group", "batch", "cohort", "within", "split_column")
"""The settings whose columns must have one value for an individual."""


class Gathered(NamedTuple):
    data: Dataset
    """The data, with one value of each target for each sample."""
    settings: Settings
    """The settings as they apply to those values, and no longer to the records."""
    trial: Trial | None
    """The records behind those values. The trial's entries are rows of `data`."""


def record_table(data: Dataset, settings: Settings) -> pa.Table | None:
    """A row for each record, with its individual's columns too. None if the sample table says all."""
    has_rows = data.records is not None and not set(settings.targets).isdisjoint(data.records.column_names)
    if not (has_rows or settings.environment or settings.random or settings.pedigree is not None):
        return None
    individuals = stacked_tables([data.samples, *([data.ungenotyped] if data.ungenotyped else [])])
    if data.records is None or not has_rows:
        return individuals
    return _with_columns_of(individuals, data.records, settings)


def _with_columns_of(individuals: pa.Table, table: pa.Table, settings: Settings) -> pa.Table:
    """The records in `table` with their individuals' columns, which also fill the gaps in any but a target."""
    rows = rows_of(individuals, table["sample_id"])
    shared = individuals.take(pa.array(rows, mask=rows < 0))
    for name in shared.column_names[1:]:
        if name not in table.column_names:
            table = table.append_column(name, shared[name])
        elif name not in settings.targets:
            table = with_column(table, name, filled(table[name], shared, name))
    return table


def gather_records(
    data: Dataset, settings: Settings, outcome_of: Callable[[pa.Table], Outcome], notes: list[Note]
) -> Gathered:
    """Reduce the records to one value for each individual. `outcome_of` says how to read the targets of a table."""
    may_find_environment = not settings.environment
    settings = with_pedigree_kept(settings)
    if settings.parents:
        data = crossed(data, settings.parents, notes)
    if settings.environment == NO_ENVIRONMENT:
        settings = replace(settings, environment=None)
    if (table := record_table(data, settings)) is None:
        return Gathered(data, settings, None)
    if settings.pedigree is None:
        is_sample = rows_of(data.samples, table["sample_id"]) >= 0
        if len(table) and not is_sample.any():
            raise unlinked(data, table)
        if lost := sum(map(bool, as_text(sample_column(table, settings.target).filter(~is_sample)))):
            remedy = " With --pedigree they would count." if assay_named(data.assay).is_heritable else ""
            notes.append(
                Note(f"Not used, as their individuals are not in the data: {counted(lost, 'record')}.{remedy}")
            )
        table = table.filter(is_sample)
    outcome = outcome_of(table)
    table = table.filter(outcome.encode(table)[1])
    if (tested := progeny_tested(data, table, settings, notes)) is not None:
        # From here on, they are like repeated records of the parent.
        table = table.append_column(OFFSPRING, pa.array(np.where(tested != "", table["sample_id"], "")))
        table = with_column(table, "sample_id", pa.array(np.where(tested != "", tested, table["sample_id"])))
        table = _with_columns_of(data.samples, table, settings)
    has_repeats = tested is not None or pc.count_distinct(table["sample_id"]).as_py() < len(table)
    if has_repeats and not outcome.is_quantity:
        table, settings = _as_number(table, outcome, settings, notes)
    if has_repeats and may_find_environment:
        settings = replace(settings, environment=find_environment(table, _numbers(table, settings), settings, notes))
    if settings.environment and settings.environment not in table.column_names and ":" in settings.environment:
        table = table.append_column(settings.environment, pa.array(_combined(table, settings.environment)))
    is_quantity = outcome.is_quantity or has_repeats
    if is_quantity:
        table = _informative(table, settings, notes)
    elif settings.environment:
        settings = _environment_as_factor(settings)
    keys = dict.fromkeys(["sample_id", *filter(None, [settings.environment, settings.weight]), *settings.targets])
    if tested is not None:
        keys[OFFSPRING] = None
    table = table.take(np.lexsort([labels_in(table, key) for key in keys][::-1]))
    samples = with_shared_columns(
        data.samples.drop_columns([name for name in settings.targets if name in data.samples.column_names]),
        table if tested is None else table.drop_columns(OFFSPRING),
    )
    has_model = settings.environment or settings.random or settings.pedigree is not None
    are_hybrids = bool(settings.parents) and (is_quantity or len(outcome.labels) == 2)
    if not (has_repeats or has_model or are_hybrids) or not len(table):
        return Gathered(data.described(samples, data.features, data.notes), settings, None)
    if not is_quantity and len(outcome.labels) != 2:
        raise GenoframeError(
            f"The target '{outcome.name}' {outcome.reading}, but random effects and pedigrees need a quantitative "
            "trait or two classes. Give --outcome number for an ordered score, or set one class against the others "
            "with --positive."
        )
    values = np.c_[outcome.encode(table)[0]] * 1.0 if not is_quantity else _numbers(table, settings)
    trial = _trial(table, values, rows_of(data.samples, table["sample_id"]), settings, notes)
    if is_quantity:
        for name, means in zip(settings.targets, trial.means(trial.entries, len(samples)).values.T, strict=True):
            samples = with_column(samples, name, pa.array(means, from_pandas=True))
    if settings.weight:
        # The first bin takes the records of the ungenotyped, whose entry is -1.
        total_weights = np.bincount(trial.entries + 1, trial.weights, len(samples) + 1)[1:]
        samples = with_column(samples, settings.weight, pa.array(total_weights))
    own = trial.own.column_names
    factors = [name for name in own if pa.types.is_dictionary(trial.own[name].type)]
    if "none" in settings.factors:
        factors.append("none")
    settings = replace(
        settings,
        covariates=own,
        factors=factors,
        outcome=settings.outcome or ("number" if is_quantity and len(settings.targets) == 1 else None),
    )
    return Gathered(data.described(samples, data.features, data.notes), settings, trial)


def _numbers(table: pa.Table, settings: Settings) -> Array:
    return np.column_stack([numbers_of(table[name], name) for name in settings.targets])


def _as_number(table: pa.Table, outcome: Outcome, settings: Settings, notes: list[Note]) -> tuple[pa.Table, Settings]:
    """The table and settings with the classes read as a number, so that repeated records have a mean."""
    name = outcome.name
    is_score = bool(outcome.labels) and is_number_type(table[name].type) and settings.positive is None
    if settings.outcome or settings.outcome_options or not (is_score or outcome.positive):
        raise GenoframeError(
            f"The target '{name}' {outcome.reading}, and has several records for an individual. Those can be averaged "
            "only for a quantitative trait, or for two classes with no --outcome or --threshold. "
            "Keep one record each, with --where."
        )
    if not is_score:
        table = with_column(table, name, pa.array(outcome.encode(table)[0].astype(float)))
    meaning = "a number" if is_score else f"the share of an individual's records that are '{outcome.positive}'"
    notes.append(Note(f"'{name}' has several records for an individual, and is predicted as {meaning}."))
    return table, replace(settings, outcome="number", positive=None)


def _environment_as_factor(settings: Settings) -> Settings:
    if settings.new_environments or settings.sparse_testing:
        raise GenoframeError(
            "Sparse testing and new environments are for lines that have several records. "
            "Give the environment as --group."
        )
    names = [str(settings.environment)]
    return replace(
        settings,
        environment=None,
        covariates=[*dict.fromkeys([*settings.covariates, *names])],
        factors=[*settings.factors, *names],
    )


def _informative(table: pa.Table, settings: Settings, notes: list[Note]) -> pa.Table:
    """The records without outliers, and without those that nothing in their environment can be compared with."""
    ids, values = np.array(table["sample_id"], str), _numbers(table, settings)
    for name, column in zip(settings.targets, values.T, strict=True):
        column[far_from_others(column, ids, name, settings.outcome is None, notes, settings.drop_outliers)] = np.nan
        table = with_column(table, name, pa.array(column, from_pandas=True))
    table = table.filter(~np.isnan(values).all(axis=1))
    if not settings.environment or not len(table):
        return table
    labels = labels_in(table, settings.environment)
    if (blank := labels == "").any():
        named = listing(table["sample_id"].filter(blank).to_pylist())
        raise GenoframeError(
            f"The environment '{settings.environment}' is empty for {named}. Fill it in, or leave those records out."
        )
    names, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if sizes.max() == 1:
        raise GenoframeError(f"No two records share a '{settings.environment}'. Check that it is the right column.")
    if (alone := sizes == 1).any():
        named = f"{counted(int(alone.sum()), 'record')} ({listing(names[alone])})"
        notes.append(Note(f"Left out, as alone in their environments, with nothing to compare them to: {named}."))
    return table.filter(~alone[codes])


def _combined(table: pa.Table, name: str) -> Array:
    """The labels of a column, or of the combinations in `first:second`, with "" where one is empty."""
    parts = [labels_in(table, part.strip()) for part in ([name] if name in table.column_names else name.split(":"))]
    return np.array([":".join(row) if all(row) else "" for row in zip(*parts, strict=True)])


def _levels(table: pa.Table, name: str) -> Array:
    """Each record's level of a random effect, from 0, or -1 where it is empty."""
    codes = np.unique(np.r_[[""], _combined(table, name)], return_inverse=True)[1][1:] - 1
    if not 1 < len(np.unique(codes[codes >= 0])) < np.sum(codes >= 0):
        raise GenoframeError(
            f"The random effect '{name}' needs two levels or more, and records that share one. Leave it out."
        )
    return codes


def _scale_notes(values: Array, environments: Array, targets: Sequence[str]) -> Iterator[Note]:
    names, codes = np.unique(environments, return_inverse=True)
    for target, y in zip(targets, values.T, strict=True):
        scales = environment_scales(y, codes)
        if found := [f"{name} ({scale:.3g} times)" for name, scale in zip(names, scales, strict=True) if scale != 1]:
            yield Note(
                f"'{target}' is on another scale, in both mean and spread, in {listing(found)}. The differences "
                "between records there were divided by that. If it is another unit, convert those records: the "
                "predictions' level is the mean of all as they are written.",
                warning=True,
            )


def _trial(table: pa.Table, values: Array, entries: Array, settings: Settings, notes: list[Note]) -> Trial:
    ids = np.array(table["sample_id"], str)
    individuals, owners = np.unique(ids, return_inverse=True)

    def is_own(name: str) -> bool:
        return per_individual(sample_column(table, name), owners, len(individuals)) is not None

    for setting in GROUPING_SETTINGS:
        if (name := getattr(settings, setting)) and not is_own(name):
            role = "family" if setting == "within" else setting.replace("_", " ")
            raise GenoframeError(
                f"'{name}' differs between the records of an individual, which are never split, so it cannot be the "
                f"{role}. For sites or years, give it as --environment; to hold those out, add --new-environments."
            )
    coded = covariates_of(table, np.nan_to_num(values - np.nanmean(values, axis=0)), settings, []) or pa.table({})
    own = [name for name in coded.column_names if is_own(name)]
    notes += incomplete_notes(coded.drop_columns(own))
    environments = labels_in(table, settings.environment) if settings.environment else None
    periods = None
    if settings.forward:
        units = environments if settings.new_environments and environments is not None else ids
        periods = periods_of(times_of(table, settings.forward), units, entries >= 0, settings.forward, settings.folds)
    groupings = {getattr(settings, setting) for setting in GROUPING_SETTINGS if setting != "batch"} - {None}
    groupings |= {
        name
        for name in table.column_names[1:]
        if names_one_of(name, FAMILIES | PERSONS) or name in settings.keep_together
    }
    random = {name: _levels(table, name) for name in settings.random}
    trial = Trial(
        ids,
        entries,
        values,
        weights_of(table, settings.weight) if settings.weight else np.ones(len(table)),
        environments,
        coded.select(own),
        coded.drop_columns(own),
        # An individual's own effect is always there.
        {name: codes for name, codes in random.items() if name != "sample_id"},
        periods,
        [np.array([text or "" for text in as_text(table[name])]) for name in sorted(groupings)],
        are_hybrids=bool(settings.parents),
    )
    if OFFSPRING in table.column_names:
        offspring = np.array(table[OFFSPRING], str)
        trial = replace(trial, ids=np.where(offspring != "", offspring, ids), tested=np.where(offspring != "", ids, ""))
    if (n_levels := trial.nuisance.shape[1]) > MOST_FIXED_LEVELS:
        raise GenoframeError(
            f"The environments and factors have {n_levels:,} levels, over the limit of {MOST_FIXED_LEVELS:,}. "
            "Merge some of them."
        )
    if environments is not None:
        notes += _scale_notes(values, environments, settings.targets)
    if trial.has_repeats or environments is not None:
        net = listing(f"'{name}'" for name in (settings.environment, *trial.varying.column_names) if name)
        adjusted = f", adjusted for {net}" if net else ""
        places = "" if environments is None else f" in {counted(len(np.unique(environments)), 'environment')}"
        notes.append(
            Note(
                f"There are {counted(len(table), 'record')} of {counted(len(set(trial.ids)), 'individual')}{places}. "
                f"Each individual's observed value is its mean{adjusted}."
            )
        )
    return trial
