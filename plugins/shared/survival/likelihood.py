"""Cox's partial likelihood, with Efron's handling of ties, weights and strata; and its maximum."""

from typing import Any, NamedTuple

import numpy as np

import genoframe as gf

OUTCOME = np.dtype([("event", bool), ("time", float)])
"""The layout of `y`, which is also scikit-survival's."""
MAX_STEPS, TOLERANCE = 50, 1e-12


def as_outcome(y: Any, n_samples: int) -> gf.Array:
    """`y` in the layout `OUTCOME`, from any structured array of an event and then a time."""
    y = gf.per_sample("y", y, n_samples)
    if len(y.dtype.names or ()) != 2 or y.dtype[0].kind != "b":
        raise gf.GenoframeError("y must be a structured array of two fields: whether there was an event, and the time.")
    return np.asarray(y.astype(OUTCOME))


def _reverse_cumsum(values: gf.Array) -> gf.Array:
    return np.cumsum(values[::-1], axis=0)[::-1]


class Stratum:
    """One stratum's samples, by time. Each event has a risk set, which under ties lacks a share of the tied events."""

    def __init__(self, rows: gf.Array, y: gf.Array, weights: gf.Array) -> None:
        self.rows = rows[np.argsort(y["time"][rows], kind="stable")]
        times = y["time"][self.rows]
        self.events = np.flatnonzero(y["event"][self.rows])
        # For each distinct time of an event, its first event; and for each event, which of those times it has.
        self.times, self.firsts, self.ties, sizes = np.unique(
            times[self.events], return_index=True, return_inverse=True, return_counts=True
        )
        # Where each event's risk set begins among the samples.
        self.starts = np.searchsorted(times, self.times)[self.ties]
        # Efron's correction: of d tied events, number k (from 0) lacks k / d of them. Each gets their mean weight.
        self.shares = (np.arange(len(self.events)) - self.firsts[self.ties]) / sizes[self.ties]
        self.weights = (np.bincount(self.ties, weights[self.rows[self.events]]) / sizes)[self.ties]
        # How many events happened up to each sample's time.
        self.n_passed = np.searchsorted(times[self.events], times, "right")

    def sums(self, values: gf.Array) -> gf.Array:
        """The sum over each event's risk set of `values`, which has a value or a row of values for each sample."""
        ordered = values[self.rows]
        tied = np.add.reduceat(ordered[self.events], self.firsts)[self.ties]
        return np.asarray(_reverse_cumsum(ordered)[self.starts] - (self.shares * tied.T).T)

    def exposures(self, totals: gf.Array) -> gf.Array:
        """Each of its samples' cumulative baseline hazard, from the risk sets' total risks."""
        hazards = self.weights / totals
        cumulative = np.r_[0, np.cumsum(hazards)][self.n_passed]
        cumulative[self.events] -= np.bincount(self.ties, self.shares * hazards)[self.ties]
        return np.asarray(cumulative)


class Terms(NamedTuple):
    """The log partial likelihood at some scores, with what its derivatives need."""

    log_likelihood: float
    gradient: gf.Array
    """By each sample's score: its weight times its martingale residual."""
    expected: gf.Array
    """Each sample's weight times its expected number of events."""
    risks: gf.Array
    """Each sample's weight times its hazard ratio against the highest score."""
    totals: list[gf.Array]
    """For each stratum, the total risk of each event's risk set."""


class Likelihood:
    """The partial likelihood of some samples, as a function of their scores."""

    def __init__(self, y: gf.Array, weights: gf.Array | None = None, strata: Any = None) -> None:
        self.y = y
        self.weights = np.ones(len(y)) if weights is None else weights
        self.codes = np.zeros(len(y), int) if strata is None else np.unique(strata, return_inverse=True)[1]
        counted = self.weights > 0
        self.observed = self.weights * y["event"]
        self.strata = [
            Stratum(np.flatnonzero((self.codes == code) & counted), y, self.weights)
            for code in np.unique(self.codes[self.observed > 0])
        ]

    def take(self, rows: gf.Array) -> "Likelihood":
        return Likelihood(self.y[rows], self.weights[rows], self.codes[rows])

    def terms(self, scores: gf.Array) -> Terms:
        # A common shift leaves the likelihood as it is. This one, with the floor, keeps the exponentials in range.
        scores = np.maximum(scores - scores.max(initial=-np.inf), -300)
        risks = self.weights * np.exp(scores)
        expected = np.zeros(len(scores))
        value = self.observed @ scores
        totals = [np.maximum(stratum.sums(risks), 1e-300) for stratum in self.strata]
        for stratum, total in zip(self.strata, totals, strict=True):
            value -= stratum.weights @ np.log(total)
            expected[stratum.rows] = risks[stratum.rows] * stratum.exposures(total)
        return Terms(float(value), self.observed - expected, expected, risks, totals)

    def information(self, X: gf.Array, terms: Terms) -> gf.Array:
        """Minus the Hessian by the coefficients of `X`."""
        scaled = X * np.sqrt(np.maximum(terms.expected, 0))[:, None]
        information = scaled.T @ scaled
        for stratum, total in zip(self.strata, terms.totals, strict=True):
            means = stratum.sums(X * terms.risks[:, None]) * (np.sqrt(stratum.weights) / total)[:, None]
            information -= means.T @ means
        return np.asarray(information)

    def residuals(self, covariates: gf.Array | None = None) -> gf.Array:
        """Martingale residuals (observed minus expected events) of the model on the covariates alone."""
        scores = np.zeros(len(self.y))
        if covariates is not None:
            scores = covariates @ fit_cox(covariates, self, SLIGHT_RIDGE).coefficients
        return np.asarray(self.terms(scores).gradient / np.maximum(self.weights, 1e-300))


SLIGHT_RIDGE = 0.01
"""For scaled covariates, it only keeps a level with no event from an infinite effect."""


class CoxFit(NamedTuple):
    """The coefficients of a Cox model, and their penalised information matrix."""

    coefficients: gf.Array
    information: gf.Array

    @property
    def errors(self) -> gf.Array:
        return np.asarray(np.sqrt(np.linalg.pinv(self.information, hermitian=True).diagonal()))


def fit_cox(
    X: gf.Array, likelihood: Likelihood, ridge: Any = 0.0, start: gf.Array | None = None, prior: Any = 0.0
) -> CoxFit:
    """Newton's method on the log likelihood less `ridge / 2` times the squared distance from `prior`."""
    X = X - X.mean(axis=0)
    ridge = np.broadcast_to(ridge, X.shape[1])
    tolerance = TOLERANCE if start is None else 1e-6

    def evaluate(coefficients: gf.Array) -> tuple[float, Terms]:
        terms = likelihood.terms(X @ coefficients)
        return terms.log_likelihood - ridge @ (coefficients - prior) ** 2 / 2, terms

    coefficients = np.zeros(X.shape[1]) if start is None else start
    value, terms = evaluate(coefficients)
    for _ in range(MAX_STEPS):
        information = likelihood.information(X, terms) + np.diag(ridge)
        gradient = terms.gradient @ X - ridge * (coefficients - prior)
        step = np.linalg.solve(information, gradient) if ridge.all() else np.linalg.lstsq(information, gradient)[0]
        gain = step @ gradient
        if gain < tolerance:
            return CoxFit(coefficients + step, information)
        # Halve the step until the objective does not fall.
        for _ in range(30):
            trial, terms = evaluate(coefficients + step)
            if trial >= value - 1e-10 * (abs(value) + gain):
                break
            step /= 2
        coefficients = coefficients + step
        value = trial
    return CoxFit(coefficients, information)


def stand_in(y: gf.Array, as_classes: bool) -> gf.Array:
    """The outcome for steps that cannot read survival: martingale residuals, or for a classifier, high or low."""
    residuals = Likelihood(as_outcome(y, len(y))).residuals()
    return (residuals > max(0, np.median(residuals))).astype(int) if as_classes else residuals
