"""Whether a metric differs between subgroups of the samples, by Welch's analysis of variance of its estimates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, stdtrit

from ..base.arrays import Array, blocks
from .metrics import Metric
from .prediction import HeldOut

MOST_BLOCKS = 50
N_DRAWS, MOST_DRAWN_FROM = 100, 1000


class Estimate(NamedTuple):
    """A metric in one subgroup, with its variance and that variance's degrees of freedom."""

    value: float
    variance: float
    freedom: float

    @property
    def limits(self) -> tuple[float, float]:
        margin = float(stdtrit(self.freedom, 0.975) * self.variance**0.5)
        return self.value - margin, self.value + margin


def _under(metric: Metric, held_out: HeldOut, weightings: Array, columns: Array) -> Array:
    """The metric under each row of `weightings`, of which `columns` gives each prediction's column."""
    parts = blocks(len(weightings), len(columns))
    return np.concatenate([metric.under(held_out, weightings[some][:, columns]) for some in parts])


def _variance_if_alike(metric: Metric, held_out: HeldOut, strata: Array, sizes: Array) -> float:
    """The metric's variance among subgroups drawn from all the samples, with `sizes` samples of each stratum."""
    rng, tested = np.random.default_rng(0), np.unique(held_out.rows)
    pools, counts = [], []
    for code in np.flatnonzero(sizes):
        pool = tested[strata[tested] == code]
        pools.append(pool[:: 1 + len(pool) // MOST_DRAWN_FROM])
        counts.append(rng.multinomial(sizes[code], np.full(len(pools[-1]), 1 / len(pools[-1])), N_DRAWS))
    places = np.full(len(strata), -1)
    places[np.concatenate(pools)] = np.arange(sum(map(len, pools)))
    drawn = held_out.take(places[held_out.rows] >= 0)
    values = _under(metric, drawn, np.hstack(counts), places[drawn.rows])
    return float(np.nanvar(values)) if not np.isnan(values).all() else 0.0


def estimate_in(metric: Metric, held_out: HeldOut, members: Array, units: Array, strata: Array) -> Estimate | None:
    """The metric among the samples in the mask `members`. None if it is undefined, or rests on a single unit.

    The variance is that of a jackknife over units. A small subgroup often shows too little of it, as when its five
    cases are all found, so it is never less than that of such a subgroup if all were alike.
    """
    own = held_out.take(members[held_out.rows])
    distinct, codes = np.unique(units[own.rows], return_inverse=True)
    if (n_blocks := min(len(distinct), MOST_BLOCKS)) < 2:
        return None
    block = (np.random.default_rng(0).permutation(len(distinct)) % n_blocks)[codes]
    # The first weighting deletes nothing.
    weightings = ~np.eye(n_blocks + 1, n_blocks, -1, bool)
    value, *deleted = _under(metric, own, weightings, block)
    if np.isnan([value, *deleted]).any():
        return None
    squares = (np.array(deleted) - np.mean(deleted)) ** 2
    jackknife = squares.sum() * (n_blocks - 1) / n_blocks
    sizes = np.bincount(np.unique(np.c_[units[own.rows], strata[own.rows]], axis=0)[:, 1])
    variance = max(jackknife, _variance_if_alike(metric, held_out, strata, sizes), 1e-300)
    # Satterthwaite's degrees of freedom, which are few where a few units hold most of the variance.
    freedom = 3 * squares.sum() ** 2 / (squares**2).sum() if jackknife > 1e-30 else n_blocks
    return Estimate(float(value), float(variance), float(min(freedom, n_blocks - 1)))


def p_of_difference(estimates: Sequence[Estimate]) -> float:
    """Welch's (1951) test that two or more estimates have one expectation."""
    values, variances, freedom = np.array(estimates).T
    count = len(values)
    precisions = variances.min() / variances
    shares = precisions / np.sum(precisions)
    if np.ptp(values) < 1e-12:
        return 1.0
    spread = np.sum((values - shares @ values) ** 2 / variances) / (count - 1)
    correction = np.sum((1 - shares) ** 2 / freedom) / (count**2 - 1)
    return float(fdtrc(count - 1, 1 / (3 * correction), spread / (1 + 2 * (count - 2) * correction)))


def holm(p_values: Sequence[float]) -> Array:
    """Holm's adjustment, so that the chance of any false alarm among the tests is that of one."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.asarray(np.minimum(adjusted, 1))
