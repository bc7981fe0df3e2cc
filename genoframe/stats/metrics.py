"""What a metric is, and how it is measured on held-out predictions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from math import inf
from typing import Any

import numpy as np
from scipy import sparse

from ..base.arrays import Array
from ..base.errors import GenoframeError, check_choice
from .prediction import HeldOut, Prediction


@dataclass(frozen=True)
class Metric:
    """A measure of how good predictions are.

    A metric needs no formula for its confidence interval, which comes from scoring other weightings of the samples.

    Parameters
    ----------
    name : str
        Its key in `metrics` and its column in tables, in lower case with underscores.
    title : str
        Its name in reports.
    function : callable
        `function(observed, prediction, weights)` is given the coded outcomes, a `Prediction` and a weight for each
        sample. It returns a number, or NaN where the metric is not defined.
    needs : {"values", "scores", "probabilities"}, default="values"
        The part of the `Prediction` that it reads.
    best : float, default=1.0
        Its best possible value, which may be infinite.
    worst : float, default=-inf
        Its worst possible value, which may be infinite. With `best`, this gives its range and its direction.
    chance : float, optional
        Its value for uninformative predictions, if that is one number, such as 0.5 for the AUC.
    estimator_type : {"classifier", "regressor"}, optional
        Set it if the metric suits only classification, or only regression.
    takes_weights : bool, default=True
        If False, the function may ignore `weights`, and a run that has sample weights refuses the metric.
    batched : bool, default=False
        If True, `weights` has shape (n_weightings, n_samples), and the function returns a number for each row. This
        makes intervals far quicker.
    widen : callable, optional
        `widen(rounds, low, high)` returns wider limits for a cross-validated interval, to allow for variation that the
        jackknife cannot see.
    training_variance : float, default=0.75
        The variance that training adds in cross-validation, as a share of that from the test samples. It is 0 for a
        metric that varies mostly by each sample's own luck, such as a count of right answers or the RMSE.
    form : str, default="z.2f"
        The format specification with which it is printed.
    origin : str, default=""
        The distribution that offers it, for messages. A run fills this in.

    Examples
    --------
    >>> import numpy as np
    >>> from genoframe.testing import simulate_expression
    >>> def absolute_error(observed, prediction, weights):
    ...     return np.average(abs(observed - prediction.values), weights=weights)
    >>> mae = gf.Metric("mae", "Mean absolute error", absolute_error, best=0, worst=np.inf)
    >>> result = gf.evaluate(gf.create("ridge"), simulate_expression(), "value", metrics=[mae], repeats=1, n_jobs=1)
    >>> result.metrics["mae"] < 0.5
    True
    """

    name: str
    title: str
    function: Callable[[Array, Prediction, Array], Any]
    _: KW_ONLY
    needs: str = "values"
    best: float = 1.0
    worst: float = -inf
    chance: float | None = None
    estimator_type: str | None = None
    takes_weights: bool = True
    batched: bool = False
    widen: Callable[[Sequence[HeldOut], float, float], tuple[float, float]] | None = None
    training_variance: float = 0.75
    form: str = "z.2f"
    origin: str = ""

    def __post_init__(self) -> None:
        check_choice("part of a prediction named", self.needs, ("scores", "values", "probabilities"))

    @property
    def direction(self) -> int:
        """1 if higher is better, and -1 if lower is."""
        return 1 if self.best > self.worst else -1

    def under(self, held_out: HeldOut, weightings: Array) -> Array:
        """Compute the metric under several weightings of the same predictions.

        Parameters
        ----------
        held_out : HeldOut
            The predictions and their true outcomes.
        weightings : ndarray of shape (n_weightings, n_predictions)
            Factors that multiply the samples' own weights. A factor of 0 leaves a sample out.

        Returns
        -------
        ndarray of shape (n_weightings,)
            The metric for each row, or NaN where it is not defined.

        Raises
        ------
        GenoframeError
            If the function returns anything but one number within the metric's range for each weighting.
        """
        weights = weightings * held_out.weights
        if self.batched:
            found = self.function(held_out.observed, held_out.prediction, weights)
        else:
            found = [self._under_one(held_out, row) for row in weights]
        values = np.asarray(found)
        if values.shape != (len(weights),) or values.dtype.kind not in "biuf":
            raise self._fault(f"must return one number for each weighting, not {values.tolist()!r:.60}")
        low, high = sorted((self.best, self.worst))
        if (stray := (values < low - 1e-6) | (values > high + 1e-6)).any():
            raise self._fault(f"returned {values[stray][0]:g}, outside its range from {low:g} to {high:g}")
        return np.where(np.isfinite(values), values.clip(low, high), np.nan)

    def _under_one(self, held_out: HeldOut, weights: Array) -> Any:
        kept = weights > 0
        if not kept.any():
            return np.nan
        return self.function(held_out.observed[kept], held_out.prediction.take(kept), weights[kept])

    def _fault(self, text: str) -> GenoframeError:
        origin = f" of {self.origin}" if self.origin else ""
        return GenoframeError(f"The metric '{self.name}'{origin} {text}.")

    def measure(self, rounds: Sequence[HeldOut]) -> float:
        """Compute the metric in each repeat of a validation, and average it.

        Parameters
        ----------
        rounds : sequence of HeldOut
            The predictions of each repeat.

        Returns
        -------
        float
            The mean over the repeats in which the metric is defined, or NaN if there are none.
        """
        return float(mean_where_defined([self.under(one, np.ones((1, len(one.rows))))[0] for one in rounds]))


def mean_where_defined(values: Any) -> Array:
    """The mean along the first axis, skipping NaN."""
    return ratio(np.nansum(values, axis=0), np.sum(~np.isnan(values), axis=0))


def ratio(top: Array, bottom: Array, undefined: float = np.nan) -> Array:
    """`top / bottom`, or `undefined` where `bottom` is not above 0."""
    return np.asarray(np.divide(top, bottom, out=np.full(np.shape(top), undefined), where=bottom > 0))


def sum_by(keys: Array, n_keys: int, weights: Array) -> Array:
    """For each row of `weights`, the sum of those that have each key."""
    members = sparse.csr_array((np.ones(len(keys)), keys, np.arange(len(keys) + 1)), (len(keys), n_keys))
    return np.asarray(weights @ members)
