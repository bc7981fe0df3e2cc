"""One trait's records, as fixed effects plus a genetic value plus any other random effects."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.linalg import cholesky
from scipy.optimize import minimize_scalar

import genoframe as gf

from .kinship import Kinship
from .lanczos import solve_iteratively
from .observations import (
    INTERACTION,
    PERMANENT,
    Observations,
    Reduction,
    as_they_are,
    environment_codes,
    fixed_design,
    members,
    n_effects,
)
from .reml import ROUGHLY, TOLERANCE, MixedFit, Term, finished, fit_mixed, project

ADDITIVE, NOISE = "additive", "noise"
WORTH_REDUCING = 1.5
"""With more records per effect than this, they are first rotated onto the span of the effects."""
LEAST_NOISE = 0.25
"""An environment that varies less than the interaction alone would keeps this part of the usual share of noise."""
LARGE = 2000
"""With more equations than this, a rough first answer and single precision are worth having."""
START_PROBES = 31
"""The random vectors of the Lanczos fit that gives that first answer."""


def records_of(y: gf.Array, covariates: gf.Array, sample_weight: Any, records: gf.Records | None) -> gf.Records:
    """The keyword `records`, or else one record for each sample that has any weight."""
    if records is not None:
        return records
    weights = gf.sample_weights(sample_weight, len(y))
    return gf.Records(len(y), np.arange(len(y)), y, weights, covariates).where(weights > 0)


def are_replicated(records: gf.Records) -> bool:
    """Whether the records are many more than the effects."""
    return len(records.y) > WORTH_REDUCING * n_effects(records)


def square_root(precision: gf.Array) -> gf.Array:
    """A Cholesky factor of the singular matrix P, after a tiny amount is added to its diagonal."""
    dtype, jitter = (np.float32, 1e-4) if len(precision) > LARGE else (np.float64, 1e-7)
    padded: gf.Array = precision.astype(dtype)
    padded.flat[:: len(padded) + 1] += jitter * precision.diagonal().max() + 1e-300
    return np.asarray(cholesky(padded.T, lower=True, overwrite_a=True, check_finite=False))


def draws(precision: gf.Array, count: int) -> gf.Array:
    """`count` columns of normal random numbers, whose covariance is the matrix `precision`."""
    root = square_root(precision)
    return np.asarray(root @ np.random.default_rng(0).standard_normal((len(root), count)).astype(root.dtype))


def variances_by_name(components: pa.Table) -> dict[str, float]:
    """The variances of a table that `AnimalModel.components` made."""
    return dict(zip(components["component"].to_pylist(), components["variance"].to_pylist(), strict=True))


class AnimalModel:
    """A mixed model of one trait, fitted when it is constructed.

    `fit` holds the REML result, or None if the fixed effects explain the trait entirely. Its residual variance is that
    of a record of mean weight. `shared` has the covariances, among the individuals, of any further random effects.
    `spreads` are the relative variances, of noise and interaction together, by which the weights have been divided.
    """

    def __init__(
        self,
        kinship: Kinship,
        records: gf.Records,
        shared: Mapping[str, gf.Array] | None = None,
        start: gf.Array | None = None,
        spreads: gf.Array | None = None,
    ) -> None:
        self.shared = shared or {}
        self.kinship, self.mean_weight = kinship, float(records.weights.mean())
        self.records = records = replace(records, weights=records.weights / self.mean_weight)
        self.usual_weight = float(np.median(records.weights))
        """The weight of the single record whose heritability is given."""
        self.ratio = 0.0
        """The interaction's variance over the noise's, where the observations have absorbed it."""
        if not are_replicated(records):
            self._fit_observations(as_they_are(records, kinship.matrix), start)
        elif environment_codes(records).any():
            self._fit_interaction(spreads)
        else:
            self._fit_observations(Reduction(records, kinship.matrix)(0.0))

    def _fit_observations(self, observations: Observations, start: gf.Array | None = None) -> None:
        """Set the observations and their covariance terms, and fit the variances if anything is left to explain."""
        lifted = {name: observations.lifted(kernel) for name, kernel in self.shared.items()}
        self.observations = observations = replace(observations, kernels=observations.kernels | lifted)
        genetic = observations.lifted(self.kinship.matrix)
        noise = sparse.eye_array(len(observations.y), format="coo")
        self.terms = [Term(matrix) for matrix in (genetic, *observations.kernels.values(), noise)]
        self.fit: MixedFit | None = None
        if observations.is_explained:
            return
        if start is None:
            start = self._lanczos_start()
        if self._is_rough:
            rough = self.refit(start=start, tolerance=ROUGHLY)
            self.fit = finished(rough, self.terms, observations.basis, observations.y)
        else:
            self.fit = self.refit(start=start)

    @property
    def _is_rough(self) -> bool:
        """Whether P is in single precision, and at variances that are only near the best."""
        return self.kinship.only_predicts and len(self.observations.y) > LARGE

    def _lanczos_start(self) -> gf.Array | None:
        """Starting variances for a large model, by Lanczos, or None. They save most of REML's inverses."""
        observations, kernel = self.observations, self.terms[0].matrix
        if len(observations.y) > LARGE and len(self.terms) == 2 and not observations.pure_error[1]:
            with suppress(gf.GenoframeError):
                return solve_iteratively(
                    lambda rows: (rows.astype(kernel.dtype) @ kernel).astype(float),
                    observations.basis,
                    observations.y,
                    START_PROBES,
                ).variances
        return None

    def _fit_interaction(self, spreads: gf.Array | None) -> None:
        """Find the interaction's share of the variance within an environment, by its profile likelihood."""
        lowest, records, kinship = np.inf, self.records, self.kinship.matrix
        same = Reduction(records, kinship) if spreads is None else None

        def reduction(share: float) -> Reduction:
            if spreads is None:
                assert same
                return same
            # The interaction is the same in every environment, and the noise is the rest.
            noise = np.maximum(spreads - share, LEAST_NOISE * spreads * (1 - share)) / (1 - share)
            return Reduction(replace(records, weights=records.weights * spreads / noise), kinship)

        best: tuple[float, Observations, list[Term], MixedFit | None] | None = None

        def deviance(share: float) -> float:
            nonlocal lowest, best
            self.ratio = share / (1 - share)
            start = None
            if best and best[-1]:
                start = best[-1].variances.copy()
                # The noise and the interaction keep their sum.
                start[-1] *= (1 + best[0]) / (1 + self.ratio)
            self._fit_observations(reduction(share)(self.ratio), start)
            value = -2 * (self.fit.likelihood + self.observations.constant) if self.fit else 0.0
            if value < lowest:
                lowest, best = value, (self.ratio, self.observations, self.terms, self.fit)
            return value

        minimize_scalar(deviance, bounds=(0, 0.99), options={"xatol": 0.005})
        # Where lines are unrelated, an interaction is much like noise. So it must be worth its parameter, by AIC.
        lowest += 2
        deviance(0.0)
        assert best
        self.ratio, self.observations, self.terms, self.fit = best

    def refit(
        self,
        explained: gf.Array | None = None,
        kernels: Sequence[gf.Array] = (),
        start: gf.Array | MixedFit | None = None,
        tolerance: float = TOLERANCE,
    ) -> MixedFit:
        """Fit the variances again, with the `explained` values of the genotyped subtracted from the trait.

        `kernels` are further genetic covariances, placed after the first. If `start` is a fit without them, their
        variances start at 0.
        """
        observations, known = self.observations, None
        if isinstance(start, MixedFit):
            known = start.rough or start
            start = np.insert(known.variances, 1, np.zeros(len(kernels)))
        y = observations.y if explained is None else observations.y - self.lift(explained)
        terms = self._terms_with(kernels)
        dtype = np.float32 if self._is_rough else np.float64
        return fit_mixed(
            terms, observations.basis, y, start, observations.pure_error, tolerance=tolerance, known=known, dtype=dtype
        )

    def _terms_with(self, kernels: Sequence[gf.Array]) -> list[Term]:
        """The model's terms, with further genetic `kernels` placed after the additive one."""
        return [self.terms[0], *(Term(self.observations.lifted(kernel)) for kernel in kernels), *self.terms[1:]]

    def solved(self, fit: MixedFit, explained: gf.Array, kernels: Sequence[gf.Array] = ()) -> MixedFit:
        """Solve again at the same variances, with the `explained` values of the genotyped subtracted."""
        y = self.observations.y - self.lift(explained)
        weights = project(fit.projection, y)
        return replace(
            fit,
            weights=weights,
            fixed_part=y - fit.variances @ [term.times(weights) for term in self._terms_with(kernels)],
        )

    def lift(self, values: gf.Array) -> gf.Array:
        """Map values of the genotyped individuals to the observations."""
        return self.observations.lift(self.kinship.spread(values))

    def gather(self, values: gf.Array) -> gf.Array:
        """The transpose of `lift`."""
        return self.kinship.gather(self.observations.gather(values))

    def precision(self, fit: MixedFit) -> gf.Array:
        """The projection matrix P, mapped from the observations to the genotyped individuals."""
        return self.gather(self.gather(fit.projection).T).T

    def residuals(self) -> tuple[gf.Array, gf.Array, gf.Array]:
        """Each record's residual, 1 less its leverage, and its genetic value as the other records predict it.

        `Records.weighted_by_environment` asks for these. The records must not have been rotated.
        """
        roots = np.sqrt(self.records.weights)
        if not (fit := self.fit):
            return 0 * roots, 0 * roots, 0 * roots
        genetic, precisions = self.terms[0], fit.projection.diagonal().clip(1e-12 / fit.variances[-1])
        own_part = np.einsum("ij,ij->i", genetic.matrix, fit.projection) * fit.weights / precisions
        others = fit.variances[0] * (genetic.times(fit.weights) - own_part)
        return fit.variances[-1] * fit.weights / roots, fit.variances[-1] * precisions, others / roots

    def components(self, fit: MixedFit) -> pa.Table:
        """Each variance with its standard error. The residual variance is that of a record of weight 1."""
        names = [ADDITIVE, *self.observations.kernels, NOISE]
        scales = np.r_[np.ones(len(names) - 1), self.mean_weight]
        rows = list(zip(names, fit.variances * scales, np.sqrt(fit.covariance.diagonal()) * scales, strict=True))
        if environment_codes(self.records).any() and INTERACTION not in names:
            rows.insert(-1, (INTERACTION, self.ratio * fit.variances[-1], None))
        components, variances, errors = map(list, zip(*rows, strict=True))
        return pa.table({"component": components, "variance": variances, "standard_error": errors})

    def heritability(self, fit: MixedFit) -> tuple[float, float]:
        """The heritability of a single record of the median weight, and its standard error."""
        scales = np.r_[np.ones(len(fit.variances) - 1), 1 / self.usual_weight]
        total = fit.variances @ scales
        share = fit.variances[0] / total
        # The delta method: these are the share's derivatives by each variance.
        slopes = ((np.arange(len(fit.variances)) == 0) - share * scales) / total
        return float(share), float(np.sqrt(slopes @ fit.covariance @ slopes))

    def mean_heritability(self, fit: MixedFit) -> float | None:
        """The heritability of a training sample's mean over its records, counting any permanent effect as genetic.

        None where some samples are known only by their progeny.
        """
        records = self.records.where(self.records.individuals < self.records.n_samples)
        recorded, owners = np.unique(records.individuals, return_inverse=True)
        if records.kin and len(recorded) < records.n_samples:
            return None
        totals = np.bincount(owners, records.weights)
        shares = sparse.csr_array((records.weights / totals[owners], (owners, np.arange(len(owners)))))
        levels = dict.fromkeys([ADDITIVE, PERMANENT, *self.shared], owners)
        genetic = list(levels)
        levels |= records.random
        parts = {}
        for name, variance, _ in zip(*self.components(fit).to_pydict().values(), strict=True):
            if name == NOISE:
                parts[name] = variance / self.mean_weight / totals.mean()
            else:
                in_levels = shares @ members(levels[name], max(levels[name].max(), 0) + 1)
                parts[name] = variance * in_levels.power(2).sum() / len(totals)
        total = sum(parts.values())
        error = total - sum(parts.get(name, 0) for name in genetic)
        if records.are_hybrids and len(totals) > 1:
            # Crosses of a few selected lines may vary far more or less than their relationships lead one to expect.
            means = shares @ (records.y - fixed_design(records) @ self.observations.solve(fit.fixed_part))
            total = max(np.cov(means, aweights=totals), error)
        return float(max(1 - error / total, self.heritability(fit)[0]))

    def error_variance(self, fit: MixedFit, groups: Any) -> float:
        """The mean squared error when each sample, or each group, is predicted from all the others."""
        count, observations = self.records.n_samples, self.observations
        projection = observations.gather(observations.gather(fit.projection).T)[:count, :count]
        weights = observations.gather(fit.weights)[:count]
        units = np.arange(count) if groups is None else np.unique(groups, return_inverse=True)[1]
        if units.max() in (0, count - 1):
            # A sample that has a covariate to itself cannot be predicted.
            known = projection.diagonal() > 1e-9 * projection.diagonal().max()
            return float(np.mean((weights[known] / projection.diagonal()[known]) ** 2)) if known.any() else 0.0
        order, sizes = np.argsort(units), np.bincount(units)
        total = 0.0
        # The groups of one size are solved together, as a stack of matrices.
        for size in np.unique(sizes):
            together = order[sizes[units[order]] == size].reshape(-1, size, 1)
            inverses = np.linalg.pinv(projection[together, together.swapaxes(1, 2)], 1e-9)
            total += np.sum((inverses @ weights[together]) ** 2)
        return float(total / count)

    def interactions(self, fit: MixedFit) -> gf.Array | None:
        """The markers' further effects in each environment, if they have any."""
        variance = variances_by_name(self.components(fit)).get(INTERACTION)
        if not variance:
            return None
        sums = self.observations.by_environment(fit.variances[-1] * fit.weights) / fit.variances[-1]
        return self.kinship.marker_effects(variance * self.kinship.gather(sums.T).T)
