"""Metrics of regression. Each takes many weightings at once, which scikit-learn's functions cannot."""

from collections.abc import Sequence
from functools import partial
from math import inf
from typing import Any

import numpy as np
from scipy.special import chdtri

from ..base.arrays import Array
from .metrics import Metric, ratio
from .prediction import HeldOut, Prediction


def _mean(values: Array, weights: Array) -> Array:
    return ratio(weights @ values, weights.sum(axis=1))


def _moments(observed: Array, scores: Array, weights: Array) -> tuple[Array, Array, Array]:
    """The variance of the outcome, that of the scores, and their covariance, for each weighting."""
    # Subtracting the median makes a constant exactly 0, and avoids cancellation.
    first, second = observed - np.median(observed), scores - np.median(scores)
    means = _mean(first, weights), _mean(second, weights)
    own = np.maximum(_mean(first**2, weights) - means[0] ** 2, 0)
    other = np.maximum(_mean(second**2, weights) - means[1] ** 2, 0)
    return own, np.where(other < 1e-10 * own, 0, other), _mean(first * second, weights) - means[0] * means[1]


def _r(observed: Array, prediction: Prediction, weights: Array) -> Array:
    own, other, covariance = _moments(observed, prediction.scores, weights)
    return np.where(own > 0, ratio(covariance, np.sqrt(own * other), 0.0).clip(-1, 1), np.nan)


def _slope(observed: Array, prediction: Prediction, weights: Array) -> Array:
    _, other, covariance = _moments(observed, prediction.scores, weights)
    return ratio(covariance, other)


def _allow_for_shrinkage(rounds: Sequence[HeldOut], low: float, high: float) -> tuple[float, float]:
    """Widen the slope's limits, as the final model may shrink its scores as much as any fold's did, and so be steeper.

    The pooled slope hides that, since it rests on the folds whose scores vary most. Only what is beyond the sampling
    error of a fold's own variance counts.
    """
    ratios = [1.0]
    for one in rounds:
        scores = one.prediction.scores
        _, fold, sizes = np.unique(one.folds, return_inverse=True, return_counts=True)
        fold_means = np.bincount(fold, scores) / sizes
        squares = np.bincount(fold, (scores - fold_means[fold]) ** 2)
        # A fold whose model is constant has no slope at all.
        varied = squares > 1e-20 * scores.var()
        ratios += (scores.var() * chdtri(sizes[varied] - 1, 0.975) / squares[varied]).tolist()
    factor = max(ratios) ** 0.5
    return min(low, low * factor), max(high, high * factor)


def _rmse(observed: Array, prediction: Any, weights: Array) -> Array:
    return np.asarray(np.sqrt(_mean((observed - prediction.values) ** 2, weights)))


def _r2(observed: Array, prediction: Prediction, weights: Array) -> Array:
    return 1 - ratio(_rmse(observed, prediction, weights) ** 2, _moments(observed, prediction.scores, weights)[0])


_metric = partial(Metric, estimator_type="regressor", batched=True)
R = _metric("r", "r", _r, needs="scores", worst=-1, chance=0)
RMSE = _metric("rmse", "RMSE", _rmse, best=0, worst=inf, training_variance=0, form=".3g")
R2 = _metric("r2", "R squared", _r2)
SLOPE = _metric("slope", "Slope of observed on predicted", _slope, needs="scores", best=inf, widen=_allow_for_shrinkage)
