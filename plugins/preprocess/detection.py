"""Values that are missing because they lay below the limit of detection, as in mass spectrometry."""

import numpy as np
from scipy.special import ndtri

import genoframe as gf

from .base import outcome_columns

CLEAR = 3.0
"""In standard errors."""


def _goes_with_level(gaps: gf.Array, means: gf.Array) -> bool:
    """Whether faint features are missing more often than bright ones."""
    shares = gaps.mean(axis=0)
    if len(means) < 10 or np.ptp(shares) == 0 or np.ptp(means) == 0:
        return False
    correlation = np.corrcoef(shares, np.argsort(np.argsort(means)))[0, 1]
    return bool(correlation < -max(0.2, CLEAR / np.sqrt(len(means))))


def _goes_with_outcome(gaps: gf.Array, y: gf.Array) -> bool:
    """Whether some feature's absence tells the outcome, far beyond what so many features would by chance."""
    gaps, design = gaps[:, np.minimum(gaps.sum(axis=0), (~gaps).sum(axis=0)) >= 5], outcome_columns(y)
    if not gaps.size or not design.size:
        return False
    scores = (
        (gaps - gaps.mean(axis=0)).T
        @ design
        / np.outer(gaps.std(axis=0), np.maximum(np.linalg.norm(design, axis=0), 1e-300))
    )
    return bool(np.abs(scores).max() > -ndtri(0.001 / scores.size))


def low_values(logs: gf.Array, y: gf.Array | None, missing_values: str | None) -> tuple[gf.Array | None, bool]:
    """What each feature's missing values stand for, if they are low ones; and whether the outcome was read to tell.

    That is half its least value, or NaN for a feature that has never been missing.
    """
    gaps = np.isnan(logs)
    if missing_values == "random" or not (missing_values or gaps.any()):
        return None, False
    seen, read_outcome = ~gaps.all(axis=0), False
    is_low = missing_values == "low" or _goes_with_level(gaps[:, seen], gf.column_means(logs)[seen])
    if not is_low and y is not None:
        is_low = read_outcome = _goes_with_outcome(gaps, np.asarray(y))
    lows = np.where(gaps.any(axis=0) | bool(missing_values), np.fmin.reduce(logs, axis=0) - 1, np.nan)
    # Rounded, it is no sample's own value.
    return (lows.round(1) if is_low else None), read_outcome
