"""Variance components by restricted maximum likelihood, with average-information steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve, get_blas_funcs, get_lapack_funcs, solve_triangular
from scipy.optimize import nnls

import genoframe as gf

from ..linear.relationship import mirror

LEAST_SHARE = 1e-3
"""The first term and the noise keep this share of the variance: so samples are still ranked, and V has an inverse."""
MAX_STEPS = 50
TOLERANCE = 1e-4
"""The gain in log likelihood that is not worth another step."""
ROUGHLY = 0.05
"""A looser tolerance, for variances that only weigh a prediction."""
N_DRAWS = 128
MOST_RESIDUAL = 1e-4
"""An inverse in single precision must solve the equations to this share of the outcome, or double precision is used."""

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
        block = projection[self.rows, self.columns]
        # A block off the diagonal counts again as its mirror image.
        copies = 1 if self.rows == self.columns else 2
        if sparse.issparse(self.matrix):
            cells = self.matrix.tocoo()
            return float(copies * block[cells.row, cells.col] @ cells.data)
        return float(copies * np.einsum("ij,ij->i", block, self.matrix).sum(dtype=float))


def multiply(matrix: Any, vector: gf.Array) -> gf.Array:
    """`matrix @ vector` in float64, with no copy of a float32 matrix."""
    return np.asarray(np.einsum("ij,j->i", matrix, vector) if matrix.dtype == np.float32 else matrix @ vector)


def project(projection: gf.Array, values: gf.Array) -> gf.Array:
    """`projection @ values` as float64, but worked out in the matrix's own precision."""
    return np.asarray(projection @ values.astype(projection.dtype, copy=False), float)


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
    draws: gf.Array | None = None
    """In single precision: `N_DRAWS` random columns of covariance P, which the inverse gives at little cost."""
    last_step: gf.Array | None = None
    """The change of the variances that was not worth another inverse."""
    rough: "MixedFit | None" = None
    """If `finished` has taken that step: the fit before it, whose `projection` and `log_determinant` this one keeps."""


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
    dtype: Any = np.float64,
) -> MixedFit:
    """Fit the variances, with one matrix of the covariance's size as all the working memory.

    `basis` spans the fixed effects, and is orthonormal. The last term is the noise. `pure_error` has the sum of squares
    and the number of any further contrasts, which hold nothing but noise. `known` is a fit whose covariance is the one
    at the `start`, and saves an inverse. `errors` is a sparse covariance that is known, and is added as it is.
    A `dtype` of float32 halves the time and the memory of P, and is given up where it proves too coarse.
    """
    outcome = y - basis @ (basis.T @ y)
    squares, n_pure = pure_error
    rank = len(y) - basis.shape[1]
    freedom = rank + n_pure
    # The steps work on a trait of variance 1, so that the floors are shares of its variance.
    unit = (outcome @ outcome + squares) / freedom
    outcome, squares = outcome / np.sqrt(unit), squares / unit
    if start is None:
        n_random = len(terms) - 1
        variances = np.r_[np.full(n_random, 0.5 / max(n_random, 1)), 0.5]
    else:
        variances = start / unit
    offset = Term(sparse.coo_array((len(y), len(y))) if errors is None else errors)
    # Single precision also has too small a range for a trait in absurd units.
    room = np.empty((len(y), len(y)), dtype if 1e-12 < unit < 1e12 else np.float64)
    best, previous = -np.inf, variances
    for steps_left in range(MAX_STEPS, 0, -1):
        noise = variances[-1]
        if known and steps_left == MAX_STEPS:
            projection, determinant, draws = known.projection, known.log_determinant, known.draws
        else:
            projection = room
            determinant, draws = _project([*terms, offset], np.r_[variances * unit, 1], basis, room)
        # P is in the trait's own units, so that a known one serves with no copy.
        weights = unit * project(projection, outcome) if determinant < np.inf else outcome
        effects = np.array([term.times(weights) for term in terms])
        left = outcome - variances @ effects - offset.times(weights) / unit
        is_solved = np.linalg.norm(left - basis @ (basis.T @ left)) < MOST_RESIDUAL * np.linalg.norm(outcome)
        if projection.dtype == np.float32 and not is_solved:
            return fit_mixed(terms, basis, y, variances * unit, pure_error, step, tolerance, errors=errors)
        likelihood = (
            -(determinant - rank * np.log(unit) + outcome @ weights + n_pure * np.log(noise) + squares / noise) / 2
        )
        if likelihood < best - TOLERANCE and steps_left > 1:
            # The step overshot, so it is halved. The last pass goes back to the best variances.
            variances = (variances + previous) / 2 if steps_left > 2 else previous
            continue
        best, previous = likelihood, variances
        gradient = (effects @ weights - [unit * term.trace(projection) for term in terms]) / 2
        # Orthonormal directions keep P's rounding from outweighing the difference of two nearly equal effects.
        directions, loadings = np.linalg.qr(effects.T - basis @ (basis.T @ effects.T))
        information = unit * loadings.T @ (directions.T @ project(projection, directions)) @ loadings / 2
        gradient[-1] += (squares / noise - n_pure) / noise / 2
        information[-1, -1] += squares / noise**3 / 2
        information += np.diag(1e-8 * information.diagonal() + 1e-12 * information.trace())
        root = np.linalg.cholesky(information)
        move = step(root.T, solve_triangular(root, gradient + information @ variances, lower=True)) - variances
        expected_gain = gradient @ move - move @ information @ move / 2
        if expected_gain < tolerance:
            break
        if steps_left > 2:
            variances = variances + move
    return MixedFit(
        previous * unit,
        np.linalg.inv(information) * unit**2,
        projection,
        weights / np.sqrt(unit),
        y - previous @ effects * np.sqrt(unit) - offset.times(weights) / np.sqrt(unit),
        best - freedom * np.log(unit) / 2,
        determinant,
        draws,
        move * unit if steps_left > 1 else None,
    )


def finished(fit: MixedFit, terms: Sequence[Term], basis: gf.Array, y: gf.Array) -> MixedFit:
    """Take the last step with no new inverse. The old one is so near that a few corrections solve the equations."""
    if fit.last_step is None:
        return fit
    variances, weights = fit.variances + fit.last_step, fit.weights
    for _ in range(MAX_STEPS):
        left = y - variances @ [term.times(weights) for term in terms]
        change = project(fit.projection, left - basis @ (basis.T @ left))
        if np.linalg.norm(change) < 1e-6 * np.linalg.norm(weights):
            gain = float(fit.last_step @ np.linalg.solve(fit.covariance, fit.last_step)) / 2
            taken = replace(fit, variances=variances, weights=weights, fixed_part=left)
            return replace(taken, likelihood=fit.likelihood + gain, last_step=None, rough=fit)
        weights = weights + change
    return fit


def _project(
    terms: Sequence[Term], variances: gf.Array, basis: gf.Array, out: gf.Array
) -> tuple[float, gf.Array | None]:
    """Write P into `out`. Returns the log determinant, which is infinite if there is no inverse, and any draws."""
    out[:] = 0
    for term, variance in zip(terms, variances.tolist(), strict=True):
        if variance:
            term.add_to(out, variance)
    # The transpose is in Fortran order, so LAPACK works in place.
    factor, invert = get_lapack_funcs(["potrf", "potri"], [out])
    times, add_products = get_blas_funcs(["symm", "syrk"], [out])
    if factor(out.T, lower=True, overwrite_a=True, clean=False)[1]:
        return np.inf, None
    log_determinant = 2 * np.log(out.diagonal(), dtype=float).sum()
    draws = None
    if out.dtype == np.float32:
        noise = np.random.default_rng(0).standard_normal((N_DRAWS, len(out)), np.float32).T
        draws = solve_triangular(out.T, noise, lower=True, trans="T", check_finite=False)
    invert(out.T, lower=True, overwrite_c=True)
    weighted = times(1.0, out.T, basis, lower=True)
    root, failed = get_lapack_funcs("potrf", [basis])(basis.T @ weighted, lower=True)
    if failed:
        return np.inf, None
    add_products(-1.0, solve_triangular(root, weighted.T, lower=True).T, 1.0, out.T, lower=True, overwrite_c=True)
    mirror(out)
    if draws is not None:
        draws -= weighted @ cho_solve((root, True), basis.T @ draws)
    return float(log_determinant + 2 * np.log(root.diagonal()).sum()), draws
