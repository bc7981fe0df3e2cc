"""Diseases and ordered scores, as thresholds on a normal liability of variance 1.

Values and effects are divided by the slope of the expected score on the liability (Dempster and Lerner 1950; Gianola
1979), for a score of up to ten whole values. A prevalence corrects for the ascertainment of cases (Lee et al. 2011).
This is a first-order conversion, not a threshold model: it underestimates a high heritability if cases are strongly
enriched.
"""

import numpy as np
from scipy.special import ndtr, ndtri

import genoframe as gf

MOST_LEVELS = 10


def _density(shares: gf.Array) -> gf.Array:
    """The standard normal density at the thresholds below which those shares lie."""
    return np.asarray(np.exp(-(ndtri(shares) ** 2) / 2) / np.sqrt(2 * np.pi))


def liability_slope(y: gf.Array, prevalence: float | None = None) -> float | None:
    """How much the expected score rises with the liability, or None if `y` is no score of a few whole numbers.

    Dempster and Lerner (1950), and Gianola (1979) for more than two levels. A `prevalence` corrects for the
    ascertainment of cases (Lee et al. 2011).
    """
    levels, counts = np.unique(y, return_counts=True)
    if not 1 < len(levels) <= min(MOST_LEVELS, len(y) / 4) or (levels != np.rint(levels)).any():
        return None
    below = counts.cumsum()[:-1] / len(y)
    if prevalence is None or len(levels) > 2:
        return float(_density(below) @ np.diff(levels))
    return float(
        _density(np.full(1, prevalence)) @ (np.diff(levels) * below * (1 - below)) / (prevalence * (1 - prevalence))
    )


def flattening(levels: gf.Array, counts: gf.Array, expected: gf.Array) -> float:
    """The mean slope where the fixed effects put the `expected` scores, over that at the mean."""
    below = counts.cumsum()[:-1] / counts.sum()
    chances = ndtr(np.linspace(-3, 3, 121)[:, None] - ndtri(below))
    slopes = np.interp(expected, levels[0] + chances @ np.diff(levels), _density(chances) @ np.diff(levels))
    return float(slopes.mean() / (_density(below) @ np.diff(levels)))
