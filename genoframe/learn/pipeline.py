"""Steps run in order, each given the keywords that it asks for."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, clone
from sklearn.compose import ColumnTransformer
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import Pipeline as SklearnPipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from ..base.arrays import Array, as_floats
from ..base.boundary import returned_numbers, returned_outputs, wrong_return
from ..base.errors import GenoframeError, suggest
from ..base.outputs import Output
from ..base.protocols import Saveable, Weights, call, context_rows, input_for, names, takes, walk
from ..matrix.dense import as_matrix
from ..matrix.protocol import Matrix
from ..outcomes.choice import problems_of
from ..outcomes.predictor import NUMBER, TWO_CLASSES, Predictor, Problem, are_probabilities
from ..stats.calibration import discrimination
from ..stats.recalibration import Recalibration
from . import running
from .branching import ByOutcome
from .inputs import inner_folds
from .memo import Memo, Stage
from .parameters import by_name
from .tracing import describe_outputs, feature_table, numbered_features, trace_back, weigh

CALIBRATION_FOLDS = 5


class Training(NamedTuple):
    """What a fit leaves that is not stored."""

    prepared: Array
    """The training samples, as `Pipeline.prepared` gives them."""
    held_out: Array | None
    """Their calibrated probabilities from inner folds, if there were any. NaN for a sample that was in none."""
    scores: Array | None = None
    """Likewise their numbers, if the problem needs those."""


class Pipeline(BaseEstimator, Saveable):
    """preprocess -> enhance -> select -> predict, as one scikit-learn estimator.

    `fit` works on copies of `steps`, and keeps them in `steps_`. Floats in `y` are a number to predict, unless the
    last step is a classifier. A step's parameters are named as in `stepwise-lda__max_genes`.

    Two parameters speak to the runs that use it. `repeats` is their default number of validation repeats, which costly
    recipes lower. With `calibrate=False`, they take a classifier's probabilities and calls as they are.
    """

    takes_genotypes = True
    takes_matrix = True
    classes_: Array
    recalibration_: dict[str, Any] | None

    def __init__(self, steps: Sequence[Any], name: str = "", repeats: int = 10, calibrate: bool = True) -> None:
        self.steps = steps
        self.name = name
        self.repeats = repeats
        self.calibrate = calibrate

    def _steps_by_name(self) -> dict[str, list[Any]]:
        return by_name(step for step in walk(self.steps) if not isinstance(step, Pipeline | ByOutcome))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Its own parameters and, if `deep`, those of every step at any depth, as `step__parameter`."""
        parameters: dict[str, Any] = super().get_params(deep=False)
        for name, steps in self._steps_by_name().items() if deep else ():
            parameters |= {f"{name}__{key}": value for key, value in steps[0].get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set any of the parameters that `get_params` lists."""
        own = self.get_params(deep=False)
        self.__dict__.update({key: value for key, value in parameters.items() if key in own})
        for key in sorted(parameters.keys() - own):
            if key not in (known := self.get_params()):
                raise GenoframeError(f"The pipeline has no parameter '{key}'. {suggest(key, known)}")
            name, _, parameter = key.partition("__")
            for step in self._steps_by_name()[name]:
                step.set_params(**{parameter: parameters[key]})
        return self

    def steps_for(self, problem: Problem) -> list[Any]:
        """The flat list of steps for that problem. It is empty if some step has no answer."""
        flat: list[Any] = []
        for step in self.steps:
            while isinstance(step, ByOutcome):
                if (step := step.choose(problem)) is None:
                    return []
            if isinstance(step, SklearnPipeline):
                step = Pipeline([inner for _, inner in step.steps if inner not in (None, "passthrough")])
            inner_steps = step.steps_for(problem) if isinstance(step, Pipeline) else [step]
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

    def flattened(self, problem: Problem) -> Pipeline:
        """The same Pipeline with only the steps that this problem needs."""
        calibrate = self.calibrate and not (
            isinstance(last := self.steps[-1], Pipeline) and not last.flattened(problem).calibrate
        )
        return Pipeline(self.steps_for(problem), self.name, self.repeats, calibrate)

    def predicts(self, problem: Problem) -> bool:
        """Whether it has a predictor for that problem."""
        steps = self.steps_for(problem)
        return bool(steps) and get_tags(steps[-1]).estimator_type in (None, problem.estimator_type)

    def fit(self, X: Any, y: Any, **context: Any) -> Self:
        """Fit each step in turn. `context` may hold features, groups, batch, cohort, sample_weight and so on."""
        y = np.asarray(y)
        if (problem := next(filter(self.predicts, problems_of(y)), None)) is None:
            raise GenoframeError("The pipeline has no predictor for this kind of outcome.")
        self._fit(_as_input(X), y, problem, context)
        return self

    def fit_for_run(
        self,
        X: Any,
        y: Array,
        problem: Problem,
        seed: int,
        hold_out: bool = False,
        shared: tuple[Memo, Hashable] | None = None,
        **context: Any,
    ) -> Training:
        """`fit` as a run does it: a classifier's probabilities are then corrected, unless they are known to hold.

        With `hold_out`, inner folds give held-out probabilities even if nothing needs correcting. `shared` is a
        memo of label-free steps, and the key of these samples in it.
        """
        prepared, n_shared, (X, context) = self._fit(X, y, problem, context, *shared or ())
        rest = Pipeline(self.steps_for(problem)[n_shared:])
        cross_fitted = partial(rest._cross_fitted, X, y, problem, seed, context | {"progress": None})
        if problem.needs_scores:
            own = getattr(self.steps_[-1], "held_out_scores", None) if self._only_predictor_reads_outcome else None
            scores = own() if own else None
            return Training(
                prepared,
                None,
                returned_numbers(
                    self.steps_[-1],
                    "held_out_scores",
                    cross_fitted() if scores is None else scores,
                    (len(y),),
                    "a number or NaN per training sample",
                    finite=False,
                ),
            )
        if not (self.calibrate or hold_out) or len(getattr(self, "classes_", ())) < 2:
            return Training(prepared, None)
        held_out, codes, weights = (
            self.held_out_probabilities(),
            np.searchsorted(self.classes_, y),
            context.get("sample_weight"),
        )
        if held_out is None and (hold_out or not self.calibrated):
            held_out = cross_fitted()
        if held_out is not None and len(held_out) != len(y):
            raise wrong_return(self.steps_[-1], "held_out_probabilities", held_out, "a row per training sample")
        if held_out is None or np.isnan(held_out).all():
            return Training(prepared, None)
        if self.calibrate and not self.calibrated:
            found = Recalibration.fit(held_out, codes, weights)
            self.recalibration_, held_out = found._asdict(), found.apply(held_out)
        self._discrimination = discrimination(held_out, codes, weights)
        return Training(prepared, held_out)

    def _cross_fitted(self, X: Array, y: Array, problem: Problem, seed: int, context: dict[str, Any]) -> Array:
        held_out = np.full(len(y) if problem.needs_scores else (len(y), len(np.unique(y))), np.nan)
        ask = self.predict if problem.needs_scores else self.predict_proba
        for train, test in inner_folds(y, context.get("groups"), CALIBRATION_FOLDS, seed):
            # A step that has just taken all the samples may refuse fewer, in any way. Those are then not held out.
            with suppress(Exception):
                self._fit(_rows_of(X, train), y[train], problem, context_rows(context, train))
                held_out[test] = ask(_rows_of(X, test), **context_rows(context, test))
        return held_out

    def _fit(
        self,
        X: Any,
        y: Array,
        problem: Problem,
        context: dict[str, Any],
        memo: Memo | None = None,
        key: Hashable = None,
    ) -> tuple[Array, int, tuple[Array, dict[str, Any]]]:
        """Returns the prepared samples, the number of leading steps that read no outcome, and what those give."""
        self.steps_ = [clone(step) for step in self.steps_for(problem)]
        running.check_keywords(self.steps_, context)
        running.check_roles(self.steps_, context)
        last, prepared, shared = self.steps_[-1], None, None
        self.n_features_in_ = X.shape[1]
        self.widths_: list[int] = []
        self.fills_: list[Array | None] = []
        self.recalibration_ = None
        context = context | {"features": feature_table(context.get("features"), X.shape[1])}
        for index, step in enumerate(self.steps_):
            given, key = (X, dict(context)), memo and step is not last and memo.key(key, step)
            stage = memo.get(key) if memo and key else None
            self.widths_.append(X.shape[1])
            if stage is None:
                X = input_for(step, X)
                stage = Stage(step, self._fill_for(step, X), X, context["features"])
                if step is not last:
                    stage = running.fitted_stage(stage, running.outcome_for(step, y, problem), context)
                    key = running.is_label_free(step) and not getattr(step, "looked_at_outcome_", False) and key
                if memo and key:
                    memo.put(key, stage)
            step = self.steps_[index] = stage.step
            self.fills_.append(stage.fill)
            if prepared is None and (step is last or not self._keeps_columns(step, stage.X.shape[1])):
                prepared = input_for(step, X)
            if step is not last:
                context["records"] = running.with_kin_transformed(
                    step, context.get("records"), stage.X.shape[1], context["features"]
                )
            # A later step may work in place.
            X, context["features"] = (
                stage.X.copy() if key and isinstance(stage.X, np.ndarray) else stage.X,
                stage.features,
            )
            # Some steps know only once they are fitted whether they had to read the outcome.
            if shared is None and (step is last or not running.is_label_free(step)):
                shared = index, given
        assert prepared is not None
        assert shared is not None
        self.spreads_ = np.sqrt(as_matrix(_measurable(X)).moments().variances).astype(np.float32)
        covariates = context.get("covariates")
        self.n_appended_ = 0 if covariates is None or takes(last.fit, "covariates") else np.c_[covariates].shape[1]
        context["features"] = self._with_appended(context["features"])
        running.fit_step(last, self._append(X, context), y, **context)
        for stale in ("classes_", "_discrimination"):
            self.__dict__.pop(stale, None)
        if problem.estimator_type == "classifier":
            self.classes_ = np.unique(y)
        return prepared, *shared

    def _keeps_columns(self, step: Any, width: int) -> bool:
        return width == self.n_features_in_ and not (
            isinstance(step, ColumnTransformer) or hasattr(step, "components_")
        )

    @property
    def n_preparing(self) -> int:
        """The number of leading steps that keep every column, such as normalisation and imputation."""
        kept = [self._keeps_columns(*pair) for pair in zip(self.steps_, [*self.widths_[1:], -1], strict=True)]
        return kept.index(False)

    @property
    def _only_predictor_reads_outcome(self) -> bool:
        return all(map(running.is_label_free, self.steps_[:-1]))

    @property
    def calibrated(self) -> bool:
        """Whether the predictor's own probabilities hold. They cannot if its features were chosen by the outcome."""
        return self._only_predictor_reads_outcome and bool(getattr(self.steps_[-1], "calibrated", False))

    @property
    def discrimination(self) -> float:
        """Just after fitting: Tjur's coefficient on samples that were held out, or 0 if nothing says."""
        found = getattr(self, "_discrimination", getattr(self.steps_[-1], "discrimination", 0.0))
        if not (isinstance(found, Real) and 0 <= float(found) <= 1):
            raise wrong_return(self.steps_[-1], "discrimination", repr(found), "a number from 0 to 1")
        return float(found)

    @property
    def has_true_probabilities(self) -> bool:
        """Whether they hold at the training prevalence, by the predictor's own calibration or by a run's."""
        return self.calibrate and (self.calibrated or self.recalibration_ is not None)

    def held_out_probabilities(self) -> Array | None:
        """Just after `fit`: each training sample's, from fits that did not see it, if the predictor has them."""
        last = self.steps_[-1]
        if not (self._only_predictor_reads_outcome and hasattr(last, "held_out_probabilities")):
            return None
        if (found := last.held_out_probabilities()) is None:
            return None
        shape, wanted = (None, len(self.classes_)), "None, or a row per training sample and a column per class"
        found = returned_numbers(last, "held_out_probabilities", found, shape, wanted, finite=False)
        if not are_probabilities(found[~np.isnan(found).any(axis=1)]):
            raise wrong_return(last, "held_out_probabilities", "values that are no probabilities", wanted)
        return found.clip(0, 1)

    @property
    def expected_gaps(self) -> Array:
        """A mask of the input columns whose missing values are informative, and so no reason for no call."""
        found = [getattr(step, "expected_gaps", None) for step in self.steps_[: self.n_preparing]]
        return next((mask for mask in found if mask is not None), np.zeros(self.n_features_in_, bool))

    @property
    def needs_batch(self) -> bool:
        """Whether a step, at any depth, must be told the batch of new samples."""
        steps = [step for step in walk(self.steps_) if getattr(type(step), "needs_batch", True)]
        return any(names(method, "batch") for method in running.methods_of(steps, running.ANSWERING))

    def _fill_for(self, step: Any, X: Array) -> Array | None:
        """Training means for the first step that cannot take gaps, which new samples may have."""
        if X.dtype.kind != "f" or any(fill is not None for fill in self.fills_) or running.allows_nan(step):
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
        return np.column_stack(
            [as_floats(X), np.zeros((len(X), self.n_appended_)) if covariates is None else covariates]
        )

    def _with_appended(self, features: pa.Table) -> pa.Table:
        if not self.n_appended_:
            return features
        return pa.concat_tables([features, numbered_features(self.n_appended_, "covariate")], promote_options="default")

    def _inputs(self, X: Any, context: dict[str, Any], start: int = 0) -> Iterator[tuple[Any, Array, dict[str, Any]]]:
        """Each fitted step from `start` with the matrix and the keywords that it is given, as they were in `fit`."""
        check_is_fitted(self)
        running.check_keywords(self.steps_, context)
        X, features = _as_input(X), context.get("features")
        if X.ndim != 2 or X.shape[1] != self.n_features_in_:
            raise GenoframeError(f"X has shape {X.shape}, but the pipeline has {self.n_features_in_} features.")
        # Describing every step's columns takes time, which is spent only if some step would read them.
        if not any(takes(method, "features") for method in running.methods_of(self.steps_, running.ANSWERING)):
            features = None
        stages = list(zip(self.steps_, self.fills_, [*self.widths_[1:], None], strict=True))
        for step in self.steps_[:start]:
            features = None if features is None else describe_outputs(step, features, X.shape[1])
        for step, fill, width in stages[start:]:
            X = input_for(step, X)
            if fill is not None and (gaps := np.isnan(X)).any():
                X = np.where(gaps, fill.astype(X.dtype), X)
            if width is None:
                features = None if features is None else self._with_appended(features)
                yield step, self._append(X, context), context | {"features": features}
            else:
                yield step, X, context | {"features": features}
                X = running.transformed(step, X, width, **context | {"features": features})
                features = None if features is None else describe_outputs(step, features, width)

    def predictor(self, X: Any, is_prepared: bool = False, /, **context: Any) -> Predictor:
        """The last step with these samples as it is given them, to be asked for several things after one pass."""
        inputs = self._inputs(X, context, self.n_preparing if is_prepared else 0)
        given = next(found for found in inputs if found[0] is self.steps_[-1])
        recalibration = self.recalibration_ and Recalibration(**self.recalibration_)
        return Predictor(*given, getattr(self, "classes_", None), recalibration or None)

    def prepared(self, X: Any, start: int = 0, /, **context: Any) -> Array:
        """`X` after the leading steps that keep every column, such as normalisation and imputation, from `start` on."""
        _, given, _ = next(islice(self._inputs(X, context, start), self.n_preparing - start, None))
        return (
            given
            if isinstance(X, Matrix) and given.shape[1] == self.n_features_in_
            else given[:, : self.n_features_in_]
        )

    def predict(self, X: Any, **context: Any) -> Array:
        """What the last step predicts. A `Model` calls classes by its decision rule instead."""
        return self.predictor(X, **context).values()

    def predict_proba(self, X: Any, **context: Any) -> Array:
        """Class probabilities. A predictor without its own gives squashed decision values, or else 0 and 1."""
        return self.predictor(X, **context).probabilities()

    def score(self, X: Any, y: Any) -> float:
        """Accuracy, or R squared."""
        return float((accuracy_score if hasattr(self, "classes_") else r2_score)(y, self.predict(X)))

    def screen(self, X: Any, **context: Any) -> list[str | None]:
        """For each sample, the first reason that any step has to refuse it, or None."""
        reasons: list[str | None] = [None] * len(X)
        remaining = sum(hasattr(step, "screen") for step in self.steps_)
        for step, given, keywords in self._inputs(X, context) if remaining else ():
            if hasattr(step, "screen"):
                reasons = [
                    old or new for old, new in zip(reasons, running.objections(step, given, **keywords), strict=True)
                ]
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

    def weigh(self, prepared: bool = False) -> Weights:
        """The predictor's weights, traced back to the pipeline's input columns, or to the `prepared` ones."""
        return self._weights_by_step()[self.n_preparing if prepared else 0]

    def traced(self, values: Array, start: int, stop: int = 0) -> Array:
        """Coefficients on the inputs of the step `start`, as those on the inputs of the earlier step `stop`."""
        weights = Weights(values, np.asarray(values.any(axis=0)), "coefficient")
        for index in range(start - 1, stop - 1, -1):
            weights = trace_back(self.steps_[index], weights, self.widths_[index])
        return weights.values

    def shares(self, prepared: bool = False) -> Array:
        """Each input or prepared column's part of all weight. A coefficient counts by how much its column varies."""
        influence = self._weights_by_step(as_influence=True)[self.n_preparing if prepared else 0]
        sizes = influence.magnitudes if influence.magnitudes.any() else influence.used
        return np.asarray(sizes / max(sizes.sum(), np.finfo(float).tiny))

    def remarks(self) -> dict[int, str]:
        """What the steps that see the pipeline's own input columns say about some of them."""
        remarks: dict[int, str] = {}
        for step, width in zip(self.steps_, self.widths_, strict=True):
            if width != self.n_features_in_:
                break
            found = step.remarks() if hasattr(step, "remarks") else {}
            if not (isinstance(found, dict) and all(isinstance(text, str) for text in found.values())):
                raise wrong_return(step, "remarks", found, "a dict from input columns to text")
            remarks |= found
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
                yield from returned_outputs(
                    step, "outputs", call(step.outputs, features=features, used=after.used, classes=classes)
                )
            features = describe_outputs(step, features, len(after.used))
        if hasattr(last, "outputs"):
            features = self._with_appended(features)
            found = call(last.outputs, features=features, used=weigh(last, len(features)).used, classes=classes)
            yield from returned_outputs(last, "outputs", found)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_appended_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        steps = getattr(self, "steps_", None) or self.steps_for(TWO_CLASSES) or self.steps_for(NUMBER)
        if steps and hasattr(steps[-1], "__sklearn_tags__"):
            tags = replace(get_tags(steps[-1]), input_tags=tags.input_tags, transformer_tags=None)
            tags.input_tags.allow_nan = running.allows_nan(steps[0])
        return tags


def _rows_of(X: Any, rows: Array) -> Any:
    return X.take(rows) if isinstance(X, Matrix) else X[rows]


def _as_input(X: Any) -> Any:
    return X if isinstance(X, Matrix) else np.asarray(X)


def _measurable(X: Any) -> Any:
    """A Matrix, or at most a few hundred rows of an array, as floats."""
    return X if isinstance(X, Matrix) else np.asarray(as_floats(X[:: 1 + len(X) // 256]), float)
