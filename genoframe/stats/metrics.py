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

    `function(observed, prediction, weights)` is given the coded outcomes, a `Prediction` and a weight per sample. It
    returns a number, or NaN where the metric is not defined. Its interval comes from other weightings of the samples.
    """

    name: str
    title: str
    function: Callable[[Array, Prediction, Array], Any]
    _: KW_ONLY
    needs: str = "values"
    """The part of a Prediction that it reads: "scores", "values" or "probabilities"."""
    best: float = 1.0
    worst: float = -inf
    """With `best`, its range and its direction. Either may be infinite."""
    chance: float | None = None
    """What it gives for predictions that know nothing, if that is one number."""
    estimator_type: str | None = None
    """"classifier" or "regressor", if it suits only the outcomes that those predict."""
    takes_weights: bool = True
    """If False, weights are always 1, and a run that has weights is refused."""
    batched: bool = False
    """If True, `weights` has shape (n_weightings, n_samples), and it returns a number for each: far quicker."""
    widen: Callable[[Sequence[HeldOut], float, float], tuple[float, float]] | None = None
    """Given the rounds and the limits of a validation, gives limits that allow for what the jackknife cannot see."""
    form: str = "z.2f"
    """How it is printed."""
    origin: str = ""
    """The distribution that offers it, for messages."""

    def __post_init__(self) -> None:
        check_choice("part of a prediction named", self.needs, ("scores", "values", "probabilities"))

    @property
    def direction(self) -> int:
        """1 if higher is better, and -1 if lower is."""
        return 1 if self.best > self.worst else -1

    def under(self, held_out: HeldOut, weightings: Array) -> Array:
        """The metric under each row of `weightings`, which multiply the samples' own weights."""
        weights = weightings * held_out.weights
        if self.batched:
            found = self.function(held_out.observed, held_out.prediction, weights)
        else:
            found = [
                self.function(held_out.observed[kept], held_out.prediction.take(kept), row[kept])
                if kept.any()
                else np.nan
                for row, kept in zip(weights, weights > 0, strict=True)
            ]
        values = np.asarray(found)
        if values.shape != (len(weights),) or values.dtype.kind not in "biuf":
            raise self._fault(f"must return one number for each weighting, not {values.tolist()!r:.60}")
        low, high = sorted((self.best, self.worst))
        if (stray := (values < low - 1e-6) | (values > high + 1e-6)).any():
            raise self._fault(f"returned {values[stray][0]:g}, outside its range from {low:g} to {high:g}")
        return np.where(np.isfinite(values), values.clip(low, high), np.nan)

    def _fault(self, text: str) -> GenoframeError:
        return GenoframeError(f"The metric '{self.name}'{self.origin and f' of {self.origin}'} {text}.")

    def measure(self, rounds: Sequence[HeldOut]) -> float:
        """The mean over the rounds in which it is defined, or NaN."""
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
