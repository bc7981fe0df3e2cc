"""What a two-class test is worth in use: predictive values, likelihood ratios, net benefit and odds ratios."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ..base.arrays import Array
from .metrics import Metric, ratio

Estimate = tuple[float, float, float]
"""A value and its 95% limits."""


def _rate(code: int, predicted: int, is_predicted: bool, observed: Array, prediction: Any, weights: Array) -> Array:
    """The share of the class `code` that gets (or, if not `is_predicted`, does not get) the result `predicted`."""
    own = observed == code
    return ratio(weights @ (own & ((prediction.values == predicted) == is_predicted)), weights @ own)


def _predictive_value(code: int, prevalence: float | None, observed: Array, prediction: Any, weights: Array) -> Array:
    """The share of those predicted as class `code` who belong to it, at `prevalence` or else at the samples' own."""
    share = ratio(weights @ (observed == 1), weights.sum(axis=1)) if prevalence is None else prevalence
    parts = [
        prior * _rate(one, code, True, observed, prediction, weights) for one, prior in enumerate((1 - share, share))
    ]
    return ratio(parts[code], parts[0] + parts[1])


def _share_predicted(code: int, observed: Array, prediction: Any, weights: Array) -> Array:
    return ratio(weights @ (prediction.values == code), weights.sum(axis=1))


_metric = partial(Metric, estimator_type="classifier", batched=True, worst=0, training_variance=0)
# An indeterminate result rules nobody out, and nobody in.
ZONE_METRICS = (
    _metric("sensitivity", "Sensitivity", partial(_rate, 1, 0, False)),
    _metric("specificity", "Specificity", partial(_rate, 0, 1, False)),
    _metric("indeterminate", "Share indeterminate", partial(_share_predicted, 2), best=0, worst=1),
)


@cache
def predictive_values(prevalence: float | None) -> tuple[Metric, Metric]:
    """PPV and NPV, at that prevalence or else at the samples' own."""
    at = "" if prevalence is None else f" at {100 * prevalence:.3g}%"
    return (
        _metric("ppv", f"PPV{at}", partial(_predictive_value, 1, prevalence)),
        _metric("npv", f"NPV{at}", partial(_predictive_value, 0, prevalence), form=".3f"),
    )


def _off_zero(rate: float, low: float, high: float) -> Estimate:
    """Keep a small rate's lower limit off 0: at most twice as far from it, in log odds, as the upper limit.

    A limit near 0 does a rate no harm, but would leave a ratio without bound.
    """
    if 0 < rate < 0.5:
        low = max(low, float(expit(logit(rate) - 2 * (logit(high) - logit(rate)))))
    return rate, low, high


def likelihood_ratio(predicted: int, estimate: Callable[[Metric], Estimate]) -> Estimate:
    """A predicted class's likelihood ratio, with limits from its two rates' (Donner and Zou's MOVER, in logs)."""
    rates = []
    for code in (1, 0):
        best = int(code == predicted)
        rate = _metric("rate", "Rate", partial(_rate, code, predicted, True), best=best, worst=1 - best)
        rates.append(_off_zero(*estimate(rate)))
    with np.errstate(divide="ignore", invalid="ignore"):
        (top, top_low, top_high), (bottom, bottom_low, bottom_high) = np.log(rates)
        low = top - bottom - np.hypot(top - top_low, bottom_high - bottom)
        high = top - bottom + np.hypot(top_high - top, bottom - bottom_low)
        # A rate of 0 leaves only the limits themselves to go by.
        limits = np.where(np.isnan([low, high]), [top_low - bottom_high, top_high - bottom_low], [low, high])
        return float(np.exp(top - bottom)), float(np.exp(limits[0])), float(np.exp(limits[1]))


def net_benefit(is_case: Array, risks: Array, weights: Array, thresholds: Array, prevalence: float) -> Array:
    """The net benefit of treating those whose risk reaches each threshold (Vickers and Elkin 2006), at `prevalence`."""
    treated = []
    for own in (is_case, ~is_case):
        order = np.argsort(risks[own])
        below = np.r_[0, np.cumsum(weights[own][order])] / weights[own].sum()
        treated.append(1 - below[np.searchsorted(risks[own][order], thresholds)])
    return np.asarray(prevalence * treated[0] - (1 - prevalence) * treated[1] * thresholds / (1 - thresholds))


def log_odds_ratio(design: Array, is_case: Array, weights: Array, units: Array) -> tuple[float, float]:
    """The first column's coefficient in Firth's logistic regression, and its standard error, allowing for the units."""
    X, weights = np.c_[design, np.ones(len(design))], weights / weights.mean()
    coefficients = np.zeros(X.shape[1])
    for _ in range(100):
        risks = expit(X @ coefficients)
        curvatures = weights * risks * (1 - risks)
        covariance = np.linalg.pinv(X.T * curvatures @ X, hermitian=True)
        leverages = curvatures * np.einsum("ij,ij->i", X @ covariance, X)
        gradients = X * (weights * (is_case - risks) + leverages * (0.5 - risks))[:, None]
        step = covariance @ gradients.sum(axis=0)
        coefficients += step / max(1, np.abs(step).max() / 3)
        if np.abs(step).max() < 1e-8:
            break
    influences = np.bincount(np.unique(units, return_inverse=True)[1], gradients @ covariance[0])
    return float(coefficients[0]), float(np.sqrt(max(covariance[0, 0], influences @ influences)))
