"""The one step of a published signature: a sum whose weights are given, and not learned."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from ..base.arrays import Array
from .steps import Step

FARTHEST = 5
"""A sample is refused beyond this many standard deviations from the cohort, or beyond the root of the cohort's size if
that is more, since none of the cohort's own can lie farther."""


class WeightedSum(RegressorMixin, Step):
    """The sum of `weights` times the values, plus `intercept`; or, with no intercept, times their z-scores.

    `cohort` is None until it has been standardised on one. It then has that cohort's `means` and `spreads`, of which a
    spread is 0 for a feature that was not measured; its `n_samples` and `n_features`; and its `scale`.
    `reading` is a sentence on where in their table the weights were found.
    """

    def __init__(
        self, weights: Array, intercept: float | None, cohort: dict[str, Any] | None = None, reading: str = ""
    ) -> None:
        self.weights, self.intercept, self.cohort, self.reading = weights, intercept, cohort, reading

    @property
    def takes_gaps(self) -> bool:  # type: ignore[override]
        """Once it has a cohort, the pipeline fills gaps with that cohort's means."""
        return self.cohort is None

    def fit(self, X: Any, y: Any = None) -> Self:
        self.training_input(X)
        self.coef_, self.intercept_ = self.weights, self.intercept or 0.0
        if self.cohort and self.intercept is None:
            spreads = self.cohort["spreads"]
            self.coef_ = np.divide(self.weights, spreads, out=np.zeros(len(spreads)), where=spreads > 0)
            self.intercept_ = -float(self.coef_ @ self.cohort["means"])
        return self

    def predict(self, X: Any) -> Array:
        return np.asarray(np.nan_to_num(self.new_input(X).astype(float)) @ self.coef_ + self.intercept_)

    def screen(self, X: Any) -> list[str | None]:
        if self.cohort is None:
            reason = "it lacks a value that the formula needs; `adapt` makes a model that takes the cohort's mean"
            return [reason if lacks else None for lacks in np.isnan(X).any(axis=1)]
        varying = self.cohort["spreads"] > 0
        distances = np.abs(X - self.cohort["means"])[:, varying] / self.cohort["spreads"][varying]
        are_far = np.median(distances, axis=1) > max(FARTHEST, self.cohort["n_samples"] ** 0.5)
        return ["it is unlike the samples that the model was adapted to" if is_far else None for is_far in are_far]
