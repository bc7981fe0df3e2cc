"""The base class of predictors that wrap others, which passes on all that those declare."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.outputs import Output
from ..base.protocols import Method, Weights, call, fitted_steps
from ..stats.shapley import Forest
from .pipeline import Pipeline
from .protocol import Properties
from .running import first_reasons
from .steps import Step


class Wrapper(Step):
    """A base class for a predictor that fits other predictors, as an ensemble or a coder does.

    A subclass fits each in a `Pipeline`, and lists those in `wrapped`. Every member of the step protocol is then
    answered from them: a sample is refused if any refuses it, a feature is used if any uses it, and so on. What only
    one predictor can say, such as its trees or its details, is passed on if there is just one.

    Held-out probabilities and calibration depend on how the answers are joined. Write `combined` to pass on the
    former, and `calibrated` if joining keeps the latter.

    Examples
    --------
    >>> class Halved(gf.Wrapper):
    ...     def fit(self, X, y, **context):
    ...         self.inner_ = gf.Pipeline([gf.create("knn-regressor")]).fit(*self.training_input(X, y), **context)
    ...         return self
    ...
    ...     def wrapped(self):
    ...         return [self.inner_]
    ...
    ...     def predict(self, X, **context):
    ...         return self.inner_.predict(self.new_input(X), **context) / 2
    >>> Halved().fit([[1.0], [2.0], [4.0]], [1.0, 2.0, 3.0]).keeps_samples
    True
    """

    takes_genotypes = True

    def wrapped(self) -> Sequence[Pipeline]:
        """List the fitted pipelines. A subclass must write this.

        Returns
        -------
        sequence of Pipeline
            Each was fitted to all the input columns.
        """
        raise NotImplementedError

    def combined(self, probabilities: Array) -> Array | None:
        """Join the pipelines' held-out probabilities, as `predict_proba` joins those of new samples.

        Parameters
        ----------
        probabilities : ndarray of shape (n_pipelines, n_samples, n_their_classes)
            With NaN for a sample that was not held out.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or None
            None, the default, leaves it to a run's inner folds.
        """
        return None

    def _pipelines(self) -> Sequence[Pipeline]:
        """The wrapped pipelines, or none before fitting."""
        return self.wrapped() if hasattr(self, "n_features_in_") else ()

    def _sole_predictor(self) -> Properties:
        """The properties of the only pipeline's only step. With more pipelines or steps, all are the defaults."""
        pipelines = self._pipelines()
        is_sole = len(pipelines) == 1 and len(pipelines[0].steps_) == 1
        return Properties(pipelines[0].steps_[0] if is_sole else None)

    def _last_step(self) -> Properties:
        """The properties of the only pipeline's last step, whatever comes before it. With several, the defaults."""
        pipelines = self._pipelines()
        return Properties(pipelines[0].steps_[-1] if len(pipelines) == 1 else None)

    def _all_steps(self) -> list[Properties]:
        return [Properties(step) for step in fitted_steps(list(self._pipelines()))]

    @property
    def reads_whole_sample(self) -> bool:
        """Whether any pipeline reads columns that carry no weight."""
        return any(pipeline.reads_whole_sample for pipeline in self._pipelines())

    @property
    def wants_inputs_only(self) -> bool:
        """Whether any pipeline works with whichever features a sample has."""
        return any(pipeline.wants_inputs_only_ for pipeline in self._pipelines())

    @property
    def expected_gaps(self) -> Array | None:
        """The columns in which every pipeline reads a missing value as a low one."""
        masks = [pipeline.expected_gaps for pipeline in self._pipelines()]
        return np.asarray(np.all(masks, axis=0)) if masks else None

    @property
    def needs_batch(self) -> bool:
        """Whether any pipeline must be told the batch of new samples."""
        return any(pipeline.needs_batch for pipeline in self._pipelines())

    @property
    def levels_samples(self) -> bool:
        """Whether any step removes differences in overall intensity or depth."""
        return any(step.levels_samples for step in self._all_steps())

    @property
    def keeps_samples(self) -> bool:
        """Whether any step holds training samples' values."""
        return any(step.keeps_samples for step in self._all_steps())

    @property
    def calibrated(self) -> bool:
        """False, since joining calibrated probabilities seldom gives calibrated ones."""
        return False

    @property
    def discrimination(self) -> float:
        """The mean of the pipelines' Tjur's coefficients."""
        return float(np.mean([pipeline.discrimination for pipeline in self._pipelines()] or 0))

    @property
    def neutral_probabilities(self) -> Array | None:
        """None, since they belong to the wrapper's own probabilities."""
        return None

    @property
    def mean_heritability_(self) -> float | None:
        """The heritability that the only predictor reports, or None if there are several."""
        return self._last_step().mean_heritability_

    @property
    def error_variance_(self) -> float | None:
        """None, since it is on the scale of the wrapper's own predictions."""
        return None

    def held_out_probabilities(self) -> Array | None:
        """Join the pipelines' held-out probabilities.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or None
            None unless every pipeline has them for the same samples, and the class has `combined`.
        """
        parts = [pipeline.held_out_probabilities() for pipeline in self.wrapped()]
        if any(part is None for part in parts) or len({np.shape(part) for part in parts if part is not None}) > 1:
            return None
        return self.combined(np.array(parts))

    def held_out_scores(self) -> Array | None:
        """Give the only pipeline's held-out scores. Override this if `predict` changes its scale.

        Returns
        -------
        ndarray of shape (n_samples,) or None
            None if it has none, or if there are several pipelines.
        """
        first, *others = self.wrapped()
        return None if others else first.held_out_scores()

    def screen(self, X: Any, **context: Any) -> list[str | None]:
        """Ask the pipelines whether any sample is unfit to be predicted.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            New samples.
        **context : dict
            Keywords for the steps.

        Returns
        -------
        list of str or None
            For each sample, the first reason that any pipeline has to refuse it.
        """
        return first_reasons(*(pipeline.screen(X, **context) for pipeline in self.wrapped()))

    def predict_details(self, X: Any, **context: Any) -> dict[str, Array]:
        """Give the only predictor's further columns.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            New samples.
        **context : dict
            Keywords for the steps.

        Returns
        -------
        dict of str to ndarray
            Empty if it has none, or if there are several pipelines.
        """
        if not self._last_step().predict_details:
            return {}
        return self.wrapped()[0].predictor(self.new_input(X), **context).details()

    def pedigree_details(self) -> dict[str, Array] | None:
        """Give the only predictor's details of the individuals who have no genotypes.

        Returns
        -------
        dict of str to ndarray, or None
            None if it has none, or if there are several pipelines.
        """
        own = self._last_step().pedigree_details
        return own() if own else None

    def training_details(self) -> dict[str, Array] | None:
        """Give the details that the only predictor knows better for its training samples.

        Returns
        -------
        dict of str to ndarray, or None
            None if it has none, or if there are several pipelines.
        """
        own = self._last_step().training_details
        return own() if own else None

    def scores_by_size(self, X: Any, **context: Any) -> Array | None:
        """Give the only predictor's scores for each length of its list of features.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            New samples.
        **context : dict
            Keywords for the predictor.

        Returns
        -------
        ndarray of shape (n_samples, n_sizes) or None
            None unless the class wraps one bare predictor, which has them.
        """
        if not self._sole_predictor().scores_by_size:
            return None
        found: Array | None = self.wrapped()[0].predictor(X, **context).ask("scores_by_size")
        return found

    def forest(self) -> Forest | None:
        """Give the only predictor's trees.

        Returns
        -------
        Forest or None
            None unless the class wraps one bare predictor, which has them.
        """
        own = self._sole_predictor().forest
        return own() if own else None

    def method(self, features: pa.Table | None = None) -> Method | None:
        """Describe the only predictor, for the methods paragraph.

        Parameters
        ----------
        features : pyarrow.Table, optional
            A row for each input column.

        Returns
        -------
        Method or None
            None unless the class wraps one bare predictor, which describes itself.
        """
        own = self._sole_predictor().method
        found: Method | None = call(own, features=features) if own else None
        return found

    def remarks(self) -> dict[int, str]:
        """Collect the pipelines' remarks on input columns.

        Returns
        -------
        dict of int to str
            By the column's position.
        """
        return {column: text for pipeline in self.wrapped() for column, text in pipeline.remarks().items()}

    def weigh(self) -> Weights:
        """Give the only pipeline's weights or, of several, the mean share of each column.

        Returns
        -------
        Weights
            A column is used if any pipeline uses it.
        """
        first, *others = pipelines = self.wrapped()
        if not others:
            return first.weigh()
        used = np.any([pipeline.weigh().used for pipeline in pipelines], axis=0)
        return Weights(np.mean([pipeline.shares() for pipeline in pipelines], axis=0)[None], used, "importance")

    def outputs(self, features: pa.Table | None = None, classes: Sequence[str] | None = None) -> Iterator[Output]:
        """Collect the pipelines' notes, tables, files and figures.

        Parameters
        ----------
        features : pyarrow.Table, optional
            A row for each input column.
        classes : sequence of str, optional
            The labels that the class codes stand for.

        Yields
        ------
        Output
            Those of each pipeline in turn.
        """
        for pipeline in self.wrapped():
            yield from pipeline.outputs(features, classes)
