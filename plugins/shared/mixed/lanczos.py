"""REML for one genetic variance from products with the relationships alone, by stochastic Lanczos quadrature.

One Krylov space serves every heritability, so the likelihood is a sum over a few eigenvalues (Border and Becker 2019).

Four random vectors estimate the determinant, which adds about an eighth to the heritability's standard error.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.optimize import minimize_scalar

import genoframe as gf

from .reml import LEAST_SHARE

FEWEST_STEPS, MOST_STEPS = 8, 300
SETTLED = 1e-3
"""The residual of the solved equations, as a share of the outcome."""


class Solved(NamedTuple):
    variances: gf.Array
    """The genetic and the residual variance."""
    share_error: float
    """The standard error of the genetic share."""
    weights: gf.Array
    """P y."""
    precision: float
    """The mean of P's diagonal."""


def solve_iteratively(
    times: Callable[[gf.Array], gf.Array],
    basis: gf.Array,
    y: gf.Array,
    n_probes: int,
    progress: gf.Progress | None = None,
) -> Solved:
    """`times` multiplies rows by the relationships. Random probes add about 1 / `n_probes` to the sampling variance."""
    starts = np.r_[y[None], np.random.default_rng(0).choice([-1.0, 1.0], (n_probes, len(y)))]
    starts -= starts @ basis @ basis.T
    length = np.linalg.norm(starts[0])
    freedom = len(y) - basis.shape[1]
    vectors = [starts / np.linalg.norm(starts, axis=1, keepdims=True)]
    # Each start has its own tridiagonal matrix, of which a step adds one entry to each of these.
    diagonals: list[gf.Array] = []
    off_diagonals: list[gf.Array] = []
    for step in range(1, min(MOST_STEPS, freedom) + 1):
        following = times(vectors[-1])
        diagonals.append((following * vectors[-1]).sum(axis=1))
        for earlier in vectors[::-1]:
            following -= (following * earlier).sum(axis=1, keepdims=True) * earlier
        following -= following @ basis @ basis.T
        spectra = [
            eigh_tridiagonal(own, np.reshape(off_diagonals, (-1, len(starts)))[:, k])
            for k, own in enumerate(np.transpose(diagonals))
        ]
        values = np.maximum([one[0] for one in spectra], 0)
        masses = np.array([one[1][0] ** 2 for one in spectra])
        share, error = _best_share(values, masses, freedom)
        inverses = 1 / (share * values + 1 - share)
        eigenvectors = spectra[0][1]
        solution = eigenvectors @ (eigenvectors[0] * inverses[0])
        off_diagonals.append(np.linalg.norm(following, axis=1))
        if progress:
            progress("Solving", step, MOST_STEPS)
        # The probes need some steps of their own, also where the heritability is so low that y needs none.
        has_converged = step >= FEWEST_STEPS and share * off_diagonals[-1][0] * abs(solution[-1]) < SETTLED
        is_exhausted = off_diagonals[-1].min() < 1e-8
        if has_converged or is_exhausted:
            total = length**2 * (masses[0] @ inverses[0]) / freedom
            weights = length / total * sum(part * one[0] for part, one in zip(solution, vectors, strict=True))
            precision = (masses * inverses)[1:].sum(axis=1).mean() / total * freedom / len(y)
            return Solved(total * np.array([share, 1 - share]), error * (1 + 1 / n_probes) ** 0.5, weights, precision)
        vectors.append(following / off_diagonals[-1][:, None])
    raise gf.GenoframeError(
        f"The mixed model did not converge in {MOST_STEPS} iterations. Check that the trait was not itself computed "
        "from the markers, or use fewer samples."
    )


def _best_share(values: gf.Array, masses: gf.Array, freedom: int) -> tuple[float, float]:
    """The heritability with the highest restricted likelihood, and its error from the expected information."""

    def deviance(share: float) -> float:
        variances = share * values + 1 - share
        return float(np.log(masses[0] @ (1 / variances[0])) + (masses * np.log(variances))[1:].sum(axis=1).mean())

    share = float(minimize_scalar(deviance, bounds=(LEAST_SHARE, 1 - LEAST_SHARE), options={"xatol": 1e-6}).x)
    slopes, weights = ((values - 1) / (share * values + 1 - share))[1:].ravel(), masses[1:].ravel()
    spread = np.average((slopes - np.average(slopes, weights=weights)) ** 2, weights=weights)
    return share, float(np.sqrt(2 / (freedom * max(spread, 1e-12))))
