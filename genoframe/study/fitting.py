"""The one place where a pipeline is fitted to a study's samples, and the one where it is asked about others."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from ..base.arrays import Array
from ..base.boundary import wrong_return
from ..base.columns import match_value
from ..base.protocols import Progress, call, names, walk
from ..base.threads import one_blas_thread
from ..learn.pipeline import Pipeline, Training
from ..learn.predictor import Predictor
from ..learn.protocol import Properties
from ..outcomes.operating import LOCKED
from ..outcomes.protocol import Outcome
from ..outcomes.rules import PREDICTORS_OWN, DecisionRule
from ..stats.calibration import prevalence
from ..stats.prediction import Prediction
from ..stats.recalibration import Correction, log_scores
from .preparation import reads_records
from .reference import Laboratory, Reference, some_rows
from .roles import RoleCoding, Roles
from .study import Study
from .trial import Trial


@dataclass(frozen=True)
class Fit:
    """All that is learned from training samples: a fold's model, or the core of a saved one."""

    pipeline: Pipeline
    outcome: Outcome
    kind: str
    features: pa.Table
    coding: RoleCoding
    rule: DecisionRule | None
    reference: Reference | None = None
    """Only a model of expression has one."""
    laboratory: Laboratory | None = None

    def keywords(self, roles: Roles) -> dict[str, Any]:
        """What the steps are told about samples with these roles."""
        # Training cohorts have corrections of their own, which a name must not bring to another laboratory.
        return {"features": self.features, **self.coding.keywords(roles.without_cohort() if self.laboratory else roles)}

    @property
    def is_panel(self) -> bool:
        """Whether it is a test of a few features, whose answer must not depend on what else was measured."""
        return self.pipeline.wants_inputs_only_ and not self.pipeline.reads_whole_sample

    def readable(self, X: Array) -> Array:
        """The values that the steps may see. A panel's are doubles, so that its formula gives the same digits."""
        return np.where(self.pipeline.weigh().used, X, np.float64("nan")) if self.is_panel else X

    def prepared(self, X: Array, roles: Roles) -> Array:
        """The samples after normalisation and any adaptation."""
        prepared = self.pipeline.prepared(self.readable(X), **self.keywords(roles))
        if self.laboratory is None or self.reference is None:
            return prepared
        return self.laboratory.aligned(prepared, np.isnan(X[:, self.reference.columns]), self.reference)

    def predictor(self, X: Any, roles: Roles) -> Predictor:
        if (reference := self.reference) is None:
            return self.pipeline.predictor(self.readable(X), **self.keywords(roles))
        prepared, laboratory = self.prepared(X, roles), self.laboratory
        correction = laboratory and Correction(laboratory.slope, laboratory.offsets)
        # A predictor that compares features within a sample does not care how far the sample lies from others, and a
        # panel keeps to its published formula.
        if (
            self.rule
            and self.rule.name in ("midpoint", LOCKED)
            and not self.is_panel
            and not Properties(self.pipeline.steps_[-1]).reads_whole_sample
        ):
            thresholds = np.array(self.rule.thresholds)[self.pipeline.classes_]
            correction = correction or Correction(np.array(1.0), np.zeros(len(thresholds)))
            correction = reference.with_doubt(correction, reference.remoteness(prepared), thresholds)
        return replace(self.pipeline.predictor(prepared, True, **self.keywords(roles)), correction=correction)

    def scores(self, prepared: Array, roles: Roles) -> Array:
        """Uncorrected, with a row per sample: centred log probabilities, or the predicted number."""
        predictor = self.pipeline.predictor(prepared, True, **self.keywords(roles))
        if predictor.classes is None:
            return np.asarray(np.c_[predictor.values().astype(float)])
        return log_scores(predictor.probabilities())

    def predict(self, predictor: Predictor) -> Prediction:
        found = self.outcome.predict(predictor, self.rule)
        if not isinstance(found, Prediction) or {len(part) for part in found.arrays().values()} != {len(predictor.X)}:
            raise wrong_return(self.outcome, "predict", found, "a gf.Prediction whose arrays have a row per sample")
        return found


class Evidence(NamedTuple):
    """What a fit is to see."""

    entries: Array
    """Positions in the study, one for each individual."""
    y: Array
    precisions: Array | None = None
    """Of each individual's mean."""
    trial: Trial | None = None
    """Its entries point into these."""

    @classmethod
    def of(cls, study: Study, train: Array, donors: Array | None = None) -> Self:
        """Of some of the study's entries. With `donors`, each entry has the outcome of another."""
        y = study.y if donors is None else study.y[donors]
        if (trial := study.trial) is None:
            return cls(train, y[train])
        trial = (trial if donors is None else trial.permuted(donors)).training(train)
        _, firsts, owners = np.unique(np.array(study.sample_ids)[train], return_index=True, return_inverse=True)
        places = np.full(len(y) + 1, -1)
        places[train] = owners
        trial = replace(trial, entries=places[trial.entries])
        if not study.outcome.is_quantity:
            return cls(train[firsts], y[train[firsts]], trial=trial)
        # The environments' effects are estimated afresh, without the records that are held out.
        with one_blas_thread():
            means = trial.means(trial.entries, len(firsts))
        is_uneven = trial.has_repeats or study.roles.weights is not None
        return cls(train[firsts], study.encoded(means.values), means.precisions if is_uneven else None, trial)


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
    fitted = _configured(pipeline.flattened(outcome.problem), study, n_threads)
    fit = Fit(fitted, outcome, study.kind, study.features, RoleCoding.fit(roles, study.role_columns), None)
    keywords = fit.keywords(roles) | {"progress": progress, "prevalence": getattr(outcome, "prevalence", None)}
    if evidence.precisions is not None and (roles.weights is not None or names(fitted.steps[-1].fit, "sample_weight")):
        keywords["sample_weight"] = evidence.precisions / evidence.precisions.mean()
    if (trial := evidence.trial) and reads_records(fitted, outcome.problem):
        ids = [study.sample_ids[entry] for entry in evidence.entries]
        keywords["records"] = trial.records(trial.entries, ids, fit.coding.covariates, study.matrix)
    shared = (study.memo, evidence.entries.tobytes()) if is_shared and not trial else None
    with one_blas_thread():
        training = fitted.fit_for_run(
            study.view(evidence.entries), y, outcome.problem, study.seed, outcome.needs_held_out, shared, **keywords
        )
        if study.kind == "expression" and outcome.measured(y) is None:
            fit = replace(fit, reference=_reference(fit, training, y, roles))
        rule = call(
            outcome.decision_rule,
            y,
            roles.weights_or_ones,
            fitted.discrimination,
            scores=training.scores,
            probabilities=np.full((len(y), 1), np.nan) if training.held_out is None else training.held_out,
            cohort=roles.cohort,
        )
    if not isinstance(rule, DecisionRule | None):
        raise wrong_return(outcome, "decision_rule", rule, "a gf.DecisionRule, or None")
    return replace(fit, rule=PREDICTORS_OWN if rule and rule.name != LOCKED and _keeps_own_classes(fitted) else rule)


def _reference(fit: Fit, training: Training, y: Array, roles: Roles) -> Reference | None:
    pipeline, codes, mix = fit.pipeline, np.zeros(len(y), int), np.ones(1)
    if not (shares := pipeline.shares(prepared=True)).any():
        return None
    if hasattr(pipeline, "classes_"):
        codes = np.searchsorted(pipeline.classes_, y)
        mix = prevalence(codes, len(pipeline.classes_), roles.weights)
    if training.held_out is None:
        rows = np.sort(np.argsort(codes, kind="stable")[some_rows(len(y))])
        scores = np.full((len(y), len(mix)), np.nan)
        scores[rows] = fit.scores(training.prepared[rows], roles.take(rows))
    else:
        scores = log_scores(training.held_out)
    whole = pipeline.reads_whole_sample
    return Reference.of(training.prepared, shares, whole, fit.outcome.residuals(y), codes, mix, scores)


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
    return (hasattr(pipeline, "classes_") and not pipeline.has_true_probabilities) or any(
        isinstance(step, FixedThresholdClassifier | TunedThresholdClassifierCV)
        or isinstance(step.get_params(deep=False).get("class_weight"), dict)
        for step in walk(pipeline.steps[-1])
    )
