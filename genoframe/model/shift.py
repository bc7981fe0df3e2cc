"""How a laboratory's values differ from the training samples', feature by feature."""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, centred, column_means, varies
from ..study.reference import Reference, moderated, some_rows

# In standard errors of the test. A laboratory's shift is usually tens of them.
CLEAR_SHIFT = 4.0
# Unshifted cohorts differ by their samples alone, and even those of one class by less than this in spread.
CLEAR_SCALE = 1.5


class Shift(NamedTuple):
    """Each array has an entry for each of the reference's columns."""

    is_clear: bool
    centres: Array
    gains: Array
    departures: Array
    """Of the laboratory's means from the training means, on the training scale, less any trend that all features share."""
    is_centred: bool
    """Whether the file's features were centred on this cohort, which hides where it lies."""


def measured(raw: Array) -> Array:
    """A mask of the features that vary, and that most samples have."""
    return np.asarray(varies(raw) & (np.isnan(raw).mean(axis=0) <= 0.5))


def find_shift(reference: Reference, raw: Array, prepared: Array, is_unbridged: bool) -> Shift:
    """From the cohort's values of the reference's columns, before and after preparation."""
    live, gaps = measured(raw), np.isnan(raw)
    values = np.where(gaps, np.nan, prepared)
    means, counts = column_means(values), np.maximum((~gaps).sum(axis=0), 2)
    deviations = centred(values, means)
    variances = (deviations**2).sum(axis=0) / (counts - 1)
    gains = np.zeros(len(live))
    gains[live] = np.sqrt(moderated(reference.variances[live]) / moderated(variances[live]))

    centres = column_means(raw[:, live])
    errors = centred(raw[:, live], centres).std(axis=0) / np.sqrt(len(raw))
    is_centred = bool(live.sum() >= 3 and np.median(np.abs(centres) / errors) < 0.05)
    is_scaled = np.abs(np.log(gains[live])) @ reference.shares[live] > np.log(CLEAR_SCALE) * reference.shares[
        live
    ].sum() * (1 + 5 / len(raw))
    if not (is_unbridged or is_centred or is_scaled or _has_moved(reference, means, deviations, counts, live)):
        # A feature that is constant at its usual value, as a marker of an absent class may be, is not dead.
        live |= (gaps.mean(axis=0) <= 0.5) & ((means - reference.means) ** 2 < 4 * reference.variances)
        return Shift(False, reference.means, live.astype(float), np.zeros(len(live)), False)

    departures, degree = np.zeros(len(live)), 3 if live.sum() >= 200 else 1
    trend = reference.means[live]
    if live.sum() >= 10 and np.ptp(trend) > 0:
        powers = np.vander((trend - trend.mean()) / trend.std(), degree + 1)
        trend = powers @ np.linalg.lstsq(powers, means[live])[0]
    departures[live] = (means[live] - trend) * gains[live]
    return Shift(True, means, gains, departures, is_centred)


def _has_moved(reference: Reference, means: Array, deviations: Array, counts: Array, live: Array) -> bool:
    """Whether the means differ by more than sampling and another mix of outcomes explain, after Bai and Saranadasa (1996)."""
    errors = np.sqrt(1 / counts + 1 / reference.n_samples)[live]
    directions = (reference.effects * np.sqrt(reference.variances)[:, None])[live]
    some = deviations[some_rows(len(deviations))][:, live]
    for weights in np.sqrt(reference.weightings[live].T):
        moves, spread, along = (means - reference.means)[live] * weights, some * weights, directions * weights[:, None]
        if np.count_nonzero(weights) > along.shape[1]:
            solver = np.linalg.pinv(along, 1e-4)
            moves, spread = moves - along @ (solver @ moves), spread - (spread @ solver.T) @ along.T
        products = spread @ spread.T / (len(spread) - 1)
        expected = np.trace(products)
        deviation = np.sqrt(2 * max((products**2).sum() - expected**2 / len(spread), 0))
        if ((moves / errors) ** 2).sum() > 1.25 * expected + CLEAR_SHIFT * deviation + 1e-12:
            return True
    return False
