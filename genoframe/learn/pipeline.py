"""The Pipeline: steps run in order, each given the keywords that it asks for."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import Pipeline as SklearnPipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from ..base.arrays import Array, is_genotypes
from ..base.boundary import PluginFault, returned_numbers, returned_outputs, wrong_return
from ..base.errors import GenoframeError, suggest
from ..base.outputs import Output
from ..base.protocols import Saveable, Weights, call, context_rows, fitted_steps, names, takes, walk
from ..base.registry import current_registry
from ..matrix.protocol import Matrix
from ..stats.calibration import discrimination
from ..stats.recalibration import Recalibration
from . import running
from .by_outcome import ByOutcome
from .columns import ColumnMap, keeps_columns
from .fitting import FittedSteps, Supervised, fit_steps
from .inputs import inner_folds
from .memo import Memo
from .predictor import NUMBER, TWO_CLASSES, Predictor, Problem, are_probabilities, problems_of
from .protocol import ANSWERING, Properties, input_for, methods_of
from .tracing import describe_outputs, feature_table, trace_back, weigh

logger = logging.getLogger(__name__)

CALIBRATION_FOLDS = 5


class TrainingOutputs(NamedTuple):
    """What `Pipeline.fit_for_run` learns about the training samples, which is not stored with the model.

    Parameters
    ----------
    prepared : ndarray or Matrix of shape (n_samples, n_features)
        The training samples, as `Pipeline.prepared` gives them.
    held_out : ndarray of shape (n_samples, n_classes) or None
        Their held-out probabilities, after any recalibration. NaN for a sample that was never held out.
    scores : ndarray of shape (n_samples,), optional
        Their held-out scores, if the problem `needs_scores`.
    """

    prepared: Array
    held_out: Array | None
    scores: Array | None = None


class Pipeline(BaseEstimator, Saveable):
    """A chain of transformers and a final predictor, as one scikit-learn estimator.

    The usual order is to preprocess, enhance, select and predict. Unlike scikit-learn's pipeline, it gives each step
    the keywords that the step names (such as `groups` and `features`), keeps groups whole in inner cross-validation,
    and traces the predictor's weights back to the input features. Pass it to `gf.train` or `gf.evaluate`, or fit it to
    arrays yourself.

    A step's parameters are named by its registered name, as in `stepwise-lda__max_genes`.

    Parameters
    ----------
    steps : sequence of estimators
        Transformers, and then one predictor. Each may be a component from `gf.create`, any scikit-learn estimator, a
        `ByOutcome`, or another pipeline. They are never changed: `fit` works on copies.
    name : str, default=""
        The name shown in reports and comparisons. `gf.recipe` sets it.
    repeats : int, default=10
        The number of repeats of cross-validation in a run that does not set its own. Costly recipes lower it.
    calibrate : bool, default=True
        Whether runs such as `gf.train` recalibrate the probabilities of a classifier that is not already calibrated. If
        False, they take its probabilities and predicted classes as they are. `fit` itself never recalibrates.

    Attributes
    ----------
    steps_ : list of estimators
        The fitted steps, with branches chosen and nested pipelines opened.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels. Only in classification.
    n_features_in_ : int
        The number of input columns.
    widths_ : list of int
        The number of input columns of each fitted step, without covariates.
    column_maps_ : list of str
        How each transformer's output columns come from its input columns: "same", "mixed" (the same columns, each
        depending on the others), "selected", "picked", "projected" or "new". New columns are opaque without `trace`.
    wants_inputs_only_ : bool
        Whether the first step works with whichever features a sample has.
    fills_ : list of ndarray or None
        For a step that cannot take NaN, the training means that replace it in new samples. None for a step that can, or
        that an earlier one's fill shields.
    spreads_ : ndarray of shape (widths_[-1],)
        The standard deviation of each of the predictor's input columns in training.
    n_appended_ : int
        The number of covariates added as columns, for a predictor that has no keyword for them.
    recalibration_ : dict or None
        The correction that a run applies to the classifier's probabilities, if any.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> pipeline = gf.Pipeline([gf.create("variance-filter", max_features=5), gf.create("lda")])
    >>> model = gf.train(pipeline, data, "label")
    >>> sorted(model.signature["feature_id"].to_pylist())
    ['g00000', 'g00001', 'g00002', 'g00003', 'g00004']

    It also works on plain arrays, as any scikit-learn estimator does:

    >>> pipeline.fit(data.X, data.samples["label"].to_pylist()).predict_proba(data.X).shape
    (48, 2)
    """

    takes_genotypes = True
    takes_matrix = True
    state_version = 2

    steps_: list[Any]
    classes_: Array
    n_features_in_: int
    recalibration_: dict[str, Any] | None

    def __init__(self, steps: Sequence[Any], name: str = "", repeats: int = 10, calibrate: bool = True) -> None:
        self.steps = steps
        self.name = name
        self.repeats = repeats
        self.calibrate = calibrate

    @classmethod
    def upgrade_state(cls, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
        """Convert version 1, which assumed how columns map, and took only its own first step for a panel's.

        Parameters
        ----------
        version : int
            The version that `parameters` and `state` are in.
        parameters : dict
            The constructor's parameters.
        state : dict or None
            The fitted state, which is changed in place.
        """
        if state is None:
            return
        steps, widths = state["steps_"], state["widths_"]
        state["column_maps_"] = [*map(_assumed_column_map, steps[:-1], widths, widths[1:])]
        state["wants_inputs_only_"] = len(steps) > 1 and Properties(steps[0]).wants_inputs_only

    # The unfitted steps

    def _steps_by_name(self) -> dict[str, list[Any]]:
        return _by_name(step for step in walk(self.steps) if not isinstance(step, Pipeline | ByOutcome))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Get the parameters of the pipeline and of its steps.

        Parameters
        ----------
        deep : bool, default=True
            Whether to include those of every step, at any depth and in every branch, as `step__parameter`. `step` is a
            registered name, or a class name in lower case. Steps that share a name are also listed singly, as `step-1`,
            `step-2` and so on.

        Returns
        -------
        dict
            The values by name. A shared name has the value of its first step.
        """
        parameters: dict[str, Any] = super().get_params(deep=False)
        for name, steps in self._steps_by_name().items() if deep else ():
            parameters |= {f"{name}__{key}": value for key, value in steps[0].get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters of the pipeline or of its steps, in place.

        Parameters
        ----------
        **parameters : dict
            Any of the names that `get_params` lists. A name that several steps share sets them all.

        Returns
        -------
        Pipeline
            This pipeline.

        Raises
        ------
        GenoframeError
            If a name is unknown.
        """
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
        """List the steps that a problem needs, with branches chosen and nested pipelines opened.

        Parameters
        ----------
        problem : Problem
            What is to be predicted, such as `gf.TWO_CLASSES`, `gf.MANY_CLASSES` or `gf.NUMBER`.

        Returns
        -------
        list of estimators
            The unfitted steps themselves, not copies. Empty if some `ByOutcome` has no branch for the problem.

        Raises
        ------
        GenoframeError
            If they are not transformers followed by one predictor.
        """
        flat = _flatten(self.steps, problem)
        for position, step in enumerate(flat, 1):
            needed = "predict" if position == len(flat) else "transform"
            if isinstance(step, type) or not all(hasattr(step, name) for name in ("fit", "get_params", needed)):
                raise GenoframeError(
                    f"Step {position} of the pipeline, {step!r}, is not a scikit-learn estimator with `{needed}`. "
                    "A pipeline is a list of transformers, made by gf.create(name), and then one predictor."
                )
        return flat

    def predicts(self, problem: Problem) -> bool:
        """Tell whether the pipeline can be fitted to a kind of outcome.

        Parameters
        ----------
        problem : Problem
            What is to be predicted, such as `gf.TWO_CLASSES`, `gf.MANY_CLASSES` or `gf.NUMBER`.

        Returns
        -------
        bool
            True if every `ByOutcome` has a branch for it, and the last step is a predictor of the right type.
        """
        steps = self.steps_for(problem)
        return bool(steps) and get_tags(steps[-1]).estimator_type in (None, problem.estimator_type)

    def flattened(self, problem: Problem) -> Pipeline:
        """Make an unfitted pipeline of only the steps that a problem needs.

        Parameters
        ----------
        problem : Problem
            What is to be predicted, such as `gf.TWO_CLASSES`, `gf.MANY_CLASSES` or `gf.NUMBER`.

        Returns
        -------
        Pipeline
            Its `steps` are those of `steps_for`, not copied. `calibrate` is False if it is so here, or in a pipeline
            that is the last step.
        """
        last, calibrate = self.steps[-1], self.calibrate
        if calibrate and isinstance(last, Pipeline):
            calibrate = last.flattened(problem).calibrate
        return Pipeline(self.steps_for(problem), self.name, self.repeats, calibrate)

    # Fitting

    def fit(self, X: Any, y: Any, **context: Any) -> Self:
        """Fit a copy of each step in turn, on the output of the one before.

        Parameters
        ----------
        X : array-like or Matrix of shape (n_samples, n_features)
            The training samples: floats with NaN for missing values, or int8 genotypes.
        y : array-like of shape (n_samples,)
            The outcome. Floats mean regression, unless the last step is a classifier.
        **context : dict
            Keywords, each passed to the steps that name it: `features`, `groups`, `families`, `batch`, `cohort`,
            `sample_weight`, `covariates`, `records`, `prevalence`, `progress`, or any other that a step names.

        Returns
        -------
        Pipeline
            This pipeline, fitted.

        Raises
        ------
        GenoframeError
            If there is no predictor for this outcome, a keyword is unknown, the predictor cannot use `sample_weight`,
            or a step refuses the data.
        """
        y = np.asarray(y)
        if (problem := next(filter(self.predicts, problems_of(y)), None)) is None:
            raise GenoframeError(
                "The pipeline has no predictor for this kind of outcome. "
                "End it with a classifier for class labels, or with a regressor for numbers."
            )
        self._fit(running.as_input(X), y, problem, context)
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
    ) -> TrainingOutputs:
        """Fit as `gf.train` does, which also recalibrates a classifier that is not already calibrated.

        Recalibration uses the predictor's own held-out probabilities or, failing those, five inner folds.

        Parameters
        ----------
        X : ndarray or Matrix of shape (n_samples, n_features)
            The training samples.
        y : ndarray of shape (n_samples,)
            The outcome, as its `Outcome` codes it.
        problem : Problem
            What is to be predicted, such as `gf.TWO_CLASSES`, `gf.MANY_CLASSES` or `gf.NUMBER`.
        seed : int
            The seed of the inner folds.
        hold_out : bool, default=False
            Whether to work out held-out probabilities even if nothing needs recalibrating.
        shared : tuple of (Memo, hashable), optional
            A cache of fitted label-free steps, and the key of these samples in it.
        **context : dict
            Keywords for the steps, as in `fit`.

        Returns
        -------
        TrainingOutputs
            A named tuple of the `prepared` training samples, their `held_out` probabilities and their held-out
            `scores`. The last two are None where they were not worked out.
        """
        fitted = self._fit(X, y, problem, context, shared)
        if problem.needs_scores:
            return TrainingOutputs(fitted.prepared, None, self._held_out_scores(fitted.supervised, y, problem, seed))
        if not (self.calibrate or hold_out) or len(getattr(self, "classes_", ())) < 2:
            return TrainingOutputs(fitted.prepared, None)
        held_out = self.held_out_probabilities()
        if held_out is None and (hold_out or not self.calibrated):
            held_out = self._cross_fitted(fitted.supervised, y, problem, seed)
        if held_out is not None and len(held_out) != len(y):
            raise wrong_return(self.steps_[-1], "held_out_probabilities", held_out, "a row per training sample")
        if held_out is None or np.isnan(held_out).all():
            return TrainingOutputs(fitted.prepared, None)
        codes, weights = np.searchsorted(self.classes_, y), context.get("sample_weight")
        if self.calibrate and not self.calibrated:
            found = Recalibration.fit(held_out, codes, weights)
            self.recalibration_, held_out = found._asdict(), found.apply(held_out)
        self._discrimination = discrimination(held_out, codes, weights)
        return TrainingOutputs(fitted.prepared, held_out)

    def _fit(
        self, X: Any, y: Array, problem: Problem, context: dict[str, Any], shared: tuple[Memo, Hashable] | None = None
    ) -> FittedSteps:
        memo, key = shared or (None, None)
        fitted = fit_steps(self.steps_for(problem), X, y, problem, context, memo, key)
        self.steps_, self.n_features_in_ = fitted.steps, X.shape[1]
        self.widths_, self.fills_, self.recalibration_ = fitted.widths, fitted.fills, None
        self.spreads_, self.n_appended_, self.column_maps_ = fitted.spreads, fitted.n_appended, fitted.column_maps
        self.wants_inputs_only_ = Properties(self.steps_[0]).wants_inputs_only
        for stale in ("classes_", "_discrimination"):
            self.__dict__.pop(stale, None)
        if problem.estimator_type == "classifier":
            self.classes_ = np.unique(y)
        return fitted

    def _held_out_scores(self, supervised: Supervised, y: Array, problem: Problem, seed: int) -> Array:
        """Each training sample's held-out score: the predictor's own, or else one from inner folds."""
        if (scores := self.held_out_scores()) is None:
            scores = self._cross_fitted(supervised, y, problem, seed)
        wanted = "a number or NaN per training sample"
        return returned_numbers(self.steps_[-1], "held_out_scores", scores, (len(y),), wanted, finite=False)

    def _cross_fitted(self, supervised: Supervised, y: Array, problem: Problem, seed: int) -> Array:
        """Scores or probabilities from inner folds, which refit the steps from the first that reads the outcome."""
        steps, X = self.steps_for(problem)[supervised.position :], supervised.X
        context = supervised.context | {"progress": None}
        held_out = np.full(len(y) if problem.needs_scores else (len(y), len(np.unique(y))), np.nan)
        predict = Pipeline.predict if problem.needs_scores else Pipeline.predict_proba
        for train, test in inner_folds(y, context.get("groups"), CALIBRATION_FOLDS, seed):
            inner = Pipeline(steps)
            try:
                inner._fit(_rows_of(X, train), y[train], problem, context_rows(context, train))
                held_out[test] = predict(inner, _rows_of(X, test), **context_rows(context, test))
            except PluginFault:
                raise
            except (GenoframeError, ValueError, IndexError) as error:
                # A step that has just taken all the samples may refuse fewer. Those are then not held out.
                if isinstance(error, IndexError) and not any(map(_has_fixed_splits, walk(steps))):
                    raise
                logger.debug("An inner fold was passed over.", exc_info=True)
        return held_out

    @property
    def _only_predictor_reads_outcome(self) -> bool:
        return all(Properties(step).ignores_outcome for step in self.steps_[:-1])

    @property
    def calibrated(self) -> bool:
        """Whether the predictor's own probabilities are calibrated. Never so if an earlier step read the outcome."""
        return self._only_predictor_reads_outcome and Properties(self.steps_[-1]).calibrated

    @property
    def discrimination(self) -> float:
        """Tjur's coefficient of discrimination on held-out samples, or 0 if unknown. Valid just after fitting."""
        found = getattr(self, "_discrimination", Properties(self.steps_[-1]).discrimination)
        if not 0 <= found <= 1:
            raise wrong_return(self.steps_[-1], "discrimination", repr(found), "a number from 0 to 1")
        return float(found)

    @property
    def has_true_probabilities(self) -> bool:
        """Whether probabilities are calibrated at the training prevalence, by the predictor itself or by a run."""
        return self.calibrate and (self.calibrated or self.recalibration_ is not None)

    def held_out_probabilities(self) -> Array | None:
        """Get each training sample's class probabilities from fits that did not see it. Valid just after `fit`.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or None
            NaN for a sample that was never held out. None if the predictor has no such probabilities, or if an earlier
            step read the outcome, which would bias them.
        """
        last = self.steps_[-1]
        own = Properties(last).held_out_probabilities
        if not (own and self._only_predictor_reads_outcome) or (found := own()) is None:
            return None
        shape, wanted = (None, len(self.classes_)), "None, or a row per training sample and a column per class"
        found = returned_numbers(last, "held_out_probabilities", found, shape, wanted, finite=False)
        if not are_probabilities(found[~np.isnan(found).any(axis=1)]):
            raise wrong_return(last, "held_out_probabilities", "values that are not probabilities", wanted)
        return found.clip(0, 1)

    def held_out_scores(self) -> Array | None:
        """Get each training sample's score from a fit that did not see it. Valid just after `fit`.

        Returns
        -------
        ndarray of shape (n_samples,) or None
            None if the predictor has no such scores, or if an earlier step read the outcome, which would bias them.
        """
        own = Properties(self.steps_[-1]).held_out_scores
        return own() if own and self._only_predictor_reads_outcome else None

    # New samples

    @property
    def n_preparing(self) -> int:
        """The number of leading steps that keep every column, such as normalisation and imputation."""
        for position, column_map in enumerate(self.column_maps_):
            if not keeps_columns(column_map, self.n_features_in_, self.widths_[position + 1]):
                return position
        return len(self.steps_) - 1

    @property
    def expected_gaps(self) -> Array:
        """A mask of the input columns whose missing values are informative, and so no reason to refuse a sample."""
        for step in self.steps_[: self.n_preparing + 1]:
            if (mask := Properties(step).expected_gaps) is not None:
                shape, wanted = (self.n_features_in_,), "a mask of its input columns"
                return returned_numbers(step, "expected_gaps", mask, shape, wanted).astype(bool)
        return np.zeros(self.n_features_in_, bool)

    @property
    def needs_batch(self) -> bool:
        """Whether a step, at any depth, must be told the batch of new samples."""
        steps = [step for step in fitted_steps(self.steps_) if not isinstance(step, Pipeline)]
        return any(
            names(method, "batch") and Properties(step).needs_batch
            for step in steps
            for method in methods_of([step], ANSWERING)
        )

    def _described(self, position: int, features: pa.Table) -> pa.Table:
        """The table of a fitted step's output columns, from that of its input columns."""
        return describe_outputs(
            self.steps_[position], self.column_maps_[position], features, self.widths_[position + 1]
        )

    def _traced_back(self, position: int, weights: Weights) -> Weights:
        return trace_back(self.steps_[position], self.column_maps_[position], weights, self.widths_[position])

    def _inputs(self, X: Any, context: dict[str, Any], start: int = 0) -> Iterator[tuple[Any, Array, dict[str, Any]]]:
        """Each fitted step from `start` with the matrix and the keywords that it is given, as they were in `fit`."""
        check_is_fitted(self)
        running.check_keywords(self.steps_, context)
        X, features = running.as_input(X), context.get("features")
        if X.ndim != 2 or X.shape[1] != self.n_features_in_:
            raise GenoframeError(
                f"X has shape {X.shape}, but the pipeline has {self.n_features_in_} features. "
                "Give a row for each sample, with the columns that it was fitted to."
            )
        # Describing every step's columns takes time, which is spent only if some step would read them.
        if not any(takes(method, "features") for method in methods_of(self.steps_, ANSWERING)):
            features = None
        if features is not None:
            for position in range(start):
                features = self._described(position, features)
        for position in range(start, len(self.steps_) - 1):
            step, width, keywords = self.steps_[position], self.widths_[position + 1], context | {"features": features}
            X = self._filled(position, X)
            yield step, X, keywords
            X = running.transformed(step, X, width, **keywords)
            if features is not None:
                features = self._described(position, features)
        X = running.with_covariates(self._filled(-1, X), context.get("covariates"), self.n_appended_)
        if features is not None:
            features = running.with_covariate_names(features, self.n_appended_)
        yield self.steps_[-1], X, context | {"features": features}

    def _filled(self, position: int, X: Any) -> Any:
        """`X` in the form that a step takes, with training means for missing values if it needs them."""
        X, fill = input_for(self.steps_[position], X), self.fills_[position]
        if fill is not None and not is_genotypes(X) and (missing := np.isnan(X)).any():
            return np.where(missing, fill.astype(X.dtype), X)
        return X

    def predictor(self, X: Any, is_prepared: bool = False, /, **context: Any) -> Predictor:
        """Transform samples once, so that the last step can be asked for several kinds of prediction.

        Parameters
        ----------
        X : array-like or Matrix of shape (n_samples, n_features)
            New samples, with the columns that the pipeline was fitted to, in the same order.
        is_prepared : bool, default=False
            True if `X` comes from `prepared`, so that those steps are skipped.
        **context : dict
            Keywords for the steps, as in `fit`, with one entry per new sample.

        Returns
        -------
        Predictor
            The fitted last step, together with the transformed samples.
        """
        inputs = self._inputs(X, context, self.n_preparing if is_prepared else 0)
        given = next(found for found in inputs if found[0] is self.steps_[-1])
        recalibration = Recalibration(**self.recalibration_) if self.recalibration_ else None
        return Predictor(*given, getattr(self, "classes_", None), recalibration)

    def prepared(self, X: Any, start: int = 0, /, **context: Any) -> Array:
        """Apply only the leading steps that keep every column, such as normalisation and imputation.

        Parameters
        ----------
        X : array-like or Matrix of shape (n_samples, n_features)
            New samples, with the columns that the pipeline was fitted to, in the same order.
        start : int, default=0
            The position of the first step to apply, if `X` has already been through those before it.
        **context : dict
            Keywords for the steps, as in `fit`, with one entry per new sample.

        Returns
        -------
        ndarray or Matrix of shape (n_samples, n_features)
            The input of the step at position `n_preparing`.
        """
        _, given, _ = next(islice(self._inputs(X, context, start), self.n_preparing - start, None))
        if isinstance(X, Matrix) and given.shape[1] == self.n_features_in_:
            return given
        # The predictor's input may end in covariates.
        return given[:, : self.n_features_in_]

    def predict(self, X: Any, **context: Any) -> Array:
        """Predict the class or the value of each sample.

        This is the last step's own prediction. A `Model` assigns classes by its decision rule instead.

        Parameters
        ----------
        X : array-like or Matrix of shape (n_samples, n_features)
            New samples, with the columns that the pipeline was fitted to, in the same order.
        **context : dict
            Keywords for the steps, as in `fit`, with one entry per new sample.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`, or numbers.
        """
        return self.predictor(X, **context).values()

    def predict_proba(self, X: Any, **context: Any) -> Array:
        """Predict the probability of each class.

        A predictor with no `predict_proba` gives the softmax of its decision values or, without those, 0 and 1.

        Parameters
        ----------
        X : array-like or Matrix of shape (n_samples, n_features)
            New samples, with the columns that the pipeline was fitted to, in the same order.
        **context : dict
            Keywords for the steps, as in `fit`, with one entry per new sample.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Columns are in the order of `classes_`. Any recalibration by a run has been applied.
        """
        return self.predictor(X, **context).probabilities()

    def score(self, X: Any, y: Any) -> float:
        """Score the predictions, as scikit-learn's estimators do.

        Parameters
        ----------
        X : array-like or Matrix of shape (n_samples, n_features)
            New samples, with the columns that the pipeline was fitted to, in the same order.
        y : array-like of shape (n_samples,)
            Their true outcomes.

        Returns
        -------
        float
            Accuracy for classification, or R squared for regression.
        """
        return float((accuracy_score if hasattr(self, "classes_") else r2_score)(y, self.predict(X)))

    def screen(self, X: Any, **context: Any) -> list[str | None]:
        """Ask the steps whether any sample is unfit to be predicted.

        Parameters
        ----------
        X : array-like or Matrix of shape (n_samples, n_features)
            New samples, with the columns that the pipeline was fitted to, in the same order.
        **context : dict
            Keywords for the steps, as in `fit`, with one entry per new sample.

        Returns
        -------
        list of str or None
            For each sample, the reason of the first step that refuses it, or None if none does.
        """
        screening = [position for position, step in enumerate(self.steps_) if Properties(step).screen]
        if not screening:
            return [None] * len(X)
        inputs = islice(self._inputs(X, context), screening[-1] + 1)
        return running.first_reasons(*(running.objections(step, given, **keywords) for step, given, keywords in inputs))

    # Weights and outputs

    def _weights_by_step(self, as_influence: bool = False) -> list[Weights]:
        """The predictor's weights on the input columns of each step. `as_influence` scales them by their spread."""
        width = self.widths_[-1]
        last = weigh(self.steps_[-1], width + self.n_appended_)
        weights = [replace(last, values=last.values[:, :width], used=last.used[:width])]
        if as_influence and last.meaning == "coefficient":
            weights = [Weights(weights[0].magnitudes[None] * self.spreads_, weights[0].used, "importance")]
        for position in reversed(range(len(self.steps_) - 1)):
            weights.insert(0, self._traced_back(position, weights[0]))
        return weights

    def weigh(self, prepared: bool = False) -> Weights:
        """Trace the predictor's weights back to the pipeline's input columns.

        Parameters
        ----------
        prepared : bool, default=False
            If True, stop at the output of the leading steps that keep every column (see `prepared`).

        Returns
        -------
        Weights
            Coefficients or importances, with a column for each input feature. Covariates are left out.
        """
        return self._weights_by_step()[self.n_preparing if prepared else 0]

    def traced(self, values: Array, start: int, stop: int = 0) -> Array:
        """Trace coefficients back from the inputs of one step to those of an earlier one.

        Parameters
        ----------
        values : ndarray of shape (k, widths_[start])
            Coefficients on the input columns of the step at `start`.
        start : int
            That step's position in `steps_`.
        stop : int, default=0
            The position of the earlier step. The default gives the pipeline's own input columns.

        Returns
        -------
        ndarray of shape (k, widths_[stop])
            The equivalent coefficients. If a step in between cannot be traced, one row of equal weights.
        """
        weights = Weights(values, np.asarray(values.any(axis=0)), "coefficient")
        for position in reversed(range(stop, start)):
            weights = self._traced_back(position, weights)
        return weights.values

    def shares(self, prepared: bool = False) -> Array:
        """Work out each feature's share of the total weight.

        A coefficient is first multiplied by its column's standard deviation, so that units do not matter.

        Parameters
        ----------
        prepared : bool, default=False
            If True, stop at the output of the leading steps that keep every column (see `prepared`).

        Returns
        -------
        ndarray of shape (n_features,)
            Shares that sum to 1, or all 0 if no feature is used.
        """
        influence = self._weights_by_step(as_influence=True)[self.n_preparing if prepared else 0]
        sizes = influence.magnitudes if influence.magnitudes.any() else influence.used
        return np.asarray(sizes / max(sizes.sum(), np.finfo(float).tiny))

    def remarks(self) -> dict[int, str]:
        """Collect the steps' remarks on input features, such as that a gene is a reference gene.

        Only the leading steps that are given all the input columns are asked.

        Returns
        -------
        dict of int to str
            A few words for the signature, by the position of the column.
        """
        remarks: dict[int, str] = {}
        for step in self.steps_[: self.n_preparing + 1]:
            found = own() if (own := Properties(step).remarks) else {}
            if not (isinstance(found, dict) and all(isinstance(text, str) for text in found.values())):
                raise wrong_return(step, "remarks", found, "a dict from input columns to text")
            remarks |= found
        return remarks

    @property
    def reads_whole_sample(self) -> bool:
        """Whether the pipeline reads input columns that carry no weight, as normalisation does."""
        column_maps = [*self.column_maps_, ColumnMap.NEW]
        return any(
            (column_map == ColumnMap.MIXED or Properties(step).reads_whole_sample) and not weights.used.all()
            for step, column_map, weights in zip(self.steps_, column_maps, self._weights_by_step(), strict=True)
        )

    def outputs(self, features: pa.Table | None = None, classes: Sequence[str] | None = None) -> Iterator[Output]:
        """Collect the notes, tables, files and figures of every step.

        Parameters
        ----------
        features : pyarrow.Table, optional
            A row for each input column, with `feature_id`. By default the columns are named x0, x1 and so on.
        classes : sequence of str, optional
            The labels that the class codes stand for.

        Yields
        ------
        Output
            Each step's outputs, in the order of the steps.
        """
        features = feature_table(features, self.n_features_in_)
        *transformers, last = self.steps_
        for position, (step, after) in enumerate(zip(transformers, self._weights_by_step()[1:], strict=True)):
            if outputs := Properties(step).outputs:
                found = call(outputs, features=features, used=after.used, classes=classes)
                yield from returned_outputs(step, "outputs", found)
            features = self._described(position, features)
        if outputs := Properties(last).outputs:
            features = running.with_covariate_names(features, self.n_appended_)
            found = call(outputs, features=features, used=weigh(last, len(features)).used, classes=classes)
            yield from returned_outputs(last, "outputs", found)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "n_appended_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        steps = getattr(self, "steps_", None) or self.steps_for(TWO_CLASSES) or self.steps_for(NUMBER)
        if steps and hasattr(steps[-1], "__sklearn_tags__"):
            tags = replace(get_tags(steps[-1]), input_tags=tags.input_tags, transformer_tags=None)
            tags.input_tags.allow_nan = Properties(steps[0]).allows_nan
        return tags


def _rows_of(X: Any, rows: Array) -> Any:
    return X.take(rows) if isinstance(X, Matrix) else X[rows]


def _has_fixed_splits(estimator: Any) -> bool:
    """Whether an estimator's `cv` lists positions, which lie beyond the samples of an inner fold."""
    return isinstance(estimator.get_params(deep=False).get("cv"), list | tuple | PredefinedSplit)


def _assumed_column_map(step: Any, n_in: int, n_out: int) -> str:
    """The column map by which a model of state version 1 was traced."""
    if hasattr(step, "get_support"):
        return ColumnMap.SELECTED.value
    if np.shape(getattr(step, "components_", ())) == (n_out, n_in):
        return ColumnMap.PROJECTED.value
    return (ColumnMap.SAME if n_in == n_out else ColumnMap.NEW).value


def _flatten(steps: Iterable[Any], problem: Problem) -> list[Any]:
    """The steps with branches chosen and nested pipelines opened, or no steps if a branch is lacking."""
    flat: list[Any] = []
    for step in steps:
        while isinstance(step, ByOutcome):
            if (step := step.choose(problem)) is None:
                return []
        if isinstance(step, SklearnPipeline):
            inner = _flatten([one for _, one in step.steps if one not in (None, "passthrough")], problem)
        elif isinstance(step, Pipeline):
            inner = _flatten(step.steps, problem)
        else:
            inner = [step]
        if not inner:
            return []
        flat += inner
    return flat


def _by_name(estimators: Iterable[Any]) -> dict[str, list[Any]]:
    """The estimators by registered name, or by class in lower case. `name-2` is the second of that name alone."""
    found = defaultdict(list)
    for estimator in estimators:
        record = current_registry().record_of(estimator)
        found[record.name if record else type(estimator).__name__.lower()].append(estimator)
    singly = {
        f"{name}-{number}": [estimator]
        for name, same in found.items()
        if len(same) > 1
        for number, estimator in enumerate(same, 1)
    }
    return found | singly
