"""Tells from its values what scale an expression matrix is on."""

import numpy as np

from ..base.arrays import Array, is_genotypes

SAMPLE_SIZE = 500_000
# No logarithm of a measurement reaches this: it would stand for 10^12.
LARGEST_LOG = 40.0
LINEAR = ("counts", "linear intensities")


def sample_values(X: Array) -> Array:
    """The known values of evenly spaced features: enough for any quantile that matters."""
    values = X[:, :: max(1, X.size // SAMPLE_SIZE)].ravel()
    finite: Array = values[np.isfinite(values)]
    return finite


def _are_dosages(values: Array) -> bool:
    """Imputed allele counts from 0 to 2, or markers from -1 to 1: mostly near whole numbers, and at both ends."""
    lowest = 0 if values.min() >= 0 else -1
    if values.min() < lowest or values.max() > lowest + 2:
        return False
    at_ends = min(np.mean(values < lowest + 0.2), np.mean(values > lowest + 1.8))
    return bool(at_ends > 0.01 and np.mean(np.abs(values - np.round(values)) < 0.2) > 0.6)


def detect_scale(X: Array) -> str:
    """One of "genotypes", "dosages", "counts", "linear intensities", "log values", "log ratios" and "other values"."""
    if is_genotypes(X):
        return "genotypes"
    values = sample_values(X)
    if not len(values):
        return "other values"
    if _are_dosages(values):
        return "dosages"
    # Sorting is several times as fast as the partitions that np.quantile would make.
    lowest, low, middle, top = np.quantile(np.sort(values), [0, 0.01, 0.5, 0.999])
    if top <= LARGEST_LOG:
        return "log ratios" if np.mean(values < 0) > 0.25 else "log values"
    # Raw measurements have a long upper tail. Large values without one gain nothing from a logarithm.
    if top - middle <= 2 * (middle - low):
        return "other values"
    return "counts" if lowest >= 0 and low <= 10 and np.array_equal(values, np.round(values)) else "linear intensities"
