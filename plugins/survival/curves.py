"""Kaplan-Meier curves, the baseline hazard, the log-rank test and the test of proportional hazards."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import ndtr

import genoframe as gf

from ..shared.survival.likelihood import Likelihood, fit_cox


def _by_time(y: gf.Array, weights: gf.Array) -> tuple[gf.Array, gf.Array, gf.Array, gf.Array]:
    """The distinct times and, for each row of weights, the weight of the events, the censored and those at risk."""
    times, places = np.unique(y["time"], return_inverse=True)
    members = sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), places)))
    events = (weights * y["event"]) @ members
    leaving = weights @ members
    at_risk = np.cumsum(leaving[..., ::-1], axis=-1)[..., ::-1]
    return times, events, leaving - events, at_risk


def share(part: gf.Array, whole: gf.Array, undefined: float = 0.0) -> gf.Array:
    """`part / whole`, or `undefined` where the whole is 0."""
    return np.asarray(np.divide(part, whole, out=np.full(np.shape(part), undefined), where=whole > 1e-12))


class Curve(NamedTuple):
    """A step function that starts at `start`."""

    times: gf.Array
    values: gf.Array
    start: float = 1.0

    def at(self, times: Any) -> gf.Array:
        values = np.insert(self.values, 0, self.start, axis=-1)
        return np.asarray(values[..., np.searchsorted(self.times, times, "right")])

    def before(self, times: Any) -> gf.Array:
        """The values just before the times, without any step at them."""
        return self.at(np.nextafter(times, -np.inf))


def kaplan_meier(y: gf.Array, weights: gf.Array) -> Curve:
    times, events, _, at_risk = _by_time(y, weights)
    return Curve(times, np.cumprod(1 - share(events, at_risk), axis=-1))


def limits(y: gf.Array, weights: gf.Array, n_independent: int | None = None) -> tuple[Curve, Curve]:
    """The 95% limits of Kaplan-Meier's curve, by Greenwood's variance on the log-log scale."""
    times, events, _, at_risk = _by_time(y, weights / weights.sum() * (n_independent or len(y)))
    values = kaplan_meier(y, weights).values
    errors = np.sqrt(np.cumsum(share(events, at_risk * (at_risk - events))))
    log_log_errors = share(errors, -np.log(np.maximum(values, 1e-300)))
    powers = np.exp(np.minimum(1.96 * log_log_errors, 50))
    return Curve(times, values**powers), Curve(times, values ** (1 / powers))


def still_followed(y: gf.Array, weights: gf.Array) -> Curve:
    """The reverse Kaplan-Meier curve. At one time, events come before censorings."""
    times, events, censored, at_risk = _by_time(y, weights)
    return Curve(times, np.cumprod(1 - share(censored, at_risk - events), axis=-1))


def baseline_hazard(y: gf.Array, weights: gf.Array, scores: gf.Array) -> Curve:
    """The cumulative hazard of a sample whose log hazard ratio is 0: Breslow's, with Efron's correction for ties."""
    times = np.unique(y["time"])
    steps = np.zeros(len(times))
    for stratum in Likelihood(y, weights).strata:
        hazards = np.bincount(stratum.ties, stratum.weights / stratum.sums(weights * np.exp(scores)))
        steps[np.searchsorted(times, stratum.times)] = hazards
    return Curve(times, np.cumsum(steps), 0.0)


def log_rank(y: gf.Array, labels: gf.Array, weights: gf.Array, strata: gf.Array | None = None) -> tuple[float, int]:
    """The chi-squared statistic of several groups, and its degrees of freedom."""
    members = (labels == np.unique(labels)[:, None]) * weights
    excess, variance = np.zeros(len(members)), np.zeros((len(members), len(members)))
    masks = [True] if strata is None else strata == np.unique(strata)[:, None]
    for rows in masks:
        _, events, _, at_risk = _by_time(y, members * rows)
        deaths, everyone = events.sum(axis=0), at_risk.sum(axis=0)
        shares = at_risk / np.maximum(everyone, 1e-300)
        # Each time's factor in the hypergeometric variance.
        factors = deaths * share(everyone - deaths, everyone - 1)
        excess += events.sum(axis=1) - shares @ deaths
        variance += np.diag(shares @ factors) - shares * factors @ shares.T
    solution, _, rank, _ = np.linalg.lstsq(variance, excess, rcond=1e-9)
    return float(excess @ solution), int(rank)


def proportional_hazards(scores: gf.Array, likelihood: Likelihood) -> tuple[float, float]:
    """Grambsch and Therneau's score test of an effect that changes along the Kaplan-Meier curve: z and its p-value.

    A negative z means that the effect fades.
    """
    scores = scores - scores.mean()
    terms = likelihood.terms(scores * fit_cox(scores[:, None], likelihood).coefficients)
    curve = kaplan_meier(likelihood.y, likelihood.weights)
    # The score of an effect that grows with time, and the information matrix of that and of the constant effect.
    score = constant_information = cross_information = trend_information = 0.0
    for stratum, total in zip(likelihood.strata, terms.totals, strict=True):
        rows = stratum.rows[stratum.events]
        means, squares = (stratum.sums(terms.risks * scores**power) / total for power in (1, 2))
        passed = 1 - curve.before(likelihood.y["time"][rows])
        variances = stratum.weights * (squares - means**2)
        score += passed @ (likelihood.weights[rows] * scores[rows] - stratum.weights * means)
        constant_information += float(variances @ np.ones(len(passed)))
        cross_information += variances @ passed
        trend_information += variances @ passed**2
    variance = trend_information - cross_information**2 / max(constant_information, 1e-300)
    z = float(score / np.sqrt(variance)) if variance > 1e-12 else 0.0
    return z, float(2 * ndtr(-abs(z)))
