"""Recalibrates a classifier that is not already calibrated, from its held-out probabilities.

A classifier that does not calibrate itself is calibrated from its own out-of-bag or inner-fold probabilities. If it has
none, or follows a step that reads the outcome, five inner folds refit those steps. The score is the log odds or, if
that fits better, the normal score of their rank. With two classes, neither changes the order of the samples.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from ..base.arrays import Array
from .calibration import calibrate, log_probabilities, prevalence

MOST_KNOTS = 21


class Recalibration(NamedTuple):
    """Turns p into softmax(slope * f(log(p + floor)) + offsets), where f rises through `knots` and `levels`.

    It never changes the order of two samples' probabilities of one of two classes.
    """

    slope: float
    offsets: Array
    floor: float
    knots: Array
    levels: Array

    @classmethod
    def fit(cls, held_out: Array, y: Array, weights: Array | None = None) -> Self:
        """Fit it to the training samples' held-out probabilities, which are NaN for any that was never held out."""
        known = ~np.isnan(held_out).any(axis=1)
        shares = prevalence(y, held_out.shape[1], weights)
        probabilities, y = held_out[known], y[known]
        if weights is not None:
            weights = weights[known]
        # A vote can give exactly 0, which then counts as half of the least that it gave otherwise.
        floor = float(np.finfo(float).tiny)
        if (probabilities == 0).any():
            floor = float(min(probabilities[probabilities > 0].min(), 0.1) / 2)
        logits, trials = _logits(probabilities, floor), []
        # Log odds suit most classifiers. Shares of a vote come in clumps, and do better as normal scores.
        identity = np.array([0.0, 1.0])
        for knots, levels in ((identity, identity), _normal_scores(logits)):
            if len(knots) > 1:
                fit = calibrate(_through(logits, knots, levels), y, shares, weights)
                loss = -np.average(np.log(fit.probabilities[np.arange(len(y)), y] + 1e-300), weights=weights)
                trials.append((loss, cls(fit.slope, fit.offsets, floor, knots, levels)))
        return min(trials, key=lambda trial: trial[0])[1]

    def apply(self, probabilities: Array) -> Array:
        scores = _through(_logits(probabilities, self.floor), self.knots, self.levels)
        return np.asarray(np.exp(log_probabilities(self.slope * scores + self.offsets)))


def _logits(probabilities: Array, floor: float) -> Array:
    """The log probabilities after adding `floor` or, for two classes, one column of log odds."""
    logs = np.log(probabilities + floor)
    return np.asarray(np.diff(logs) if logs.shape[1] == 2 else logs)


def _normal_scores(values: Array) -> tuple[Array, Array]:
    """Some of the distinct values, from the least to the greatest, and the normal quantile of each one's rank."""
    distinct, counts = np.unique(values, return_counts=True)
    levels = ndtri((counts.cumsum() - counts / 2) / values.size)
    kept = np.unique(np.searchsorted(levels, np.linspace(levels[0], levels[-1], MOST_KNOTS)).clip(max=len(levels) - 1))
    return distinct[kept], levels[kept]


def _through(values: Array, knots: Array, levels: Array) -> Array:
    """Interpolate the values from `knots` to `levels`, and go on past the ends at the mean slope, up to 1."""
    beyond = values - np.clip(values, knots[0], knots[-1])
    return np.asarray(np.interp(values, knots, levels) + beyond * min(1.0, np.ptp(levels) / np.ptp(knots)))


def log_scores(probabilities: Array) -> Array:
    """Log probabilities, centred in each row."""
    logs = np.log(np.maximum(probabilities, 1e-30))
    return np.asarray(logs - logs.mean(axis=1, keepdims=True))


class Correction(NamedTuple):
    """A slope and offsets for predicted numbers, or for log probabilities. Each sample may have its own, in a row."""

    slope: Array
    offsets: Array

    def numbers(self, values: Array) -> Array:
        return np.asarray(self.slope * values + self.offsets)

    def probabilities(self, probabilities: Array) -> Array:
        if (self.slope == 1).all() and not self.offsets.any():
            return probabilities
        return np.asarray(np.exp(log_probabilities(self.slope * log_scores(probabilities) + self.offsets)))
