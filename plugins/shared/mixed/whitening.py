"""A mixed model at given variances, as a transformation that leaves independent noise."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cholesky, solve_triangular

import genoframe as gf

from .observations import Observations
from .reml import Term

LARGE, LEAST_NOISE = 1000, 0.05
"""With more observations, and with that share of noise to keep it well conditioned, the factor has single precision."""


class Whitening:
    """A matrix W with W'W = P, which takes a Cholesky factor and so a third of the work of P itself.

    The covariance is scaled to a mean diagonal of 1, so that single precision has the range for a trait in any unit.
    """

    def __init__(self, terms: Sequence[Term], variances: gf.Array, seen: Observations) -> None:
        self.unit = float(variances @ [term.matrix.diagonal().mean() for term in terms])
        is_single = len(seen.y) > LARGE and variances[-1] > LEAST_NOISE * self.unit
        covariance = np.zeros((len(seen.y), len(seen.y)), np.float32 if is_single else float)
        for term, variance in zip(terms, (variances / self.unit).tolist(), strict=True):
            if variance:
                term.add_to(covariance, variance)
        root = cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
        y = seen.y - seen.basis @ (seen.basis.T @ seen.y)
        columns = np.c_[seen.basis, y / np.sqrt(self.unit)].astype(root.dtype)
        columns = solve_triangular(root, columns, lower=True, check_finite=False).astype(float)
        basis, whitened = np.linalg.qr(columns[:, :-1])[0], columns[:, -1] * np.sqrt(self.unit)
        self.y: gf.Array = whitened - basis @ (basis.T @ whitened)
        self.root, self.basis = root.astype(np.float32, copy=False), basis.astype(np.float32)

    def __call__(self, columns: gf.Array) -> gf.Array:
        """W times columns, in single precision."""
        whitened = solve_triangular(self.root, columns.astype(np.float32, copy=False), lower=True, check_finite=False)
        whitened -= self.basis @ (self.basis.T @ whitened)
        return np.asarray(whitened)

    def back(self, whitened: gf.Array) -> gf.Array:
        """W' times whitened columns, which is P times the columns themselves."""
        return np.asarray(solve_triangular(self.root, whitened, lower=True, trans="T", check_finite=False))
