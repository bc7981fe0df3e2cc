"""The one place where a pipeline is fitted to a study's samples, and the one where it is asked about others."""

from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from ..base.arrays import Array
from ..base.boundary import wrong_return
from ..base.columns import match_value
from ..base.protocols import Progress, walk
from ..base.threads import one_blas_thread
from ..learn.pipeline import Pipeline
from ..outcomes.predictor import Predictor
from ..outcomes.protocol import Outcome
from ..outcomes.rules import PREDICTORS_OWN, DecisionRule
from ..stats.prediction import Prediction
from .roles import RoleCoding, Roles
from .study import Study


@dataclass(frozen=True)
class Fit:
    """All that is learned from training samples: a fold's model, or the heart of a saved one."""

    pipeline: Pipeline
    outcome: Outcome
    features: pa.Table
    coding: RoleCoding
    rule: DecisionRule | None

    def keywords(self, roles: Roles) -> dict[str, Any]:
        """What the steps are told about samples with these roles."""
        return {"features": self.features, **self.coding.keywords(roles)}

    def predictor(self, X: Array, roles: Roles) -> Predictor:
        return self.pipeline.predictor(X, **self.keywords(roles))

    def predict(self, predictor: Predictor) -> Prediction:
        found = self.outcome.predict(predictor, self.rule)
        if not isinstance(found, Prediction) or {len(part) for part in found.arrays().values()} != {len(predictor.X)}:
            raise wrong_return(self.outcome, "predict", found, "a gf.Prediction whose arrays have a row per sample")
        return found


def fit_records(
    pipeline: Pipeline, study: Study, records: Array, y: Array, n_threads: int = 1, progress: Progress | None = None
) -> Fit:
    """Fit a copy of the pipeline to some records of `y`. It sees nothing of the others."""
    outcome, roles, y = study.outcome, study.roles.take(records), y[records]
    fitted = _configured(pipeline.flattened(outcome.problem), study, n_threads)
    fit = Fit(fitted, outcome, study.features, RoleCoding.fit(roles, study.role_columns), None)
    with one_blas_thread():
        fitted.fit_for_run(
            study.values(records), y, outcome.problem, study.seed, progress=progress, **fit.keywords(roles)
        )
    rule = outcome.decision_rule(y, roles.weights_or_ones, fitted.discrimination)
    if not isinstance(rule, DecisionRule | None):
        raise wrong_return(outcome, "decision_rule", rule, "a gf.DecisionRule, or None")
    return replace(fit, rule=PREDICTORS_OWN if rule and _makes_own_calls(fitted) else rule)


def _configured(pipeline: Pipeline, study: Study, n_threads: int) -> Pipeline:
    """A copy with the run's seed and threads. Steps see classes as codes, so weights given by label follow."""
    copy: Pipeline = clone(pipeline)
    labels = study.outcome.labels
    for step in walk(copy):
        parameters = step.get_params(deep=False)
        wanted = {"random_state": study.seed, "n_jobs": n_threads}
        # scikit-learn's own classes would start processes, or warn, for n_jobs.
        if type(step).__module__.startswith("sklearn."):
            del wanted["n_jobs"]
        changes: dict[str, Any] = {name: value for name, value in wanted.items() if parameters.get(name, 0) is None}
        if isinstance(weights := parameters.get("class_weight"), dict) and labels:
            codes = [labels.index(match_value(label, labels, study.outcome.name)) for label in weights]
            changes["class_weight"] = dict(zip(codes, weights.values(), strict=True))
        step.set_params(**changes)
    return copy


def _makes_own_calls(pipeline: Pipeline) -> bool:
    """Whether the default rule has no true probabilities to rest on, or would undo the user's own."""
    return (hasattr(pipeline, "classes_") and not pipeline.has_true_probabilities) or any(
        isinstance(step, FixedThresholdClassifier | TunedThresholdClassifierCV)
        or isinstance(step.get_params(deep=False).get("class_weight"), dict)
        for step in walk(pipeline.steps[-1])
    )
