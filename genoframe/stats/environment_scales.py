"""Environments whose records are on another scale than the rest, as when one site reports kg/ha and the others t/ha."""

import numpy as np

from ..base.arrays import Array

LEAST_FACTOR = 2.0
"""Smaller differences are left to the residual variances. Pounds and inches are beyond it."""


def environment_scales(y: Array, codes: Array) -> Array:
    """Each environment's scale, as a multiple of the median environment's. It is 1 for most. `y` may hold NaN.

    Noise widens an environment's records and leaves their mean, and a good season does the reverse. Only another unit,
    or a trait that varies in proportion to its size, multiplies both. So an environment has its own scale if the two
    factors are nearer to each other than half way to 1, and that scale is the milder of them.
    """
    scales, known = np.ones(codes.max() + 1), ~np.isnan(y)
    y, codes = y[known], codes[known]
    # Deviations and the codes of two classes have no size.
    if len(np.unique(y)) <= 2 or np.quantile(y, 0.01) < 0:
        return scales
    counts = np.bincount(codes, minlength=len(scales))
    means = np.bincount(codes, y, len(scales)) / counts.clip(1)
    spreads = np.sqrt(np.bincount(codes, (y - means[codes]) ** 2, len(scales)) / (counts - 1).clip(1))
    used = np.flatnonzero((means > 0) & (spreads > 1e-9 * means))
    if not len(used):
        return scales
    logs = np.log([means[used], spreads[used]])
    logs -= np.quantile(logs, 0.5, axis=1, weights=counts[used], method="inverted_cdf")[:, None]
    milder = np.median([*logs, np.zeros(len(used))], axis=0)
    is_own = (np.abs(milder) > np.log(LEAST_FACTOR)) & (np.abs(logs[0] - logs[1]) < np.abs(milder) / 2)
    scales[used[is_own]] = np.exp(milder[is_own])
    return scales


def on_one_scale(y: Array, environments: Array) -> Array:
    """The records, with their deviations from their environment's mean divided by its scale."""
    codes, known = np.unique(environments, return_inverse=True)[1], ~np.isnan(y)
    scales = environment_scales(y, codes)[codes]
    means = (np.bincount(codes, np.nan_to_num(y)) / np.bincount(codes, known).clip(1))[codes]
    return np.where(scales == 1, y, means + (y - means) / scales)
