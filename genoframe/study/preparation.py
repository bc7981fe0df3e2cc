"""From a Dataset and the settings to a Study, with the checks that come before any fitting."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.compose import ColumnTransformer

from ..base.arrays import Array
from ..base.boundary import returned_numbers, wrong_return
from ..base.columns import labels_of
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Note
from ..base.protocols import walk
from ..base.threads import one_blas_thread
from ..data.dataset import Dataset
from ..learn.pipeline import Pipeline
from ..matrix.protocol import Matrix
from ..outcomes.choice import choose_outcome
from ..outcomes.predictor import Problem
from ..outcomes.protocol import Outcome
from ..stats.prediction import Prediction
from . import checks
from .roles import Roles, training_roles
from .settings import Settings
from .study import Confounding, Study

FEWEST_SAMPLES = 4


def prepare(pipelines: Sequence[Pipeline], data: Dataset, settings: Settings) -> Study:
    """The Study, after checking that each pipeline can predict its outcome."""
    outcome, said = outcome_of(data, settings, lambda problem: any(one.predicts(problem) for one in pipelines))
    for pipeline in pipelines:
        _check_pipeline(pipeline, outcome)
    notes = [*map(Note, data.notes), *said]
    rows, y, unlabelled = _labelled_rows(data, outcome, notes)
    _check_outcome(outcome, y)
    ids = [str(name) for name in data.samples["sample_id"].take(rows).to_pylist()]
    _refuse_infinity(data, rows)
    columns = _usable_columns(data, rows, outcome, y, notes)
    if (np.diff(columns) != 1).any() and any(isinstance(step, ColumnTransformer) for step in walk(list(pipelines))):
        raise GenoframeError(
            "A ColumnTransformer picks columns by position, but steps get the features in the order of their ids. "
            "Put the data in that order first, with data.take(features=numpy.argsort(data.feature_ids))."
        )
    matrix = data.matrix.take(columns=columns)
    named = training_roles(data.samples, rows, settings, notes)
    _check_cohorts(named, y, settings)
    roles, repeated_ids = _with_repeats_joined(named, matrix, outcome.strata(y), ids, notes)
    split = settings.split_column
    return Study(
        matrix=matrix,
        kind=data.kind,
        features=data.features.take(columns),
        sample_ids=ids,
        outcome=outcome,
        y=y,
        roles=roles,
        role_columns=settings.role_columns,
        named_groups=named.groups,
        split_labels=labels_of(data.column(split).take(rows), split) if split else None,
        unlabelled=unlabelled,
        repeated_ids=repeated_ids,
        confounding=_confounding(outcome, y, roles, settings, notes),
        seed=settings.seed,
        notes=notes,
    )


def outcome_of(
    data: Dataset, settings: Settings, can_predict: Callable[[Problem], bool] = lambda _: True
) -> tuple[Outcome, list[Note]]:
    """The outcome that the settings ask of the data, and notes on how it was read."""
    if not isinstance(data, Dataset):
        raise GenoframeError(f"The data must be a Dataset, not a {type(data).__name__}. Use gf.read or gf.Dataset.")
    if not data.X.shape[1]:
        raise GenoframeError("The data have no features.")
    return choose_outcome(data.samples, settings.target, settings.outcome, settings.options, can_predict)


def encoded(outcome: Outcome, samples: pa.Table) -> tuple[Array, Array]:
    """`outcome.encode`, checked."""
    found = outcome.encode(samples)
    y, known = map(np.asarray, found) if isinstance(found, tuple) and len(found) == 2 else (np.empty(0),) * 2
    if known.shape != (len(samples),) or known.dtype != bool or y.shape[:1] != known.shape:
        raise wrong_return(outcome, "encode", found, "y and a mask of the known, each with a row per sample")
    return y, known


def _check_outcome(outcome: Outcome, y: Array) -> None:
    """Try the members that later code leans on, so that a fault is named before any fitting."""
    strata = returned_numbers(outcome, "strata", outcome.strata(y), (len(y),), "a code per sample")
    if strata.dtype.kind not in "iu" or strata.min() < 0:
        raise wrong_return(outcome, "strata", strata, "whole numbers from 0")
    if not isinstance(null := outcome.null(y, np.ones(len(y))), Prediction) or np.shape(null.scores)[:1] != (1,):
        raise wrong_return(outcome, "null", null, "a gf.Prediction of one row")
    shape = (len(y), *null.scores.shape[1:])
    returned_numbers(outcome, "residuals", outcome.residuals(y), shape, "a row per sample, shaped like the scores")
    for method, columns, first in (
        ("table", outcome.table(null), "prediction"),
        ("decode", outcome.decode(y[:1]), "observed"),
    ):
        if not (isinstance(columns, dict) and first in columns and {len(one) for one in columns.values()} == {1}):
            raise wrong_return(outcome, method, columns, f"a dict of columns with '{first}', and a row per sample")


def _check_pipeline(pipeline: Pipeline, outcome: Outcome) -> None:
    if not pipeline.predicts(outcome.problem):
        raise GenoframeError(
            f"The target '{outcome.name}' {outcome.reading}, which {pipeline.name or 'the pipeline'} cannot predict. "
            "Choose another recipe, target or --outcome."
        )


def _id_order(ids: pa.ChunkedArray) -> Array:
    return np.asarray(pc.sort_indices(ids).to_numpy(), np.intp)


def _labelled_rows(data: Dataset, outcome: Outcome, notes: list[Note]) -> tuple[Array, Array, Array]:
    """The rows to train on, their outcomes, and the rows that have none."""
    (y, known), order, ids = (
        encoded(outcome, data.samples),
        _id_order(data.samples["sample_id"]),
        np.array(data.sample_ids),
    )
    rows, unlabelled = order[known[order]], order[~known[order]]
    if len(unlabelled):
        named = f"{counted(len(unlabelled), 'sample')} ({listing(ids[unlabelled])})"
        notes.append(Note(f"Not trained on, for lack of '{outcome.name}': {named}."))
    if (empty := checks.empty_samples(data.matrix)[rows]).any():
        notes.append(Note(f"Left out, as they hold no measurements: {listing(ids[rows[empty]])}.", warning=True))
        rows = rows[~empty]
    if len(rows) < FEWEST_SAMPLES:
        raise GenoframeError(
            f"Only {counted(len(rows), 'sample')} have measurements and a value of '{outcome.name}'; "
            f"at least {FEWEST_SAMPLES} are needed."
        )
    if len(np.unique(y[rows], axis=0)) < 2:
        raise GenoframeError(f"The samples that have measurements all have the same '{outcome.name}'.")
    return rows, y[rows], unlabelled


def _refuse_infinity(data: Dataset, rows: Array) -> None:
    is_used = np.isin(np.arange(len(data.X)), rows)
    for block, columns, values in () if data.matrix.holds_calls else data.matrix.blocks():
        for row, column in np.argwhere(np.isinf(values) & is_used[block, None])[:1]:
            raise GenoframeError(
                f"Sample '{data.sample_ids[block.start + row]}' has an infinite value at "
                f"'{data.feature_ids[columns.start + column]}', as the logarithm of 0 gives. Supply the values before "
                "the logarithm, or write NA in such cells."
            )


def _usable_columns(data: Dataset, rows: Array, outcome: Outcome, y: Array, notes: list[Note]) -> Array:
    columns = _id_order(data.features["feature_id"])
    copies = checks.copies_of_outcome(data.matrix.take(rows), outcome.residuals(y))
    if not len(copies):
        return columns
    names = listing(sorted(data.features["feature_id"].take(copies).to_pylist()))
    if "allele" in data.features.column_names:
        text = f"These markers match the outcome exactly: {names}. Check that it was not derived from them."
        notes.append(Note(text, warning=True))
        return columns
    if len(copies) == len(columns):
        raise GenoframeError(f"Every feature ({names}) is a copy of the outcome '{outcome.name}'.")
    notes.append(Note(f"Left out as a copy of the outcome: {names}.", warning=True))
    return columns[~np.isin(columns, copies)]


def _check_cohorts(roles: Roles, y: Array, settings: Settings) -> None:
    cohorts = roles.cohorts
    if small := [f"{name} ({len(rows)})" for name, rows in cohorts.items() if len(rows) < FEWEST_SAMPLES]:
        raise GenoframeError(
            f"A cohort needs {FEWEST_SAMPLES} samples with an outcome to be normalised on its own terms, and these "
            f"values of '{settings.cohort}' have fewer: {listing(small)}. Leave them out, or give it as the group."
        )
    if cohorts and all((y[rows] == y[rows[0]]).all() for rows in cohorts.values()):
        raise GenoframeError(
            f"Within each '{settings.cohort}', all samples have the same '{settings.target}', so nothing can tell the "
            "outcome from the cohort. At least one cohort must hold different outcomes."
        )


def _with_repeats_joined(
    roles: Roles, matrix: Matrix, strata: Array, ids: list[str], notes: list[Note]
) -> tuple[Roles, list[list[str]]]:
    """The roles with repeated samples in one group, and the ids of each such set."""
    with one_blas_thread():
        codes = checks.repeated_samples(matrix.take(roles.rows), roles.cohorts.values())
    sets = sorted((np.flatnonzero(codes == code) for code in np.flatnonzero(np.bincount(codes) > 1)), key=min)
    if not sets:
        return roles, []
    repeated_ids = [[ids[record] for record in records] for records in sets]
    named = listing((" = ".join(same[:6]) for same in repeated_ids), 5)
    notes.append(Note(f"Repeated or nearly identical samples, kept on one side of every split: {named}.", warning=True))
    if torn := sum(np.ptp(strata[records]) > 0 for records in sets):
        notes.append(Note(f"In {counted(torn, 'set')} of repeated samples the labels disagree.", warning=True))
    return replace(roles, groups=codes if roles.groups is None else checks.merged(roles.groups, codes)), repeated_ids


def _confounding(outcome: Outcome, y: Array, roles: Roles, settings: Settings, notes: list[Note]) -> Confounding | None:
    if roles.batch is None:
        return None
    can_tell = 1 < len(np.unique(roles.batch)) < len(y)
    found = Confounding(*outcome.association(y, roles.batch)) if can_tell else Confounding(0.0, 1.0)
    if found.is_clear:
        text = (
            f"The outcome is confounded with '{settings.batch}' (association {found.association:.2f} of 1, "
            f"p = {found.p_value:.1g}), so a model may learn the batch and not the biology."
        )
        notes.append(Note(text, warning=True))
    return found
