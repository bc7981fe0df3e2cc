"""Steps run in order, each given the keywords that it asks for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import softmax
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import Pipeline as SklearnPipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from ..base.arrays import Array, as_floats, blocks, class_scores, column_means
from ..base.errors import GenoframeError
from ..base.outputs import Output
from ..base.protocols import Saveable, Weights, call, input_for, takes
from ..base.registry import current_registry
from ..stats.splits import kfold
from .tracing import describe_outputs, feature_table, numbered_features, trace_back, weigh


class ByOutcome(BaseEstimator, Saveable):
    """A step that stands for another, chosen by the outcome when the Pipeline is fitted.

    `many_classes`, if given, replaces `classes` where there are more than two. Each may be a step or a Pipeline.
    """

    def __init__(self, classes: Any = None, number: Any = None, many_classes: Any = None) -> None:
        self.classes = classes
        self.number = number
        self.many_classes = many_classes

    def choose(self, n_classes: int) -> Any:
        """The step for that many classes (0 for a number), or None."""
        if n_classes == 0:
            return self.number
        return self.many_classes if n_classes > 2 and self.many_classes is not None else self.classes


@dataclass(frozen=True)
class Response:
    """All that a Pipeline says about some samples."""

    predictions: Array
    probabilities: Array | None
    """Shape (n_samples, n_classes), in the order of `classes_`; None for a number."""
    details: dict[str, Array]


class Pipeline(BaseEstimator, Saveable):
    """preprocess -> enhance -> select -> predict, as one scikit-learn estimator.

    `fit` works on copies of `steps`, and keeps them in `steps_`. Floats in `y` are a number to predict, unless the
    last step is a classifier. `repeats` is the default number of validation repeats, which costly recipes lower.
    """

    takes_genotypes = True

    def __init__(self, steps: Sequence[Any], name: str = "", repeats: int = 10) -> None:
        self.steps = steps
        self.name = name
        self.repeats = repeats

    def steps_for(self, n_classes: int) -> list[Any]:
        """The flat list of steps for that many classes (0 for a number). It is empty if some step has no answer."""
        flat: list[Any] = []
        for step in self.steps:
            while isinstance(step, ByOutcome):
                if (step := step.choose(n_classes)) is None:
                    return []
            if isinstance(step, SklearnPipeline):
                step = Pipeline([inner for _, inner in step.steps if inner not in (None, "passthrough")])
            inner_steps = step.steps_for(n_classes) if isinstance(step, Pipeline) else [step]
            if not inner_steps:
                return []
            flat += inner_steps
        for position, step in enumerate(flat, 1):
            needed = "predict" if position == len(flat) else "transform"
            if isinstance(step, type) or not all(hasattr(step, name) for name in ("fit", "get_params", needed)):
                raise GenoframeError(
                    f"Step {position} of the pipeline, {step!r}, is not a scikit-learn estimator with `{needed}`. "
                    "A pipeline is a list of transformers, made by gf.create(name), and then one predictor."
                )
        return flat

    def predicts(self, n_classes: int) -> bool:
        """Whether it can predict that many classes (0 for a number)."""
        steps = self.steps_for(n_classes)
        return bool(steps) and not (is_regressor if n_classes else is_classifier)(steps[-1])

    def fit(self, X: Any, y: Any, **context: Any) -> Pipeline:
        """Fit each step in turn. `context` may hold features, groups, batch, sample_weight, covariates and progress."""
        X, y = np.asarray(X), np.asarray(y)
        is_number = (y.dtype.kind == "f" or not self.predicts(2)) and self.predicts(0)
        n_classes = 0 if is_number else len(np.unique(y))
        if not self.predicts(n_classes):
            raise GenoframeError("The pipeline has no predictor for this kind of outcome.")
        self.steps_ = [clone(step) for step in self.steps_for(n_classes)]
        self.n_features_in_ = X.shape[1]
        self.widths_: list[int] = []
        self.fills_: list[Array | None] = []
        features = feature_table(context.pop("features", None), X.shape[1])
        for step in self.steps_:
            X = input_for(step, X)
            self.widths_.append(X.shape[1])
            self.fills_.append(self._fill_for(step, X))
            _keep_groups_whole(step, y, context.get("groups"))
            if step is self.steps_[-1]:
                self.spreads_ = _spreads(X)
                self.n_appended_ = 0
                if context.get("covariates") is not None and not takes(step.fit, "covariates"):
                    self.n_appended_ = context["covariates"].shape[1]
                _fit(step, self._append(X, context), y, features=self._with_appended(features), **context)
            else:
                _fit(step, X, y, features=features, **context)
                X = _transform(step, X, features=features, **context)
                features = describe_outputs(step, features, X.shape[1])
        if n_classes:
            self.classes_ = np.unique(y)
        return self

    def _fill_for(self, step: Any, X: Array) -> Array | None:
        """Training means for the first step that cannot take gaps, which new samples may have."""
        if X.dtype.kind != "f" or any(fill is not None for fill in self.fills_) or _allows_nan(step):
            return None
        means: Array = X.mean(axis=0, dtype=np.float64)
        if np.isnan(means).any():
            raise GenoframeError(
                f"The data have missing values, which {type(step).__name__} cannot take. "
                'Put gf.create("impute") before it in the pipeline.'
            )
        return means

    def _append(self, X: Array, context: dict[str, Any]) -> Array:
        """Covariates become more columns for a predictor that has no keyword for them."""
        if not self.n_appended_:
            return X
        covariates = context.get("covariates")
        return np.hstack([as_floats(X), np.zeros((len(X), self.n_appended_)) if covariates is None else covariates])

    def _with_appended(self, features: pa.Table) -> pa.Table:
        if not self.n_appended_:
            return features
        return pa.concat_tables([features, numbered_features(self.n_appended_, "covariate")], promote_options="default")

    def _inputs(self, X: Any, context: dict[str, Any]) -> Iterator[tuple[Any, Array]]:
        """Each fitted step with what it is given."""
        check_is_fitted(self)
        X = np.asarray(X)
        if X.ndim != 2 or X.shape[1] != self.n_features_in_:
            raise GenoframeError(f"X has shape {X.shape}, but the pipeline has {self.n_features_in_} features.")
        features = context.pop("features", None)
        if not any(takes(step.transform, "features") for step in self.steps_[:-1]):
            features = None
        for step, fill in zip(self.steps_, self.fills_, strict=True):
            X = input_for(step, X)
            if fill is not None and (gaps := np.isnan(X)).any():
                X = np.where(gaps, fill.astype(X.dtype), X)
            if step is self.steps_[-1]:
                yield step, self._append(X, context)
            else:
                yield step, X
                X = _transform(step, X, features=features, **context)
                features = None if features is None else describe_outputs(step, features, X.shape[1])

    def _last_input(self, X: Any, context: dict[str, Any]) -> Array:
        return next(given for step, given in self._inputs(X, context) if step is self.steps_[-1])

    def prepared(self, X: Any, **context: Any) -> Array:
        """`X` after the leading steps that keep every column, such as normalisation and imputation."""
        for (step, given), width in zip(self._inputs(X, context), [*self.widths_[1:], -1], strict=True):
            if width != self.n_features_in_ or isinstance(step, ColumnTransformer) or hasattr(step, "components_"):
                return given
        raise AssertionError("the last step has no outputs")

    def predict(self, X: Any, **context: Any) -> Array:
        X = self._last_input(X, context)
        return np.asarray(call(self.steps_[-1].predict, X, **context))

    def predict_proba(self, X: Any, **context: Any) -> Array:
        """Class probabilities. A predictor without its own gives squashed decision values, or else 0 and 1."""
        return self._probabilities(self._last_input(X, context), context)

    def respond(self, X: Any, *, details: bool = False, **context: Any) -> Response:
        """Predictions, probabilities and, if asked, the predictor's details, from one pass through the steps."""
        X, last = self._last_input(X, context), self.steps_[-1]
        predictions = np.asarray(call(last.predict, X, **context))
        _check_shape(last, "predict", predictions, predictions.size == len(X), "one value per sample")
        probabilities = self._probabilities(X, context) if hasattr(self, "classes_") else None
        if probabilities is not None:
            fits = probabilities.shape == (len(X), len(self.classes_))
            _check_shape(last, "predict_proba", probabilities, fits, "one row per sample and one column per class")
        more = call(last.predict_details, X, **context) if details and hasattr(last, "predict_details") else {}
        return Response(predictions.ravel(), probabilities, more)

    def _probabilities(self, X: Array, context: dict[str, Any]) -> Array:
        last = self.steps_[-1]
        if hasattr(last, "predict_proba"):
            return np.asarray(call(last.predict_proba, X, **context), float)
        if hasattr(last, "decision_function"):
            scores = call(last.decision_function, X, **context)
            return np.asarray(softmax(class_scores(scores), axis=1))
        return np.asarray(call(last.predict, X, **context)[:, None] == self.classes_, float)

    def score(self, X: Any, y: Any) -> float:
        """Accuracy, or R squared."""
        return float((accuracy_score if hasattr(self, "classes_") else r2_score)(y, self.predict(X)))

    def screen(self, X: Any, **context: Any) -> list[str | None]:
        """For each sample, the first reason that any step has to refuse it, or None."""
        reasons: list[str | None] = [None] * len(X)
        remaining = sum(hasattr(step, "screen") for step in self.steps_)
        for step, given in self._inputs(X, context) if remaining else ():
            if hasattr(step, "screen"):
                reasons = [old or new for old, new in zip(reasons, call(step.screen, given, **context), strict=True)]
                if (remaining := remaining - 1) == 0:
                    break
        return reasons

    def _weights_by_step(self, as_influence: bool = False) -> list[Weights]:
        """The predictor's weights on the input columns of each step."""
        width = self.widths_[-1]
        last = weigh(self.steps_[-1], width + self.n_appended_)
        weights = [replace(last, values=last.values[:, :width], used=last.used[:width])]
        if as_influence and last.meaning == "coefficient":
            weights = [Weights(weights[0].magnitudes[None] * self.spreads_, weights[0].used, "importance")]
        for step, n_in in zip(self.steps_[-2::-1], self.widths_[-2::-1], strict=True):
            weights.insert(0, trace_back(step, weights[0], n_in))
        return weights

    def weigh(self) -> Weights:
        """The predictor's weights, traced back to the pipeline's input columns."""
        return self._weights_by_step()[0]

    def shares(self) -> Array:
        """Each input column's part of the whole weight. A coefficient counts by how much its column varies."""
        influence = self._weights_by_step(as_influence=True)[0]
        sizes = influence.magnitudes if influence.magnitudes.any() else influence.used
        return np.asarray(sizes / max(sizes.sum(), np.finfo(float).tiny))

    def remarks(self) -> dict[int, str]:
        """What the steps that see the pipeline's own input columns say about some of them."""
        remarks: dict[int, str] = {}
        for step, width in zip(self.steps_, self.widths_, strict=True):
            if width != self.n_features_in_:
                break
            remarks |= step.remarks() if hasattr(step, "remarks") else {}
        return remarks

    @property
    def reads_whole_sample(self) -> bool:
        """Whether the pipeline reads input columns that carry no weight, as normalisation does."""
        return any(
            getattr(step, "reads_whole_sample", False) and not weights.used.all()
            for step, weights in zip(self.steps_, self._weights_by_step(), strict=True)
        )

    def outputs(self, features: pa.Table | None = None, classes: Sequence[str] | None = None) -> Iterator[Output]:
        """The notes, tables, files and figures of every step."""
        features = feature_table(features, self.n_features_in_)
        *transformers, last = self.steps_
        for step, after in zip(transformers, self._weights_by_step()[1:], strict=True):
            if hasattr(step, "outputs"):
                yield from call(step.outputs, features=features, used=after.used, classes=classes)
            features = describe_outputs(step, features, len(after.used))
        if hasattr(last, "outputs"):
            features = self._with_appended(features)
            yield from call(last.outputs, features=features, used=weigh(last, len(features)).used, classes=classes)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_appended_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        steps = self.steps_for(2) or self.steps_for(0)
        if steps and hasattr(steps[-1], "__sklearn_tags__"):
            tags = replace(get_tags(steps[-1]), input_tags=tags.input_tags, transformer_tags=None)
            tags.input_tags.allow_nan = _allows_nan(steps[0])
        return tags


def _spreads(X: Array) -> Array:
    """Each column's standard deviation, in at most a few hundred samples."""
    some = X[:: 1 + len(X) // 256]
    parts = (as_floats(some[:, block]).astype(np.float64) for block in blocks(X.shape[1], len(some), 1 << 18))
    return np.concatenate([np.sqrt(column_means((part - column_means(part)) ** 2)) for part in parts]).astype(
        np.float32
    )


def _allows_nan(step: Any) -> bool:
    return hasattr(step, "__sklearn_tags__") and bool(get_tags(step).input_tags.allow_nan)


def _name(step: Any) -> str:
    record = current_registry().record_of(step)
    return f"'{record.name}' of {record.origin}" if record else type(step).__name__


def _fit(step: Any, X: Array, y: Array, **context: Any) -> None:
    try:
        call(step.fit, X, y, **context)
    except GenoframeError:
        raise
    except ValueError as error:
        # This is how scikit-learn refuses a parameter or a kind of data.
        message = f"The step {_name(step)} cannot be fitted to {len(X):,} samples by {X.shape[1]:,} features: {error}"
        raise GenoframeError(" ".join(message.split())) from error


def _transform(step: Any, X: Array, **context: Any) -> Array:
    result = np.asarray(call(step.transform, X, **context))
    fits = result.ndim == 2 and len(result) == len(X)
    _check_shape(step, "transform", result, fits, "a dense matrix with one row per sample")
    return result


def _check_shape(step: Any, method: str, result: Array, fits: bool, wanted: str) -> None:
    if not fits:
        raise GenoframeError(
            f"The step {_name(step)} returned the shape {result.shape} from {method}; it must be {wanted}."
        )


def _keep_groups_whole(step: Any, y: Array, groups: Array | None) -> None:
    """Give folds of whole groups to a step that cross-validates but cannot be told of groups, like GridSearchCV."""
    parameters = step.get_params(deep=False)
    if groups is None or "cv" not in parameters or takes(step.fit, "groups") or parameters["cv"] == "prefit":
        return
    cv = parameters["cv"]
    step.set_params(cv=kfold(y, groups, cv if isinstance(cv, int) else getattr(cv, "n_splits", 5)))
