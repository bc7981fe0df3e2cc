"""How a laboratory's values differ from the training samples', feature by feature."""

from typing import NamedTuple

import numpy as np

import genoframe as gf

from .reference import Reference, by_class, following, moderated, some_rows

# In standard errors of the test. A laboratory's shift is usually tens of them.
CLEAR_SHIFT = 4.0
# Unshifted cohorts differ by their samples alone, and even those of one class by less than this in spread.
CLEAR_SCALE = 1.5
RELIABILITY_SD = 0.7
FEWEST_VALUES = 5


class LaboratoryEffect(NamedTuple):
    """A laboratory's effect. Each array has an entry for each of the reference's columns.

    Attributes
    ----------
    is_clear
        Whether the cohort clearly differs from the training samples.
    centres, gains
        What to subtract from each feature, and what to multiply it by then. A gain of 0 drops the feature.
    departures
        The laboratory's means minus the training means, on the training scale and net of any trend over all features.
    doubts
        How large a departure the laboratory alone might cause.
    is_centred
        Whether the file's features were centred on this cohort, which hides its true means.
    """

    is_clear: bool
    centres: gf.Array
    gains: gf.Array
    departures: gf.Array
    doubts: gf.Array
    is_centred: bool


def find_shift(reference: Reference, raw: gf.Array, prepared: gf.Array, is_unbridged: bool) -> LaboratoryEffect:
    """From the cohort's values of the reference's columns, before and after preparation."""
    missing = np.isnan(raw)
    live = gf.varies(raw) & ((~missing).sum(axis=0) >= FEWEST_VALUES)
    values = np.where(missing, np.nan, prepared)
    means, counts = gf.column_means(values), np.maximum((~missing).sum(axis=0), 2)
    deviations = gf.centred(values, means)
    variances = (deviations**2).sum(axis=0) / (counts - 1)
    gains = np.zeros(len(live))
    gains[live] = np.sqrt(moderated(reference.variances[live]) / moderated(variances[live]))

    centres = gf.column_means(raw[:, live])
    errors = gf.centred(raw[:, live], centres).std(axis=0) / np.sqrt(len(raw))
    is_centred = bool(live.sum() >= 3 and np.median(np.abs(centres) / errors) < 0.05)
    shares = reference.shares[live]
    is_scaled = np.abs(np.log(gains[live])) @ shares > np.log(CLEAR_SCALE) * shares.sum() * (1 + 5 / len(raw))
    if not (is_unbridged or is_centred or is_scaled or _has_moved(reference, means, deviations, counts, live)):
        # A feature that is constant at its usual value, as a marker of an absent class may be, is not dead.
        live |= ~missing.all(axis=0) & ((means - reference.means) ** 2 < 4 * reference.variances)
        return LaboratoryEffect(
            False, reference.means, live.astype(float), np.zeros(len(live)), np.zeros(len(live)), False
        )

    departures, degree = np.zeros(len(live)), 3 if live.sum() >= 200 else 1
    trend = reference.means[live]
    if live.sum() >= 10 and np.ptp(trend) > 0:
        powers = np.vander((trend - trend.mean()) / trend.std(), degree + 1)
        trend = powers @ np.linalg.lstsq(powers, means[live])[0]
    departures[live] = (means[live] - trend) * gains[live]
    doubts, used = np.sqrt((departures**2 + np.mean(departures[live] ** 2)) / 2) * live, live & (reference.shares > 0)
    factors = np.ones(len(live))
    # Each class's features are judged among themselves, or those of a class that is rare here would all seem dead.
    found = following(deviations, reference.shares, reference.effects, used)
    for some in by_class(reference.effects, used):
        factors[some] = _reliability(found[some], reference.following[some], reference.shares[some], len(raw))
    return LaboratoryEffect(True, means, gains * factors, departures * factors, doubts * factors, is_centred)


def _reliability(found: gf.Array, trained: gf.Array, shares: gf.Array, n_samples: int) -> gf.Array:
    """A factor for each feature of the signature, by its correlation with the others here. A dead probe gets little.

    Each is expected to follow them in proportion to how it did in training. One that did not keeps its weight, and so
    do all where none does, as in a cohort of one class.
    """
    sizes = np.maximum(trained, 0)
    expected = sizes * max(found @ sizes / max(sizes @ sizes, 1e-300), 0)
    evidence = n_samples * RELIABILITY_SD**2 * expected
    factors = ((1 + evidence * found) / (1 + evidence * expected)).clip(0.01, 3)
    return np.asarray(factors * shares.sum() / (shares @ factors))


def _has_moved(reference: Reference, means: gf.Array, deviations: gf.Array, counts: gf.Array, live: gf.Array) -> bool:
    """Whether the means differ by more than sampling and other outcomes can explain (Bai and Saranadasa 1996)."""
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
