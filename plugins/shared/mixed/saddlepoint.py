"""The tails of a SNP's score when the trait is far from normal, by the saddlepoint approximation.

A score is a weighted sum of the individuals' residuals. With few cases, or a few extreme values, and a rare allele, a
handful of terms make up that sum, and the normal distribution gives p-values that are far too small.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, expit, log_ndtr, logsumexp, ndtri_exp

import genoframe as gf

from .animal_model import AnimalModel
from .observations import fixed_design
from .reml import MixedFit

CENTRE = 2.0
"""Within this many standard deviations, the normal distribution is close enough."""
NOT_NORMAL = 0.01
"""The p-value of Jarque and Bera's test under which a quantitative trait's residuals get their own distribution."""
MOST_STEPS = 60


class Tested(NamedTuple):
    z: gf.Array
    """The size of the normal deviate that has the same p-value."""
    bends: gf.Array
    """The saddlepoint over that of a normal sum. It turns a linear estimate of a log odds ratio into the exact one."""


class Residuals:
    """Independent residuals of mean 0, with one row for each individual in `variances`, `lows` and `highs`."""

    variances: gf.Array
    lows: gf.Array
    highs: gf.Array

    def cumulants(self, tilts: gf.Array) -> tuple[gf.Array, gf.Array, gf.Array]:
        """Each individual's cumulant generating function, and its first two derivatives."""
        raise NotImplementedError

    def test(self, weights: gf.Array, z: gf.Array) -> Tested:
        """Two-sided tests of sums with those columns of weights, which lie `z` standard deviations from 0."""
        spreads = np.sqrt(np.maximum(self.variances[:, 0] @ weights**2, 1e-300))
        sizes, tilts = np.abs(z), np.abs(z)
        far = np.flatnonzero(sizes > CENTRE)
        if len(far):
            scaled = weights[:, far] * (np.sign(z) / spreads)[far]
            # The variance is the mixed model's, so a sum can lie a little beyond what independent terms allow.
            targets = np.minimum(sizes[far], 0.999 * self._largest(scaled))
            logs, tilts[far] = self._upper_tail(scaled, targets)
            both = targets < 0.999 * self._largest(-scaled)
            logs[both] = np.logaddexp(logs[both], self._upper_tail(-scaled[:, both], targets[both])[0])
            sizes[far] = -ndtri_exp(np.minimum(logs, 0) - np.log(2))
        return Tested(sizes, np.where(np.abs(z) > CENTRE, tilts / np.maximum(np.abs(z), CENTRE), 1))

    def _largest(self, weights: gf.Array) -> gf.Array:
        """The largest value that the sum with each column of weights can take."""
        return np.asarray(np.maximum(weights * self.lows, weights * self.highs).sum(axis=0))

    def _upper_tail(self, weights: gf.Array, targets: gf.Array) -> tuple[gf.Array, gf.Array]:
        """The log probability that each sum, of variance 1, exceeds its target; and the saddlepoint."""
        tilts, low, high = targets.copy(), np.zeros(len(targets)), np.full(len(targets), np.inf)
        deviates, active = np.empty(len(targets)), np.arange(len(targets))
        for _ in range(MOST_STEPS):
            if not len(active):
                break
            own, tilt, target = weights[:, active], tilts[active], targets[active]
            values, slopes, curvatures = self.cumulants(own * tilt)
            excess = np.einsum("ij,ij->j", own, slopes) - target
            curvature = np.maximum(np.einsum("ij,ij,ij->j", own, own, curvatures), 1e-12)
            # Barndorff-Nielsen's r*.
            root = np.sqrt(np.maximum(2 * (tilt * target - values.sum(axis=0)), 1e-12))
            deviates[active] = root + np.log(tilt * np.sqrt(curvature) / root) / root
            is_short = excess < 0
            low[active] = np.where(is_short, tilt, low[active])
            high[active] = np.where(is_short, high[active], tilt)
            # Newton's step, unless it leaves the bracket.
            step = np.minimum(tilt - excess / curvature, 4 * tilt)
            is_bracketed = (low[active] < step) & (step <= high[active])
            tilts[active] = np.where(is_bracketed, step, (low + high)[active] / 2)
            active = active[np.abs(excess) > 1e-4 * target]
        return log_ndtr(-deviates), tilts


class CasesAndControls(Residuals):
    """Each individual is a case with its own risk, as in SAIGE (Zhou et al. 2018)."""

    def __init__(self, risks: gf.Array) -> None:
        self.risks = risks[:, None]
        self.variances = self.risks * (1 - self.risks)
        self.lows, self.highs = -self.risks, 1 - self.risks

    def cumulants(self, tilts: gf.Array) -> tuple[gf.Array, gf.Array, gf.Array]:
        bounded = np.minimum(tilts, 500)
        cases = self.risks * np.exp(bounded)
        totals = cases + self.highs
        tilted = cases / totals
        return np.log(totals) + (tilts - bounded) - tilts * self.risks, tilted - self.risks, tilted * (1 - tilted)

    def mean_variances(self, weights: gf.Array) -> gf.Array:
        """For each column of weights, the mean of the individuals' variances, weighted by its squares."""
        squares = np.maximum(weights**2, 1e-300)
        return np.asarray(self.variances[:, 0] @ squares / squares.sum(axis=0))

    def test(self, weights: gf.Array, z: gf.Array) -> Tested:
        # The linear model gives everyone one variance, which is too little for an allele of those at high risk.
        return super().test(weights, z * np.sqrt(self.variances.mean() / self.mean_variances(weights)))


class Resampled(Residuals):
    """Each residual is one of the observed standardised `values`, times the individual's `spreads`."""

    def __init__(self, values: gf.Array, spreads: gf.Array) -> None:
        self.spreads = spreads[:, None]
        self.variances = self.spreads**2
        self.lows, self.highs = values.min() * self.spreads, values.max() * self.spreads
        # The count is even, so that 0 is not on the grid.
        self.grid = np.sinh(np.linspace(-8, 8, 400)) / 10
        exponents = self.grid[:, None] * values
        totals = logsumexp(exponents, axis=1)
        shares = np.exp(exponents - totals[:, None])
        means = shares @ values
        # Over the powers with which they start, these change slowly enough to be interpolated.
        self.tables = (totals - np.log(len(values))) / self.grid**2, means / self.grid, shares @ values**2 - means**2

    def cumulants(self, tilts: gf.Array) -> tuple[gf.Array, gf.Array, gf.Array]:
        scaled = tilts * self.spreads
        values, slopes, curvatures = (np.interp(scaled, self.grid, table) for table in self.tables)
        return values * scaled**2, slopes * scaled * self.spreads, curvatures * self.variances

    def test(self, weights: gf.Array, z: gf.Array) -> Tested:
        # A sample of residuals lacks its own far tails, so it may only weaken a result.
        tested = super().test(weights, z)
        return Tested(np.minimum(tested.z, np.abs(z)), tested.bends)


def residuals_of(model: AnimalModel, fit: MixedFit) -> Residuals | None:
    """The distribution of the genotyped individuals' residuals, or None if it may be taken as normal."""
    records, precisions = model.records, model.precision(fit).diagonal()
    is_known = precisions > 1e-9 * precisions.max()
    spreads = np.where(is_known, precisions, np.inf) ** -0.5
    # Each individual's error when it is predicted from all the others.
    errors = model.gather(fit.weights) * spreads**2
    if len(np.unique(records.y)) == 2 and np.array_equal(np.sort(records.individuals), np.arange(len(errors))):
        return CasesAndControls(_risks(model, fit, errors))
    values = errors[is_known] / spreads[is_known]
    values = (values - values.mean()) / max(values.std(), 1e-300)
    skewness, excess_kurtosis = np.mean(values**3), np.mean(values**4) - 3
    jarque_bera = len(values) * (skewness**2 / 6 + excess_kurtosis**2 / 24)
    if values.any() and chdtrc(2, jarque_bera) < NOT_NORMAL:
        return Resampled(values, spreads)
    return None


def _risks(model: AnimalModel, fit: MixedFit, errors: gf.Array) -> gf.Array:
    """Each individual's risk, from its covariates and from what its relatives predict of it."""
    records, order = model.records, np.argsort(model.records.individuals)
    design, y = fixed_design(records).toarray()[order], records.y[order]
    is_case = (y == y.max()).astype(float)
    predicted = y - errors - design @ model.observations.solve(fit.fixed_part)
    # Where relatives predict nothing, what is left is the individual's own outcome, reversed by leaving it out.
    if predicted @ (is_case - is_case.mean()) > 0:
        design = np.c_[design, predicted]
    left, singular, _ = np.linalg.svd(design / np.maximum(np.linalg.norm(design, axis=0), 1e-300), full_matrices=False)
    basis = left[:, singular > 1e-7]
    log_odds = np.zeros(len(y))
    # Half a case and half a control, shared by all, keep a level without cases at a finite risk.
    prior = 0.5 / len(y)
    smoothed = (is_case + prior) / (1 + 2 * prior)
    for _ in range(MOST_STEPS):
        risks = expit(log_odds)
        # Newton's step for a logistic regression.
        information = (basis.T * (risks * (1 - risks) + 1e-9)) @ basis
        step = basis @ np.linalg.solve(information, basis.T @ (smoothed - risks))
        log_odds += step / max(np.abs(step).max() / 4, 1)
        if np.abs(step).max() < 1e-6:
            break
    return np.asarray(expit(log_odds).clip(1e-9, 1 - 1e-9))
