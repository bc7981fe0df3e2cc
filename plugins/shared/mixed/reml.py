"""Variance components by restricted maximum likelihood, with average-information steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack, solve_triangular
from scipy.optimize import nnls

import genoframe as gf

from ..linear.relationship import mirror

LEAST_SHARE = 1e-3
"""The first term and the noise keep this share of the variance: so samples are still ranked, and V has an inverse."""
MAX_STEPS = 50
TOLERANCE = 1e-4
"""The gain in log likelihood that is not worth another step."""
ROUGHLY = 0.05
"""The same, for variances that only weigh a prediction."""

Step = Callable[[gf.Array, gf.Array], gf.Array]
"""From U and t, the allowed variances v with the least |Uv - t|."""


class Term(NamedTuple):
    """What one variance multiplies: a dense or sparse block of the covariance, and its mirror image."""

    matrix: Any
    rows: slice = slice(None)
    columns: slice = slice(None)

    def add_to(self, covariance: gf.Array, variance: float) -> None:
        """Only the upper triangle need be right, so `rows` must not come after `columns`."""
        block = covariance[self.rows, self.columns]
        if sparse.issparse(self.matrix):
            cells = self.matrix.tocoo()
            block[cells.row, cells.col] += variance * cells.data
        else:
            for rows in gf.blocks(len(block), block.shape[1], 1 << 16):
                block[rows] += variance * self.matrix[rows]

    def times(self, vector: gf.Array) -> gf.Array:
        product = np.zeros(len(vector))
        product[self.rows] = multiply(self.matrix, vector[self.columns])
        if self.rows != self.columns:
            product[self.columns] = multiply(self.matrix.T, vector[self.rows])
        return product

    def trace(self, projection: gf.Array) -> float:
        """The trace of its product with a symmetric matrix."""
        block, copies = projection[self.rows, self.columns], 1 + (self.rows != self.columns)
        if sparse.issparse(self.matrix):
            cells = self.matrix.tocoo()
            return float(copies * block[cells.row, cells.col] @ cells.data)
        return float(copies * np.einsum("ij,ij->", block, self.matrix))


def multiply(matrix: Any, vector: gf.Array) -> gf.Array:
    """`matrix @ vector` in float64, with no copy of a float32 matrix."""
    return np.asarray(np.einsum("ij,j->i", matrix, vector) if matrix.dtype == np.float32 else matrix @ vector)


@dataclass(frozen=True)
class MixedFit:
    """The model y = fixed effects + one random effect per term."""

    variances: gf.Array
    covariance: gf.Array
    """The sampling covariance of `variances`."""
    projection: gf.Array
    """P, the inverse covariance of y once the fixed effects are projected out; shape (n, n)."""
    weights: gf.Array
    """P y. The effect of term k is `variances[k] * term.times(weights)`."""
    fixed_part: gf.Array
    """What the random effects and the noise leave of y."""
    likelihood: float
    log_determinant: float
    """The log determinant of the covariance, once the fixed effects are projected out."""


def above_floors(root: gf.Array, target: gf.Array) -> gf.Array:
    """The `Step` for plain variances, which is a non-negative least-squares problem."""
    floors = np.zeros(len(target))
    floors[[0, -1]] = LEAST_SHARE
    return np.asarray(floors + nnls(root, target - root @ floors)[0])


def fit_mixed(
    terms: Sequence[Term],
    basis: gf.Array,
    y: gf.Array,
    start: gf.Array | None = None,
    pure_error: tuple[float, int] = (0.0, 0),
    step: Step = above_floors,
    tolerance: float = TOLERANCE,
    known: MixedFit | None = None,
    errors: Any = None,
) -> MixedFit:
    """Fit the variances, with one matrix of the covariance's size as all the working memory.

    `basis` spans the fixed effects, and is orthonormal. The last term is the noise. `pure_error` has the sum of squares
    and the number of any further contrasts, which hold nothing but noise. `known` is a fit whose covariance is the one
    at the `start`, and saves an inverse. `errors` is a sparse covariance that is known, and is added as it is.
    """
    outcome, (squares, n_pure) = y - basis @ (basis.T @ y), pure_error
    freedom = (rank := len(y) - basis.shape[1]) + n_pure
    unit = (outcome @ outcome + squares) / freedom
    outcome, squares = outcome / np.sqrt(unit), squares / unit
    variances = np.r_[np.full(len(terms) - 1, 0.5 / max(len(terms) - 1, 1)), 0.5] if start is None else start / unit
    offset = Term(sparse.coo_array((len(y), len(y))) if errors is None else errors)
    projection, best, previous = np.empty((len(y), len(y))), -np.inf, variances
    for count in range(MAX_STEPS, 0, -1):
        noise = variances[-1]
        if known and count == MAX_STEPS:
            np.multiply(known.projection, unit, out=projection)
            determinant = known.log_determinant - rank * np.log(unit)
        else:
            determinant = _project([*terms, offset], np.r_[variances, 1 / unit], basis, projection)
        weights = projection @ outcome if determinant < np.inf else outcome
        likelihood = -(determinant + outcome @ weights + n_pure * np.log(noise) + squares / noise) / 2
        if likelihood < best - TOLERANCE and count > 1:
            variances = (variances + previous) / 2 if count > 2 else previous
            continue
        best, previous = likelihood, variances
        effects = np.array([term.times(weights) for term in terms])
        gradient = (effects @ weights - [term.trace(projection) for term in terms]) / 2
        information = effects @ projection @ effects.T / 2
        gradient[-1] += (squares / noise - n_pure) / noise / 2
        information[-1, -1] += squares / noise**3 / 2
        information += np.diag(1e-8 * information.diagonal() + 1e-12 * information.trace())
        root = np.linalg.cholesky(information)
        move = step(root.T, solve_triangular(root, gradient + information @ variances, lower=True)) - variances
        if gradient @ move - move @ information @ move / 2 < tolerance:
            break
        variances = variances + move if count > 2 else variances
    projection /= unit
    return MixedFit(
        previous * unit,
        np.linalg.inv(information) * unit**2,
        projection,
        weights / np.sqrt(unit),
        y - previous @ effects * np.sqrt(unit) - offset.times(weights) / np.sqrt(unit),
        best - freedom * np.log(unit) / 2,
        determinant + rank * np.log(unit),
    )


def _project(terms: Sequence[Term], variances: gf.Array, basis: gf.Array, out: gf.Array) -> float:
    """Write P into `out`, and return the log determinant, which is infinite if there is no inverse."""
    out[:] = 0
    for term, variance in zip(terms, variances.tolist(), strict=True):
        if variance:
            term.add_to(out, variance)
    # The transpose is in Fortran order, so LAPACK works in place.
    _, failed = lapack.dpotrf(out.T, lower=True, overwrite_a=True, clean=False)
    if failed:
        return np.inf
    log_determinant = 2 * np.log(out.diagonal()).sum()
    lapack.dpotri(out.T, lower=True, overwrite_c=True)
    weighted = blas.dsymm(1.0, out.T, basis, lower=True)
    root = np.linalg.cholesky(basis.T @ weighted)
    blas.dsyrk(-1.0, solve_triangular(root, weighted.T, lower=True).T, 1.0, out.T, lower=True, overwrite_c=True)
    mirror(out)
    return float(log_determinant + 2 * np.log(root.diagonal()).sum())
