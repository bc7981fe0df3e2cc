"""A residual variance for each environment, by REML, drawn toward the others' where its records are few.

The variances stay equal unless letting them differ raises the log likelihood by 2, and also for a trait of two values.
Records can agree without being precise, as where nothing lodged. So an environment counts for more than the average
only as far as its records follow the individuals' values from other records.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaln

from ..base.arrays import Array

Residuals = tuple[Array, Array, Array]
"""Of each record: its residual, 1 less its leverage, and its individual's value as the other records predict it."""
MOST_ROUNDS, SETTLED = 20, 0.01
PRIOR_FREEDOM = (2, 1e4)
"""The range of the number of records that the prior is worth."""
LEAST_GAIN = 2.0
"""Variances differ if that raises the log likelihood by this much: a test at about 2%, as the null is at a boundary."""


def environment_weights(y: Array, environments: Array, weights: Array, fit: Callable[[Array], Residuals]) -> Array:
    """The weights over their environments' relative variances, with the same mean. `fit` solves at given weights.

    A round sets each variance to its squared residuals over their degrees of freedom (Fellner 1986; Schall 1991), whose
    fixed point is the REML estimate. The last call of `fit` is with the weights that are returned.
    """
    codes, current = np.unique(environments, return_inverse=True)[1], weights
    residuals, freedoms, others = fit(current)
    # The variance of a trait of two values follows from its mean, and says nothing of precision.
    if not codes.any() or len(np.unique(y)) <= 2:
        return current
    for _ in range(MOST_ROUNDS):
        squares = np.bincount(codes, weights * residuals**2)
        freedom = np.bincount(codes, freedoms.clip(0))
        if not (squares.sum() > 0 and freedom.sum() > 1):
            break
        pooled = squares.sum() / freedom.sum()
        variances = _moderated(squares / pooled, freedom)
        # Where nothing lodged, records agree without being precise. So an environment counts for more than the median
        # only as far as it shows the differences between individuals: a slope of b makes its errors 1 / b as large.
        slopes = _relative_slopes(y, others, codes, weights)
        variances = np.minimum(variances / slopes**2, np.maximum(variances, _median(variances)))
        following = weights / variances[codes]
        following *= weights.mean() / following.mean()
        if np.abs(np.log(following / current)).max() < SETTLED:
            break
        current = following
        residuals, freedoms, others = fit(current)
    return current


def _moderated(squares: Array, freedom: Array) -> Array:
    """Empirical Bayes variances under an inverse chi-squared prior (Smyth 2004). The pooled variance must be 1."""

    def misfit(logs: Array) -> float:
        prior_freedom, prior_variance = np.exp(logs)
        before, after = prior_freedom / 2, (prior_freedom + freedom) / 2
        scale = before * prior_variance
        return -float(
            np.sum(gammaln(after) - gammaln(before) + before * np.log(scale) - after * np.log(scale + squares / 2))
        )

    bounds = [np.log(PRIOR_FREEDOM), (-20, 5)]
    best = minimize(misfit, [np.log(10), 0], method="Nelder-Mead", bounds=bounds, options=_SEARCH)
    if squares.sum() / 2 - best.fun < LEAST_GAIN:
        return np.ones(len(squares))
    prior_freedom, prior_variance = np.exp(best.x)
    return np.asarray((squares + prior_freedom * prior_variance) / (freedom + prior_freedom))


_SEARCH = {"initial_simplex": [[2, 0], [4, 0], [2, -1]], "xatol": 1e-7, "fatol": 1e-7}


def _relative_slopes(y: Array, others: Array, codes: Array, weights: Array) -> Array:
    """The slope of each environment's records on their individuals' values, plus two standard errors, up to 1.

    It is relative to the median environment's: a narrow one that counts for more shrinks the values to its own scale,
    and then seems to show them in full. Where the values tell nothing, the slopes go by the spreads of the records.
    """
    totals = np.bincount(codes, weights)
    x, y = (values - (np.bincount(codes, weights * values) / totals)[codes] for values in (others, y))
    xx, xy, yy = (np.bincount(codes, weights * products) for products in (x * x, x * y, y * y))
    xx = np.maximum(xx, 1e-12 * yy.sum())
    errors = np.sqrt(yy / xx / np.maximum(np.bincount(codes) - 1, 1))
    usual = _median(np.maximum(xy / xx, 2 * errors))
    return np.asarray(np.clip((xy / xx + 2 * errors) / max(usual, 1), 1e-9, 1))


def _median(values: Array) -> float:
    """The median: of two middle values the higher, so that one narrow environment of two is not its own standard."""
    return float(np.quantile(values, 0.5, method="higher"))
