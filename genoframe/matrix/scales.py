"""Tells from its values what scale an expression matrix is on.

- Genotypes or dosages run from 0 to the ploidy, or from -1 to 1, mostly near whole numbers.
- Beta values run from 0 to 1, or to 100, with many near each end.
- Log values are 40 or less, but for a thousandth. They are log ratios if over a quarter are negative.
- Counts are whole, with a long upper tail, none negative and some small.
- Linear intensities are any others with a long upper tail. Ct values are never detected.
"""

from typing import Any

import numpy as np

from ..base.arrays import Array, is_genotypes
from ..base.errors import check_choice

SAMPLE_SIZE = 500_000
"""About how many values are looked at to tell the scale."""
# No logarithm of a measurement reaches this: it would stand for 10^12.
LARGEST_LOG = 40.0
PLOIDIES = (1, 2, 4, 6, 8)
SCALES = {
    "counts": "counts",
    "linear": "linear intensities",
    "log": "log values",
    "beta": "beta values",
    "ct": "Ct values",
}
"""What a user may call a scale, and what `detect_scale` calls it."""
LINEAR = ("counts", "linear intensities")
"""The scales whose values have not been log-transformed."""


def sample_values(X: Any) -> Array:
    """Take enough values from a large matrix to estimate their quantiles.

    Parameters
    ----------
    X : ndarray or Matrix of shape (n_samples, n_features)
        Floats.

    Returns
    -------
    ndarray of shape (n_values,)
        The finite values of evenly spaced columns: about 500,000 to a million, or all of them if there are fewer.
    """
    values = X[:, :: max(1, X.size // SAMPLE_SIZE)].ravel()
    is_finite = np.isfinite(values)
    return np.asarray(values if is_finite.all() else values[is_finite])


def dosage_range(values: Array) -> tuple[int, int] | None:
    """The bounds of known values that are allele counts: mostly near whole numbers, and found at both ends.

    They run from 0 to the ploidy, or from -1 to 1. Read counts have no such upper bound, but a tail.
    """
    lowest, highest = values.min(), values.max()
    ploidy = next((ploidy for ploidy in PLOIDIES if highest <= ploidy), PLOIDIES[-1])
    low, high = (-1, 1) if lowest < 0 else (0, ploidy)
    if lowest < low or highest > high or (high > 2 and len(values) < 100):
        return None
    at_ends = min(np.mean(values < low + 0.2), np.mean(values > high - 0.2))
    # Between 0 and 1 only exact values count, or methylation would pass for dosages.
    tolerance, least_near = (1e-6, 0.9) if (low, high) == (0, 1) else (0.2, 0.6)
    near = np.mean(np.abs(values - np.round(values)) < tolerance)
    least_at_ends = 0.01 if high <= 4 else 0.004
    return (low, high) if at_ends > least_at_ends and near > least_near else None


def are_markers(X: Any) -> bool:
    """Tell whether a matrix holds genetic markers. This is quicker than `detect_scale`.

    Parameters
    ----------
    X : ndarray or Matrix of shape (n_samples, n_features)
        int8 genotypes or floats.

    Returns
    -------
    bool
        True for genotype calls, and for floats that look like allele dosages.
    """
    if is_genotypes(X):
        return True
    # The first sample of expression data usually has a value above any ploidy.
    if len(X) and (X[0][:: max(1, X.size // SAMPLE_SIZE)] > PLOIDIES[-1]).any():
        return False
    values = sample_values(X)
    return bool(len(values) and dosage_range(values))


def _are_betas(values: Array) -> bool:
    """Whether values have a mode near each end of 0 to 1, or 0 to 100, as methylation does. Expression has one."""
    if len(values) < 100 or values.min() < 0:
        return False
    highest = values.max()
    if not (0.8 < highest <= 1 or 80 < highest <= 100):
        return False
    fractions = values / (1 if highest <= 1 else 100)
    low, middle, high = np.histogram(fractions, [0, 0.3, 0.7, 1])[0] / len(values)
    rarer_end = min(low, high)
    # Each share is divided by the width of its bin.
    has_no_central_mode = middle / 0.4 < 1.25 * rarer_end / 0.3 and middle < 0.3
    return bool(rarer_end > 0.08 and has_no_central_mode)


def _log_scale(values: Array) -> str:
    """The name for logarithms: they are ratios if over a quarter are negative."""
    return "log ratios" if np.mean(values < 0) > 0.25 else "log values"


def _are_whole(values: Array) -> bool:
    return np.array_equal(values, np.round(values))


def detect_scale(X: Any, named: str | None = None) -> str:
    """Tell what scale a matrix is on, from the distribution of its values.

    Parameters
    ----------
    X : ndarray or Matrix of shape (n_samples, n_features)
        int8 genotypes or floats.
    named : {"counts", "linear", "log", "beta", "ct"}, optional
        The scale that the user has stated, which replaces detection. The values then only tell log ratios (over a
        quarter negative) from log values.

    Returns
    -------
    str
        One of "genotypes", "dosages", "counts", "linear intensities", "log values", "log ratios", "beta values", "Ct
        values" and "other values". Ct values are never detected, and must be named.

    Raises
    ------
    GenoframeError
        If `named` is not a known scale.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> X = simulate_expression().X
    >>> gf.detect_scale(X), gf.detect_scale(2**X)
    ('log values', 'linear intensities')
    """
    if named is not None:
        check_choice("scale", named, SCALES)
        return _log_scale(sample_values(X)) if named == "log" else SCALES[named]
    if is_genotypes(X):
        return "genotypes"
    values = sample_values(X)
    if not len(values):
        return "other values"
    if dosage_range(values):
        return "dosages"
    if _are_betas(values):
        return "beta values"
    # Sorting is several times as fast as the partitions that np.quantile would make.
    places = np.array([0, 0.01, 0.5, 0.999]) * (len(values) - 1)
    below, above = np.sort(values)[np.array([np.floor(places), np.ceil(places)], int)]
    lowest, low, middle, top = below + (above - below) * (places % 1)
    if top <= LARGEST_LOG:
        # Shallow counts, as of single cells, are as small as logarithms, but keep their tail.
        if lowest == 0 and top > 0 and _are_whole(values) and 6 * np.quantile(values[values > 0], 0.5) <= top:
            return "counts"
        return _log_scale(values)
    # Raw measurements have a long upper tail. Large values without one gain nothing from a logarithm.
    if top - middle <= 2 * (middle - low):
        return "other values"
    if lowest >= 0 and low <= 10 and _are_whole(values):
        return "counts"
    return "linear intensities"
