"""Variance components by restricted maximum likelihood, with average-information steps."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas, lapack, solve_triangular
from scipy.optimize import nnls

import genoframe as gf

from .linear import FixedEffects

LEAST_SHARE = 1e-3
"""The first kernel and the noise keep this share of the variance: so samples are still ranked, and V has an inverse."""
MAX_STEPS = 50
TOLERANCE = 1e-4
"""The gain in log likelihood that is not worth another step."""


@dataclass(frozen=True)
class MixedFit:
    """The model y = fixed effects + one random effect per kernel + noise."""

    variances: gf.Array
    """One per kernel, then that of the noise."""
    covariance: gf.Array
    """The sampling covariance of `variances`."""
    projection: gf.Array
    """P, the inverse covariance of y once the fixed effects are projected out; shape (n, n)."""
    weights: gf.Array
    """P y. The effect of kernel k is `variances[k] * kernel @ weights`."""

    def error_variance(self, groups: gf.Array | None) -> float:
        """The mean squared error when each sample, or each group, is predicted from all the others."""
        units = np.arange(len(self.weights)) if groups is None else np.unique(groups, return_inverse=True)[1]
        if units.max() in (0, len(units) - 1):
            diagonal = self.projection.diagonal()
            # A sample that has a covariate to itself cannot be predicted.
            known = diagonal > 1e-9 * diagonal.max()
            return float(np.mean((self.weights[known] / diagonal[known]) ** 2))
        order, sizes, total = np.argsort(units), np.bincount(units), 0.0
        for size in np.unique(sizes):
            members = order[sizes[units[order]] == size].reshape(-1, size, 1)
            inverses = np.linalg.pinv(self.projection[members, members.swapaxes(1, 2)], 1e-9)
            total += np.sum((inverses @ self.weights[members]) ** 2)
        return float(total / len(units))


def fit_mixed(kernels: Sequence[gf.Array], fixed: FixedEffects, y: gf.Array) -> MixedFit:
    """Fit the variances, with one more matrix of the kernels' size as all the working memory."""
    outcome = fixed.remove(y)
    unit = outcome @ outcome / (len(y) - fixed.basis.shape[1])
    outcome /= np.sqrt(unit)
    floors = np.r_[LEAST_SHARE, np.zeros(len(kernels) - 1), LEAST_SHARE]
    variances = np.r_[np.full(len(kernels), 0.5 / len(kernels)), 0.5]
    projection = np.empty((len(y), len(y)))
    best, previous = -np.inf, variances
    for step in range(MAX_STEPS):
        likelihood = _project(kernels, variances, fixed.basis, outcome, projection)
        if likelihood < best - TOLERANCE and step < MAX_STEPS - 1:
            variances = (variances + previous) / 2
            continue
        best, previous = likelihood, variances
        weights = projection @ outcome
        effects = np.array([*(multiply(kernel, weights) for kernel in kernels), weights])
        traces = np.array([*(np.einsum("ij,ij->", projection, kernel) for kernel in kernels), projection.trace()])
        gradient = (effects @ weights - traces) / 2
        information = effects @ projection @ effects.T / 2
        information += 1e-8 * information.trace() * np.eye(len(variances))
        # The Newton step that keeps above the floors is a non-negative least-squares problem.
        root = np.linalg.cholesky(information)
        target = solve_triangular(root, gradient + information @ (variances - floors), lower=True)
        move = floors + nnls(root.T, target)[0] - variances
        if gradient @ move - move @ information @ move / 2 < TOLERANCE:
            break
        variances = variances + move
    projection /= unit
    return MixedFit(previous * unit, np.linalg.inv(information) * unit**2, projection, weights / np.sqrt(unit))


def multiply(matrix: gf.Array, vector: gf.Array) -> gf.Array:
    """`matrix @ vector` in float64, with no copy of a float32 matrix."""
    return np.asarray(np.einsum("ij,j->i", matrix, vector))


def _project(kernels: Sequence[gf.Array], variances: gf.Array, basis: gf.Array, y: gf.Array, out: gf.Array) -> float:
    """Write P into `out`, and return the restricted log likelihood up to a constant."""
    panels = list(gf.blocks(len(y), len(y), 1 << 18))
    for rows in panels:
        out[rows] = sum(variance * kernel[rows] for variance, kernel in zip(variances[:-1], kernels, strict=True))
    out.flat[:: len(y) + 1] += variances[-1]
    # The transpose is in Fortran order, so LAPACK works in place.
    _, failed = lapack.dpotrf(out.T, lower=True, overwrite_a=True, clean=False)
    if failed:
        return -np.inf
    log_determinant = 2 * np.log(out.diagonal()).sum()
    lapack.dpotri(out.T, lower=True, overwrite_c=True)
    weighted = blas.dsymm(1.0, out.T, basis, lower=True)
    root = np.linalg.cholesky(basis.T @ weighted)
    blas.dsyrk(-1.0, solve_triangular(root, weighted.T, lower=True).T, 1.0, out.T, lower=True, overwrite_c=True)
    for rows in panels:
        out[rows, : rows.start] = out[: rows.start, rows].T
        out[rows, rows] = np.triu(out[rows, rows]) + np.triu(out[rows, rows], 1).T
    return float(-(log_determinant + 2 * np.log(root.diagonal()).sum() + y @ out @ y) / 2)
