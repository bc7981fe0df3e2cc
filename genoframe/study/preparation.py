"""From a Dataset and the settings to a Study, with the checks that come before any fitting."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.compose import ColumnTransformer

from ..assays.protocol import Assay, assay_named
from ..base.arrays import Array
from ..base.boundary import returned_numbers, wrong_return
from ..base.columns import labels_of
from ..base.decisions import decide, deciding
from ..base.errors import GenoframeError, counted, listing
from ..base.inputs import listing_inputs
from ..base.outputs import Note
from ..base.protocols import names, walk
from ..base.threads import one_blas_thread
from ..data.dataset import Dataset
from ..data.origin import stamps_of
from ..learn.pipeline import Pipeline
from ..learn.predictor import Problem
from ..learn.protocol import Properties
from ..matrix.protocol import Matrix
from ..outcomes.protocol import Outcome
from ..stats.prediction import Prediction
from . import checks
from .agreement import agreed_outcome, check_covariates, in_one_coding
from .confounding import Confounder, of_labels, of_unused_columns, technical_differences_in_any
from .dependence import find_dependence
from .incomplete import incomplete_notes
from .observed_values import gather_records
from .outliers_and_codes import far_from_others
from .parentage import checked_pedigree
from .parts import Part, joint_profiles, parts_of
from .periods import periods_of, times_of
from .roles import Roles, training_roles
from .settings import SETTINGS, Settings
from .study import Study
from .trial import Trial

FEWEST_SAMPLES = 4
STRONG = 0.7
MOST_RELATIVES = 5000
KEPT_TOGETHER = "kept on one side of every split"


def prepare(pipelines: Sequence[Pipeline], data: Dataset, settings: Settings, treatment: str = KEPT_TOGETHER) -> Study:
    """The Study, after checking that each pipeline can predict its outcome. All that is left open is decided here.

    `treatment` is what the notes say becomes of samples that are not independent.
    """
    with deciding() as made, listing_inputs() as files:
        study = _checked_study(pipelines, data, settings, treatment)
    # The outcome of a trial is chosen for its records, and again for their means.
    decisions = (*data._origin.decisions, *{one.subject: one for one in made}.values())
    origin = replace(data._origin, stamps=data._origin.stamps | stamps_of(files), decisions=decisions)
    return replace(study, origin=origin)


def _checked_study(pipelines: Sequence[Pipeline], data: Dataset, settings: Settings, treatment: str) -> Study:
    _check_data(data)
    _check_settings(data, settings)
    notes = [*map(Note, data.notes)]
    assay = assay_named(data.assay)
    # Gathering the records changes the settings to suit the individuals' means.
    asked = settings

    def can_predict(problem: Problem) -> bool:
        return any(one.predicts(problem) for one in pipelines)

    def of_records(table: pa.Table) -> Outcome:
        outcome, outcome_notes = agreed_outcome(table, asked, can_predict)
        if outcome.is_quantity:
            notes.extend(outcome_notes)
        return outcome

    with one_blas_thread():
        data, settings, trial = gather_records(in_one_coding(data, asked), asked, of_records, notes)
    outcome, outcome_notes = agreed_outcome(data.samples, settings, can_predict)
    for pipeline in pipelines:
        _check_pipeline(pipeline, outcome, settings)
    is_ranked = assay.is_heritable and outcome.is_quantity
    if settings.top_fraction != SETTINGS["top_fraction"].default and not is_ranked:
        raise GenoframeError("--top-fraction sets a metric of regression on genotypes only. Leave it out.")
    check_covariates(data.samples, settings)
    notes += [*outcome_notes, *outcome.notes(data.samples)]
    left_out: dict[str, int] = {}
    rows, y, unlabelled = _labelled_rows(data, outcome, settings, notes, left_out, trial is None)
    _check_outcome(outcome, y)
    ids = [str(name) for name in data.samples["sample_id"].take(rows).to_pylist()]
    _refuse_infinity(data, rows)
    columns = _usable_columns(data, assay, rows, outcome, y, notes)
    if (np.diff(columns) != 1).any() and any(isinstance(step, ColumnTransformer) for step in walk(list(pipelines))):
        raise GenoframeError(
            "A ColumnTransformer picks columns by position, but steps get the features in the order of their ids. "
            "Put the data in that order first, with data.take(features=numpy.argsort(data.feature_ids))."
        )
    matrix = data.matrix.take(columns=columns)
    named = training_roles(data.samples, rows, outcome.residuals(y), settings, notes)
    notes += incomplete_notes(named.covariates if is_ranked else None)
    _check_cohorts(named, y, settings)
    trial = trial and _linked_trial(trial, data, matrix, rows, unlabelled, settings, notes)
    if name := settings.forward:
        if trial:
            periods = trial.first_periods
        else:
            periods = periods_of(times_of(data.samples.take(rows), name), rows, rows >= 0, name, settings.folds)
        named = replace(named, periods=periods)
    samples, own = data.samples.take(rows), matrix.take(rows)
    split = settings.split_column
    split_labels = labels_of(data.column(split).take(rows), split) if split else None
    # Each cohort may have a scale of its own.
    is_open = not (settings.scale or named.cohorts) and all(_leaves_unset(one, "scale") for one in pipelines)
    if is_open and (scale := assay.guessed_scale(data)):
        decide("scale", scale, f"The values' range and distribution are those of {assay.scale(data)}.", "scale")
        settings = replace(settings, scale=scale)
    roles, repeated_ids, confounders = examine(
        named, samples, own, assay, data.features.take(columns), outcome, y, settings, notes, split_labels, treatment
    )
    return Study(
        matrix=matrix,
        assay=assay,
        features=data.features.take(columns),
        sample_ids=ids,
        outcome=outcome,
        y=y,
        roles=roles,
        role_columns=settings.role_columns,
        named_groups=named.groups,
        split_labels=split_labels,
        unlabelled=unlabelled,
        repeated_ids=repeated_ids,
        batch_check=None if roles.batch is None else confounders[0],
        confounders=confounders,
        preparation=settings.preparation,
        seed=settings.seed,
        samples=samples,
        left_out=left_out,
        notes=notes,
        trial=trial,
        is_within=bool(settings.within),
    )


def examine(
    named: Roles,
    samples: pa.Table,
    matrix: Matrix,
    assay: Assay,
    features: pa.Table,
    outcome: Outcome,
    y: Array,
    settings: Settings,
    notes: list[Note],
    split_labels: Sequence[str | None] | None = None,
    treatment: str = KEPT_TOGETHER,
) -> tuple[Roles, list[list[str]], list[Confounder]]:
    """The checks of training and of validation alike: the roles with all groups, the repeats, and the confounders."""
    # To ask for subgroups must not hide a site or a family from these checks.
    settings = replace(settings, subgroup=())
    with one_blas_thread():
        parts = parts_of(matrix, features, assay, named, settings.scale)
        values = joint_profiles(parts, len(matrix))
        roles, repeated_ids, unusable, others = find_dependence(
            named, samples, values, parts, outcome, y, settings, notes, treatment
        )
        if (y == y[0]).all():
            return roles, repeated_ids, []
        technical = list(technical_differences_in_any(parts, settings.scale, outcome.residuals(y)))
        groupings = [np.asarray(labels) for labels in (roles.groups, roles.cohort, split_labels) if labels is not None]
        unused = of_unused_columns(samples, others, values, outcome, y, groupings)
    unused += _uneven_assays(parts, outcome, y, groupings)
    confounders = _confounders(roles, groupings, unusable, unused + technical, outcome, y, settings)
    notes += _confounding_notes(confounders)
    return roles, repeated_ids, confounders


def _linked_trial(
    trial: Trial, data: Dataset, matrix: Matrix, rows: Array, unlabelled: Array, settings: Settings, notes: list[Note]
) -> Trial:
    """The trial with its entries pointing at the study's samples, and with any pedigree attached."""
    places = np.full(matrix.shape[0] + 1, -1)
    places[rows] = np.arange(len(rows))
    trial, ids = replace(trial, entries=places[trial.entries]), data.sample_ids
    if settings.pedigree is None:
        return trial.take(np.flatnonzero(trial.entries >= 0))
    assay = assay_named(data.assay)
    if not assay.is_heritable:
        raise GenoframeError(f"A pedigree goes with genotypes, and these data are read as {data.assay}. Check --kind.")
    pedigree = checked_pedigree(settings, assay, matrix, ids, trial.ids.tolist(), notes)
    others = unlabelled[~checks.empty_samples(matrix.take(unlabelled))] if len(unlabelled) else unlabelled
    if len(others) > MOST_RELATIVES:
        # Those who have no offspring tell little about anyone who has a record.
        others = others[np.isin(pedigree.positions(ids[row] for row in others), pedigree.parents)]
    n_ungenotyped = len(np.unique(trial.ids[(trial.entries < 0) | trial.of_progeny]))
    text = (
        f"Through a pedigree of {len(pedigree.ids):,}, "
        f"the records of {counted(n_ungenotyped, 'individual')} with no genotypes count too."
    )
    notes.append(Note(text))
    return replace(trial, pedigree=pedigree, relatives={ids[row]: row for row in others.tolist()})


def _check_data(data: Dataset) -> None:
    if not isinstance(data, Dataset):
        raise GenoframeError(f"The data must be a Dataset, not a {type(data).__name__}. Use gf.read or gf.Dataset.")
    if not data.shape[1]:
        raise GenoframeError("The data have no features.")


def _check_settings(data: Dataset, settings: Settings) -> None:
    """Refuse the settings that the run would have no use for."""
    for column in settings.follows_outcome:
        data.column(column)
    if others := sorted(set(settings.drop_outliers) - {"none", *settings.targets, *settings.covariates}):
        raise GenoframeError(f"--drop-outliers is for the target and the covariates, and not for {listing(others)}.")
    if settings.pedigree_columns and settings.pedigree is None:
        raise GenoframeError("No pedigree is given, so there is no use for --pedigree-columns. Leave that out.")


def outcome_of(data: Dataset, settings: Settings) -> Outcome:
    """The outcome that the settings ask of the data, if any can be predicted."""
    _check_data(data)

    def of(table: pa.Table, given: Settings = settings) -> Outcome:
        return agreed_outcome(table, given, lambda _: True)[0]

    # A run's pipelines may decide otherwise, so these decisions are not reported.
    with deciding():
        gathered = gather_records(in_one_coding(data, settings), settings, of, [])
        return of(gathered.data.samples, gathered.settings)


def reads_records(pipeline: Pipeline, problem: Problem) -> bool:
    """Whether its predictor is, or holds, a model of the records themselves."""
    steps = (step for step in walk(pipeline.steps_for(problem)[-1:]) if hasattr(step, "fit"))
    return any(names(step.fit, "records") and not Properties(step).label_free for step in steps)


def encoded(outcome: Outcome, samples: pa.Table) -> tuple[Array, Array]:
    """`outcome.encode`, checked."""
    found = outcome.encode(samples)
    y = known = np.empty(0)
    if isinstance(found, tuple) and len(found) == 2:
        y, known = map(np.asarray, found)
    if known.shape != (len(samples),) or known.dtype != bool or y.shape[:1] != known.shape:
        raise wrong_return(outcome, "encode", found, "y and a mask of the known, each with a row per sample")
    return y, known


def _check_outcome(outcome: Outcome, y: Array) -> None:
    """Try the members that later code leans on, so that a fault is named before any fitting."""
    strata = returned_numbers(outcome, "strata", outcome.strata(y), (len(y),), "a code per sample")
    if strata.dtype.kind not in "iu" or strata.min() < 0:
        raise wrong_return(outcome, "strata", strata, "whole numbers from 0")
    null = outcome.null(y, np.ones(len(y)))
    if not isinstance(null, Prediction) or np.shape(null.scores)[:1] != (1,):
        raise wrong_return(outcome, "null", null, "a gf.Prediction of one row")
    shape = (len(y), *null.scores.shape[1:])
    returned_numbers(outcome, "residuals", outcome.residuals(y), shape, "a row per sample, shaped like the scores")
    for method, columns, first in (
        ("table", outcome.table(null), "prediction"),
        ("decode", outcome.decode(y[:1]), "observed"),
    ):
        if not (
            isinstance(columns, dict)
            and any(name.startswith(first) for name in columns)
            and {len(one) for one in columns.values()} == {1}
        ):
            raise wrong_return(outcome, method, columns, f"a dict of columns with '{first}', and a row per sample")


def _leaves_unset(pipeline: Pipeline, setting: str) -> bool:
    """Whether some step has this parameter and leaves it at None, for the run to set."""
    return any(step.get_params(deep=False).get(setting, 0) is None for step in walk(pipeline.steps))


def _check_pipeline(pipeline: Pipeline, outcome: Outcome, settings: Settings) -> None:
    for name in settings.preparation:
        if not _leaves_unset(pipeline, name):
            raise GenoframeError(
                f"No step of {pipeline.name or 'the pipeline'} takes the setting '{name}', as auto-normalize does. "
                "Leave it out."
            )
    if not pipeline.predicts(outcome.problem):
        raise GenoframeError(
            f"The target '{outcome.name}' {outcome.reading}, which {pipeline.name or 'the pipeline'} cannot predict. "
            "Choose another recipe, target or --outcome."
        )
    if (settings.random or settings.pedigree is not None) and not reads_records(pipeline, outcome.problem):
        raise GenoframeError(
            f"Random effects and pedigrees need a mixed model, which {pipeline.name or 'the pipeline'} is not. "
            "Choose a recipe such as genomic or gblup, or leave them out."
        )


def _id_order(ids: pa.ChunkedArray) -> Array:
    return np.asarray(pc.sort_indices(ids).to_numpy(), np.intp)


def _labelled_rows(
    data: Dataset, outcome: Outcome, settings: Settings, notes: list[Note], left_out: dict[str, int], is_raw: bool
) -> tuple[Array, Array, Array]:
    """The rows to train on, their outcomes, and the rows that have none. Means of records are not `is_raw`."""
    y, known = encoded(outcome, data.samples)
    order, ids = _id_order(data.samples["sample_id"]), np.array(data.sample_ids)
    rows, unlabelled = order[known[order]], order[~known[order]]
    if len(unlabelled):
        named = f"{counted(len(unlabelled), 'sample')} ({listing(ids[unlabelled])})"
        left_out["No outcome"] = len(unlabelled)
        lacking = " or ".join(f"'{name}'" for name in outcome.columns)
        notes.append(Note(f"Left out of the fit, for lack of {lacking}: {named}."))
    if is_raw and outcome.is_quantity and outcome.measured(y) is None:
        apart = far_from_others(
            y[rows], ids[rows], outcome.name, settings.outcome is None, notes, settings.drop_outliers
        )
        if apart.any():
            rows = rows[~apart]
            left_out["An outcome far from all others"] = int(apart.sum())
    empty = checks.empty_samples(data.matrix, assay_named(data.assay).may_be_flat)[rows]
    if empty.any():
        notes.append(Note(f"Left out, as they hold no measurements: {listing(ids[rows[empty]])}.", warning=True))
        rows = rows[~empty]
        left_out["No measurements"] = int(empty.sum())
    if len(rows) < FEWEST_SAMPLES:
        verb = "has" if len(rows) == 1 else "have"
        raise GenoframeError(
            f"Only {counted(len(rows), 'sample')} {verb} measurements and a value of '{outcome.name}'; "
            f"at least {FEWEST_SAMPLES} are needed."
        )
    if len(np.unique(y[rows], axis=0)) < 2:
        raise GenoframeError(f"The samples that have measurements all have the same '{outcome.name}'.")
    return rows, y[rows], unlabelled


def _refuse_infinity(data: Dataset, rows: Array) -> None:
    if data.matrix.holds_calls:
        return
    is_used = np.isin(np.arange(data.shape[0]), rows)
    for block, columns, values in data.matrix.blocks():
        infinite = np.argwhere(np.isinf(values) & is_used[block, None])
        if len(infinite):
            row, column = infinite[0]
            raise GenoframeError(
                f"Sample '{data.sample_ids[block.start + row]}' has an infinite value at "
                f"'{data.feature_ids[columns.start + column]}', as the logarithm of 0 gives. Supply the values before "
                "the logarithm, or write NA in such cells."
            )


def _usable_columns(data: Dataset, assay: Assay, rows: Array, outcome: Outcome, y: Array, notes: list[Note]) -> Array:
    """The columns in the order of their ids, less any copies of the outcome that the assay cannot explain."""
    columns = _id_order(data.features["feature_id"])
    copies = checks.copies_of_outcome(data.matrix.take(rows), outcome.residuals(y))
    if not len(copies):
        return columns
    names = listing(sorted(data.features["feature_id"].take(copies).to_pylist()))
    if assay.may_equal_outcome(data.features):
        text = f"These {assay.plural} match the outcome exactly: {names}. Check that it was not derived from them."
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
            f"A cohort needs {FEWEST_SAMPLES} samples with an outcome to be normalised separately, and these "
            f"values of '{settings.cohort}' have fewer: {listing(small)}. Leave them out, or give it as the group."
        )
    if cohorts and all((y[rows] == y[rows[0]]).all() for rows in cohorts.values()):
        raise GenoframeError(
            f"Within each '{settings.cohort}', all samples have the same '{settings.target}', so nothing can tell the "
            "outcome from the cohort. At least one cohort must hold different outcomes."
        )


def _confounders(
    roles: Roles,
    groupings: list[Array],
    unusable: dict[str, Array],
    others: list[Confounder],
    outcome: Outcome,
    y: Array,
    settings: Settings,
) -> list[Confounder]:
    """All that is tested against the outcome, with any named batch first."""
    batches = ({} if roles.batch is None else {str(settings.batch): roles.batch}) | unusable
    found = [of_labels(f"'{name}'", "batch", labels, outcome, y, groupings) for name, labels in batches.items()]
    found += others
    if roles.periods is not None:
        # A trend in time can be predicted from any feature that drifts.
        found.append(of_labels(f"'{settings.forward}'", "batch", roles.periods, outcome, y, ()))
    if roles.families is not None:
        found.append(of_labels("families", "families", roles.families, outcome, y, groupings))
    return found


def _uneven_assays(parts: list[Part], outcome: Outcome, y: Array, groupings: list[Array]) -> Iterator[Confounder]:
    """Test having each assay that some samples lack as a confounder, since it may have been run mostly on cases."""
    for part in parts:
        if len(part.rows) < len(y):
            yield of_labels(
                f"having {part.name}", "column", np.isin(np.arange(len(y)), part.rows), outcome, y, groupings
            )


def _confounding_notes(confounders: list[Confounder]) -> Iterator[Note]:
    """Notes on the clear confounders. Whether a model has learned one of them is for the verdict to say."""
    for found in confounders:
        if found.is_clear and found.kind == "batch":
            text = (
                f"The outcome is confounded with {found.name} ({found.figures}), so a result may reflect that and not "
                "the biology."
            )
            yield Note(text, warning=True)
        elif found.is_clear and found.kind == "measurement":
            text = f"The outcome is associated with {found.name} ({found.figures})."
            yield Note(text, warning=found.association > STRONG)
