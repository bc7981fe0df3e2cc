"""A mixed model at given variances, as a transformation that leaves independent noise."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cholesky, solve_triangular

import genoframe as gf

from .observations import Observations
from .reml import Term


class Whitening:
    """A matrix W with W'W = P, which takes a Cholesky factor and so a third of the work of P itself.

    The covariance is scaled to a mean diagonal of 1, so that single precision has the range for a trait in any unit.
    """

    def __init__(self, terms: Sequence[Term], variances: gf.Array, seen: Observations) -> None:
        covariance = np.zeros((len(seen.y), len(seen.y)))
        for term, variance in zip(terms, variances.tolist(), strict=True):
            if variance:
                term.add_to(covariance, variance)
        self.unit = float(covariance.diagonal().mean())
        covariance /= self.unit
        root = cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
        basis = np.linalg.qr(solve_triangular(root, seen.basis, lower=True, check_finite=False))[0]
        whitened = solve_triangular(root, seen.y, lower=True, check_finite=False)
        self.y: gf.Array = whitened - basis @ (basis.T @ whitened)
        self.root, self.basis = root.astype(np.float32), basis.astype(np.float32)

    def __call__(self, columns: gf.Array) -> gf.Array:
        """W times columns, in single precision."""
        whitened = solve_triangular(self.root, columns.astype(np.float32, copy=False), lower=True, check_finite=False)
        whitened -= self.basis @ (self.basis.T @ whitened)
        return np.asarray(whitened)

    def back(self, whitened: gf.Array) -> gf.Array:
        """W' times whitened columns, which is P times the columns themselves."""
        return np.asarray(solve_triangular(self.root, whitened, lower=True, trans="T", check_finite=False))
