"""Values that are missing because they lay below the limit of detection, as in mass spectrometry.

They are so taken if faint features are missing more often, or if absence predicts the outcome (p < 0.001 over all
features), but never among log ratios. Such a value becomes half the feature's smallest.
"""

import numpy as np
from scipy.special import ndtri

import genoframe as gf

from .base import outcome_columns

CLEAR = 3.0
"""How many standard errors from 0 a correlation must lie to count."""


def _goes_with_level(missing: gf.Array, means: gf.Array) -> bool:
    """Whether features of low intensity are missing more often than those of high intensity."""
    shares = missing.mean(axis=0)
    if len(means) < 10 or np.ptp(shares) == 0 or np.ptp(means) == 0:
        return False
    level_ranks = np.argsort(np.argsort(means))
    correlation = np.corrcoef(shares, level_ranks)[0, 1]
    return bool(correlation < -max(0.2, CLEAR / np.sqrt(len(means))))


def _goes_with_outcome(missing: gf.Array, y: gf.Array) -> bool:
    """Whether some feature's missingness is associated with the outcome, after a strict Bonferroni correction."""
    # A feature is tested only if it is missing in five samples or more, and known in as many.
    is_testable = np.minimum(missing.sum(axis=0), (~missing).sum(axis=0)) >= 5
    missing = missing[:, is_testable]
    design = outcome_columns(y)
    if not missing.size or not design.size:
        return False
    norms = np.outer(missing.std(axis=0), np.maximum(np.linalg.norm(design, axis=0), 1e-300))
    scores = (missing - missing.mean(axis=0)).T @ design / norms
    return bool(np.abs(scores).max() > -ndtri(0.001 / scores.size))


def low_values(
    logs: gf.Array, y: gf.Array | None, missing_values: str | None, has_detection_limit: bool, cohort: gf.Array | None
) -> tuple[gf.Array | None, bool]:
    """The value to impute for each feature, or None if values are missing at random; and whether `y` decided that.

    The value is half the feature's lowest, on the log2 scale. Unless `missing_values` is "low", it is NaN for a feature
    that was never missing. If the assay `has_detection_limit`, missing values are taken as low without evidence.
    """
    missing = np.isnan(logs)
    seen = ~missing.all(axis=0)
    if cohort is not None:
        for code in np.unique(cohort):
            # What a whole cohort lacks was not measured there.
            rows = np.asarray(cohort) == code
            missing[rows] &= ~missing[rows].all(axis=0)
    if missing_values == "random" or not (missing_values or missing.any()):
        return None, False
    read_outcome = False
    is_low = has_detection_limit or missing_values == "low"
    if not is_low:
        is_low = _goes_with_level(missing[:, seen], gf.column_means(logs)[seen])
    if not is_low and y is not None:
        is_low = read_outcome = _goes_with_outcome(missing, np.asarray(y))
    if not is_low:
        return None, read_outcome
    lows = np.where(missing.any(axis=0) | bool(missing_values), np.fmin.reduce(logs, axis=0) - 1, np.nan)
    # Rounding keeps any one sample's value out of the stored model. From the mean, it does not depend on the unit.
    origins = gf.column_means(logs) if has_detection_limit else 0
    return origins + (lows - origins).round(1), read_outcome
