"""How each kind of measurement is brought to a log scale.

Counts become log2(x + one read), and intensities log2(max(x, 0) + c). The pseudo-count c is the background noise: the
median size of the negative values if over 1% are negative, and otherwise the lowest decile of the positive ones.
"""

from typing import Any

import numpy as np

import genoframe as gf

from ..shared.scales import LINEAR
from .base import mean_imputed
from .values import floored_log

# Nearer to 0 or 1, the logit would blow up background noise.
LEAST_BETA = 0.01
# The Ct value of a reaction that detected nothing.
LAST_CYCLE = 40


def m_values(betas: gf.Array, top: float) -> gf.Array:
    """The log2 odds of methylation, from beta values that run from 0 to `top`."""
    shares = np.clip(betas / top, LEAST_BETA, 1 - LEAST_BETA)
    return np.asarray(np.log2(shares / (1 - shares)))


def log_abundances(cycles: gf.Array) -> gf.Array:
    """Ct values reversed, so that higher means more."""
    return np.asarray(np.maximum(LAST_CYCLE - np.asarray(cycles), 0))


def noise_floor(X: gf.Array) -> float:
    """The level below which ratios of intensities are noise."""
    values = gf.sample_values(X)
    negative = values[values < 0]
    if len(negative) > 0.01 * len(values):
        return float(-np.median(negative))
    return float(np.quantile(values[values > 0], 0.1))


def _logs(X: gf.Array, named: str | None) -> gf.Array:
    """One cohort on a log scale, by its own kind of values."""
    scale = gf.detect_scale(X, named)
    if scale not in LINEAR:
        return X
    offset = 1.0 if scale == "counts" else noise_floor(X)
    return floored_log(X, offset)


def _spread(logs: gf.Array) -> Any:
    """A typical sample's standard deviation. If that is 0, it is that of all the values, or else 1."""
    return np.median(logs.std(axis=1)) or logs.std() or 1


def on_one_scale(X: gf.Array, cohort: gf.Array, named: str | None) -> gf.Array:
    """Each cohort's logs, with no missing values, at the level and the spread of the median cohort."""
    parts = [mean_imputed(_logs(X[cohort == code], named)) for code in np.unique(cohort)]
    levels, spreads = np.array([(part.mean(), _spread(part)) for part in parts]).T
    pooled = np.empty_like(X)
    for code, part, level, spread in zip(np.unique(cohort), parts, levels, spreads, strict=True):
        pooled[cohort == code] = (part - level) * (np.median(spreads) / spread) + np.median(levels)
    return pooled
