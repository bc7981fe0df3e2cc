"""How a laboratory's values differ from the training samples', feature by feature."""

from typing import NamedTuple

import numpy as np

import genoframe as gf

from .reference import FEWEST_VALUES, Reference, following, moderated, some_rows

# In standard errors of the test. A laboratory's shift is usually tens of them.
CLEAR_SHIFT = 4.0
# Unshifted cohorts differ by their samples alone, and even those of one class by less than this in spread.
CLEAR_SCALE = 1.5
# Fewer features, as in a panel, give no broad score to judge each by. They keep their weights relative to each other.
FEWEST_TO_REWEIGH = 50


class LaboratoryEffect(NamedTuple):
    """A laboratory's effect. Each array has an entry for each of the reference's columns.

    Attributes
    ----------
    is_clear
        Whether the cohort clearly differs from the training samples.
    levels
        What to add to an imputed value, which is on the training scale, to put it on the laboratory's.
    centres, gains
        What to subtract from each feature, and what to multiply it by then. A gain of 0 drops the feature.
    departures, distance
        As in `gf.Shift`.
    """

    is_clear: bool
    levels: gf.Array
    centres: gf.Array
    gains: gf.Array
    departures: gf.Array
    distance: float


def find_shift(reference: Reference, raw: gf.Array, prepared: gf.Array, is_unbridged: bool) -> LaboratoryEffect:
    """Estimate a laboratory's effect from its values of the reference's columns, before and after preparation."""
    missing = np.isnan(raw)
    counts, measured_means = (~missing).sum(axis=0), gf.column_means(np.where(missing, np.nan, prepared))
    # An imputed value lies as far below the measured ones as it did in training, so "not detected" stays low.
    levels = (measured_means - reference.means - reference.lifts) * (counts > 0)
    values = prepared + missing * levels
    means = values.mean(axis=0)
    deviations = values - means
    # Imputed means would hide part of a feature's spread, but values below detection add to it.
    gaps = ((values - measured_means) * missing).sum(axis=0) / np.maximum(missing.sum(axis=0), 1)
    is_censored = gaps**2 > reference.variances
    live = gf.varies(raw) & (counts >= FEWEST_VALUES) | is_censored & (counts > 0)
    counts = np.where(is_censored, len(raw), np.maximum(counts, 2))
    variances = (deviations**2).sum(axis=0) / (counts - 1)
    gains, nothing = np.zeros((2, len(live)))
    gains[live] = np.sqrt(moderated(reference.variances[live]) / moderated(variances[live]))

    is_centred = _is_centred(raw[:, live & ~is_censored])
    shares = reference.shares[live]
    is_scaled = np.abs(np.log(gains[live])) @ shares > np.log(CLEAR_SCALE) * shares.sum() * (1 + 5 / len(raw))
    if not (is_unbridged or is_centred or is_scaled or _has_moved(reference, means, deviations, counts, live)):
        # A feature that is constant at its usual value, as a marker of an absent class may be, is not dead.
        live |= ~missing.all(axis=0) & ((means - reference.means) ** 2 < 4 * reference.variances)
        return LaboratoryEffect(False, nothing, reference.means, live.astype(float), nothing, 0.0)

    departures = means - reference.means
    squares = (departures * gains)[live] ** 2 / moderated(reference.variances[live])
    distance = np.inf if is_centred else float(np.sqrt(squares @ shares / max(shares.sum(), 1e-300)))
    if len(live) < FEWEST_TO_REWEIGH:
        gains[live] = np.median(gains[live])
    else:
        gains *= _reliability(reference, deviations * live, live & (reference.shares > 0))
    return LaboratoryEffect(True, levels, means, gains, departures * gains, distance)


def _is_centred(raw: gf.Array) -> bool:
    """Whether the means lie far nearer 0 than sampling would leave them."""
    means = gf.column_means(raw)
    errors = gf.centred(raw, means).std(axis=0) / np.sqrt(len(raw))
    return bool(len(means) >= 3 and np.median(np.abs(means) / errors) < 0.05)


def _reliability(reference: Reference, deviations: gf.Array, used: gf.Array) -> gf.Array:
    """A factor for each `used` feature: the posterior mean of how much of its effect it has here, from a prior N(1, 1).

    Each is expected to follow the broad score in proportion to how it did in training, so a dead probe gets little. One
    that did not follow it keeps its weight, and so do all where none does, as in a cohort of one class.
    """
    factors, found = np.ones(len(used)), following(deviations, reference.effects, used)
    marked = np.abs(reference.effects).argmax(axis=1)
    # Each class's markers are judged among themselves, or those of a class that is rare here would all seem dead.
    for code in np.unique(marked[used]):
        some = used & (marked == code)
        trained, shares = np.maximum(reference.following[some], 0), reference.shares[some]
        expected = trained * max(found[some] @ trained / max(trained @ trained, 1e-300), 0)
        evidence = len(deviations) * expected
        # A factor of 0 would mark the feature as lost.
        own = np.maximum((1 + evidence * found[some]) / (1 + evidence * expected), 0.01)
        factors[some] = own * shares.sum() / (shares @ own)
    return factors


def _has_moved(reference: Reference, means: gf.Array, deviations: gf.Array, counts: gf.Array, live: gf.Array) -> bool:
    """Whether the means differ by more than sampling and other outcomes can explain (Bai and Saranadasa 1996)."""
    errors = np.sqrt(1 / counts + 1 / reference.n_samples)[live]
    directions = (reference.effects * np.sqrt(reference.variances)[:, None])[live]
    some = deviations[some_rows(len(deviations))][:, live]
    for weights in np.sqrt(reference.weightings[live].T):
        moves = (means - reference.means)[live] * weights
        spread = some * weights
        along = directions * weights[:, None]
        if np.count_nonzero(weights) > along.shape[1]:
            # Another mix of outcomes would move the means along the effects, so those directions are projected out.
            solver = np.linalg.pinv(along, 1e-4)
            moves, spread = moves - along @ (solver @ moves), spread - (spread @ solver.T) @ along.T
        products = spread @ spread.T / (len(spread) - 1)
        expected = np.trace(products)
        deviation = np.sqrt(2 * max((products**2).sum() - expected**2 / len(spread), 0))
        if ((moves / errors) ** 2).sum() > 1.25 * expected + CLEAR_SHIFT * deviation + 1e-12:
            return True
    return False
