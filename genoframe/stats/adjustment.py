"""Each individual's mean over its records, net of the environments that it happened to be in."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve, cholesky, lapack
from scipy.optimize import minimize_scalar

from ..base.arrays import Array


def indicators(labels: Array) -> Any:
    """A sparse column of 0 and 1 for each distinct label, in their order."""
    codes = np.unique(labels, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))


def independent_columns(products: Array) -> tuple[Array, Array]:
    """From A'A: the positions of columns that span A, and T with T'T = A'A, which is triangular in those."""
    scales = np.sqrt(np.maximum(products.diagonal(), 1e-300))
    factor, order, rank, _ = lapack.dpstrf(products / scales / scales[:, None], tol=1e-10)
    return order[:rank] - 1, np.triu(factor[:rank])[:, np.argsort(order)] * scales


class Adjusted(NamedTuple):
    values: Array
    """Each record less its nuisance effects, which are taken from their mean."""
    ratio: float
    """The variance between individuals over that within, or 0 if none has two records."""

    def means(self, owners: Array, weights: Array, count: int) -> tuple[Array, Array]:
        """The mean of each of `count` individuals, NaN without a record, and its relative precision."""
        totals = np.bincount(owners, weights, count)
        sums = np.bincount(owners, weights * self.values, count)
        return sums / np.where(totals > 0, totals, np.nan), totals / (1 + self.ratio * totals)


def adjust(y: Array, individuals: Array, weights: Array, nuisance: Any, kept: Array) -> Adjusted:
    """Fits the sparse `nuisance` effects beside the covariates `kept`, whose effects stay in the records.

    Individuals are random, so that a site where the best lines were grown does not pass for a good site.
    """
    if np.ptp(y) == 0:
        return Adjusted(y, 0.0)
    design = sparse.hstack([nuisance, np.c_[np.ones(len(y)), kept, y - y.mean()]], "csr")
    weighted, members = sparse.diags_array(weights) @ design, indicators(individuals).T
    products, sums, totals = (design.T @ weighted).toarray(), members @ weighted, members @ weights
    used = np.r_[independent_columns(products[:-1, :-1])[0], len(products) - 1]
    products, sums = products[np.ix_(used, used)], sums[:, used]
    products[-1, -1] *= 1 + 1e-9

    def factor(ratio: float) -> Array:
        absorbed = sums.T @ sparse.diags_array(ratio / (1 + ratio * totals)) @ sums
        return np.asarray(cholesky(products - absorbed.toarray()))

    def deviance(log_ratio: float) -> float:
        logs = np.log(factor(np.exp(log_ratio) / weights.mean()).diagonal())
        spread = np.log1p(np.exp(log_ratio) / weights.mean() * totals).sum()
        return float(2 * logs[:-1].sum() + 2 * (len(y) - len(logs) + 1) * logs[-1] + spread)

    ratio = 0.0
    if len(totals) < len(y):
        ratio = np.exp(minimize_scalar(deviance, bounds=(-7, 7), options={"xatol": 1e-3}).x) / weights.mean()
    root, effects = factor(ratio), np.zeros(design.shape[1])
    effects[used[:-1]] = cho_solve((root[:-1, :-1], False), root[:-1, :-1].T @ root[:-1, -1])
    shifts = nuisance @ effects[: nuisance.shape[1]]
    return Adjusted(y - shifts + shifts.mean(), float(ratio))
