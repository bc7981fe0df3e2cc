"""The one place where a pipeline is fitted to a study's samples."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from ..assays.records import TrainingSet
from ..base.arrays import Array
from ..base.boundary import wrong_return
from ..base.columns import match_value
from ..base.protocols import Progress, call, names, walk
from ..base.threads import one_blas_thread
from ..learn.pipeline import Pipeline, TrainingOutputs
from ..learn.protocol import Properties
from ..matrix.protocol import Matrix
from ..outcomes.operating import LOCKED
from ..outcomes.rules import PREDICTORS_OWN, DecisionRule, threshold_rule
from ..stats.calibration import prevalence
from ..stats.recalibration import log_scores
from .fit import Fit, TrainingScores, some_rows
from .incomplete import are_worth_fitting, completeness
from .preparation import reads_records
from .prevalence import with_study_thresholds
from .roles import RoleCoding, Roles
from .study import Study
from .trial import Trial


class Evidence(NamedTuple):
    """What a fit is to see."""

    entries: Array
    """Positions in the study, one for each individual."""
    y: Array
    precisions: Array | None = None
    """The precision of each individual's mean."""
    trial: Trial | None = None
    """The records that the fit may see. Their entries are positions in `entries`."""

    @classmethod
    def of(cls, study: Study, train: Array, donors: Array | None = None) -> Self:
        """The evidence in the study's entries `train`. With `donors`, each entry has the outcome of another."""
        y = study.y if donors is None else study.y[donors]
        if (trial := study.trial) is None:
            return cls(train, y[train], _precisions(study, train, y[train]))
        if donors is not None:
            trial = trial.permuted(donors)
        trial = trial.training(train)
        _, firsts, owners = np.unique(np.array(study.sample_ids)[train], return_index=True, return_inverse=True)
        # The extra place keeps the entry -1, of the ungenotyped, at -1.
        places = np.full(len(y) + 1, -1)
        places[train] = owners
        trial = replace(trial, entries=places[trial.entries])
        if not study.outcome.is_quantity:
            return cls(train[firsts], y[train[firsts]], trial=trial)
        # The environments' effects are estimated afresh, without the records that are held out.
        with one_blas_thread():
            means = trial.means(trial.entries, len(firsts))
        is_uneven = trial.is_uneven or study.roles.weights is not None
        return cls(train[firsts], study.encoded(means.values), means.precisions if is_uneven else None, trial)


def _precisions(study: Study, train: Array, y: Array) -> Array | None:
    """The precisions of a quantitative trait's single records, if some covariate is empty. Otherwise None."""
    if not (study.assay.is_heritable and study.outcome.is_quantity):
        return None
    roles = study.roles.take(train)
    values = np.c_[study.outcome.residuals(y)]
    known = study.outcome.measured(y)
    values = np.where(True if known is None else known, values, np.nan)
    shares = completeness(values, roles.covariates)
    return None if shares is None else shares * are_worth_fitting(shares) * roles.weights_or_ones


def fit_records(
    pipeline: Pipeline,
    study: Study,
    evidence: Evidence,
    n_threads: int = 1,
    progress: Progress | None = None,
    is_shared: bool = False,
) -> Fit:
    """Fit a copy of the pipeline to the evidence. It sees nothing of the study's other outcomes.

    With `is_shared`, other fits have the same samples, and share their label-free steps with this one.
    """
    outcome, roles, y = study.outcome, study.roles.take(evidence.entries), evidence.y
    fitted = _configured(study.assay.arranged(pipeline.flattened(outcome.problem)), study, n_threads)
    fit = Fit(fitted, outcome, type(study.assay)(), study.features, RoleCoding.fit(roles, study.role_columns))
    keywords = fit.keywords(roles) | {"progress": progress, "prevalence": getattr(outcome, "prevalence", None)}
    keywords["assay"] = study.assay
    matrix = study.view(evidence.entries)
    if evidence.precisions is not None and (roles.weights is not None or names(fitted.steps[-1].fit, "sample_weight")):
        keywords["sample_weight"] = evidence.precisions / evidence.precisions.mean()
    if (trial := evidence.trial) and reads_records(fitted, outcome.problem):
        ids = [study.sample_ids[entry] for entry in evidence.entries]
        keywords["records"] = trial.records(trial.entries, ids, fit.coding.covariates, study.matrix)
    shared = (study.memo, evidence.entries.tobytes()) if is_shared and not trial else None
    with one_blas_thread():
        training = fitted.fit_for_run(
            matrix, y, outcome.problem, study.seed, outcome.needs_held_out, shared, **keywords
        )
        fit = _with_assay(fit, matrix, training, y, roles, n_threads)
        rule = call(
            with_study_thresholds(study, y, roles.weights_or_ones).decision_rule,
            y,
            roles.weights_or_ones,
            fitted.discrimination,
            scores=training.scores,
            probabilities=np.full((len(y), 1), np.nan) if training.held_out is None else training.held_out,
            fitted=fit.predictor(matrix, roles).probabilities() if outcome.needs_held_out else None,
            cohort=roles.cohort,
        )
    if not isinstance(rule, DecisionRule | None):
        raise wrong_return(outcome, "decision_rule", rule, "a gf.DecisionRule, or None")
    if rule and rule.name != LOCKED and _keeps_own_classes(fitted):
        rule = PREDICTORS_OWN
    elif rule and rule.name == "midpoint" and fitted.calibrated:
        rule = _with_own_thresholds(rule, fit, y)
    return replace(fit, rule=rule)


def _with_own_thresholds(rule: DecisionRule, fit: Fit, y: Array) -> DecisionRule:
    """The rule at the predictor's own neutral probabilities, if it states any.

    A predictor that knows where its classes meet knows it better than the held-out probabilities show.
    """
    last = fit.pipeline.steps_[-1]
    labels = fit.outcome.labels
    present = fit.pipeline.classes_
    if (own := Properties(last).neutral_probabilities) is None:
        return rule
    if own.shape != present.shape or not (own > 0).all():
        raise wrong_return(last, "neutral_probabilities", own, "a probability above 0 for each class")
    thresholds = np.bincount(present, own, len(labels))
    return threshold_rule(labels, prevalence(y, len(labels)), thresholds, "where the predictor favours neither class")


def _with_assay(fit: Fit, matrix: Matrix, training: TrainingOutputs, y: Array, roles: Roles, n_threads: int) -> Fit:
    """The fit with its assay fitted and, if that can adapt, with the scores from which adapting starts."""
    pipeline, outcome = fit.pipeline, fit.outcome
    # An outcome with no classes counts as one class.
    codes, mix = np.zeros(len(y), int), np.ones(1)
    if hasattr(pipeline, "classes_"):
        codes = np.searchsorted(pipeline.classes_, y)
        mix = prevalence(codes, len(pipeline.classes_), roles.weights)
    residuals = outcome.residuals(y) if outcome.measured(y) is None else None
    shares = pipeline.shares(prepared=True)
    is_whole = pipeline.reads_whole_sample
    fit.assay.fit(TrainingSet(matrix, fit.features, training.prepared, shares, is_whole, residuals, codes, n_threads))
    if not fit.assay.can_adapt:
        return fit
    if training.held_out is None:
        rows = np.sort(np.argsort(codes, kind="stable")[some_rows(len(y))])
        scores = np.full((len(y), len(mix)), np.nan)
        scores[rows] = fit.scores(training.prepared[rows], roles.take(rows))
    else:
        scores = log_scores(training.held_out)
    return replace(fit, training_scores=TrainingScores.of(scores, codes, mix))


def _configured(pipeline: Pipeline, study: Study, n_threads: int) -> Pipeline:
    """A copy with the run's seed and threads. Steps see classes as codes, so weights given by label follow."""
    copy: Pipeline = clone(pipeline)
    labels = study.outcome.labels
    for step in walk(copy):
        parameters = step.get_params(deep=False)
        wanted = {"random_state": study.seed, "n_jobs": n_threads, **study.preparation}
        if _is_from_scikit_learn(step):
            # These would start processes, or warn that the parameter has no effect.
            del wanted["n_jobs"]
        changes: dict[str, Any] = {name: value for name, value in wanted.items() if parameters.get(name, 0) is None}
        if isinstance(weights := parameters.get("class_weight"), dict) and labels:
            codes = [labels.index(match_value(label, labels, study.outcome.name)) for label in weights]
            changes["class_weight"] = dict(zip(codes, weights.values(), strict=True))
        step.set_params(**changes)
    return copy


def _is_from_scikit_learn(step: Any) -> bool:
    """Whether its parameters are scikit-learn's, as they also are for a subclass with no constructor of its own."""
    owner = next(base for base in type(step).__mro__ if "__init__" in vars(base))
    return owner.__module__.startswith("sklearn.")


def _keeps_own_classes(pipeline: Pipeline) -> bool:
    """Whether the default rule has no true probabilities to rest on, or would undo the user's own."""
    if hasattr(pipeline, "classes_") and not pipeline.has_true_probabilities:
        return True
    return any(
        isinstance(step, FixedThresholdClassifier | TunedThresholdClassifierCV)
        or isinstance(step.get_params(deep=False).get("class_weight"), dict)
        for step in walk(pipeline.steps[-1])
    )
