"""Each individual's mean over its records, net of the environments that it happened to be in."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve, cholesky, lapack
from scipy.optimize import minimize_scalar

from ..base.arrays import Array
from .residual_variances import Residuals, environment_weights


def indicators(labels: Array) -> Any:
    """Make the design matrix of a factor, with a column for every level.

    Parameters
    ----------
    labels : ndarray of shape (n_records,)
        Each record's level.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_records, n_levels)
        1 where a record has a level, and otherwise 0. The levels are in sorted order.
    """
    codes = np.unique(labels, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))


def independent_columns(products: Array) -> tuple[Array, Array]:
    """Find linearly independent columns of a design matrix A, by a pivoted Cholesky factorisation.

    Parameters
    ----------
    products : ndarray of shape (n_columns, n_columns)
        The cross-products `A.T @ A`.

    Returns
    -------
    columns : ndarray of int of shape (rank,)
        The positions of columns that span A, in the order of the pivots.
    factor : ndarray of shape (rank, n_columns)
        A matrix T for which `T.T @ T` equals `products`, and `T[:, columns]` is upper triangular.
    """
    scales = np.sqrt(np.maximum(products.diagonal(), 1e-300))
    factor, order, rank, _ = lapack.dpstrf(products / scales / scales[:, None], tol=1e-10)
    return order[:rank] - 1, np.triu(factor[:rank])[:, np.argsort(order)] * scales


class Adjusted(NamedTuple):
    """Records with their nuisance effects removed, as `adjust` returns them."""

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
    """Remove nuisance effects, such as those of environments, from phenotype records.

    The effects are fixed effects in a mixed model, fitted by REML, in which individuals are random. So a site where the
    best lines were grown does not pass for a good site.

    Parameters
    ----------
    y : ndarray of shape (n_records,)
        The measured values, with none missing.
    individuals : ndarray of shape (n_records,)
        The id or code of each record's individual.
    weights : ndarray of shape (n_records,)
        Each record's weight, which is inversely proportional to its residual variance.
    nuisance : sparse matrix of shape (n_records, n_effects)
        The design of the effects to remove, such as `indicators(environments)`. Columns may be redundant.
    kept : ndarray of shape (n_records, n_covariates)
        Covariates that are fitted too, but whose effects stay in the records. It may have no columns.

    Returns
    -------
    Adjusted
        A named tuple. `values` holds the records less their nuisance effects, with the overall mean unchanged. `ratio`
        is the variance between individuals over the residual variance, or 0 if no individual has two records. Its
        method `means(owners, weights, count)` gives each individual's mean and relative precision.
    """
    if np.ptp(y) == 0:
        return Adjusted(y, 0.0)
    shifts, _, ratio = _fitted(y, individuals, weights, nuisance, kept)
    return Adjusted(y - shifts + shifts.mean(), ratio)


def replicated_weights(
    y: Array,
    individuals: Array,
    weights: Array,
    nuisance: Any,
    kept: Array,
    environments: Array | None,
    values: Array | None = None,
) -> Array:
    """Adjust the weights for each environment's residual variance, in the model of `adjust`.

    That model tells noise from differences between individuals by their repeats, so without any they stay as they are.
    `values` are predictions of each record that owe nothing to it. By default they are from its individual's others.
    """
    owners = np.unique(individuals, return_inverse=True)[1]
    if environments is None or owners.max() + 1 == len(y) or np.ptp(y) == 0:
        return weights
    places = np.unique(environments, return_inverse=True)[1]

    def fit(weights: Array) -> Residuals:
        _, net, ratio = _fitted(y, owners, weights, nuisance, kept)
        totals, sums = np.bincount(owners, weights)[owners], np.bincount(owners, weights * net)[owners]
        shrinkage = ratio / (1 + ratio * totals)
        # The leverages of the individual and of the environment's mean. Their product is exact in a balanced trial.
        freedoms = (1 - weights * shrinkage) * (1 - weights / np.bincount(places, weights)[places])
        others = ratio * (sums - weights * net) / (1 + ratio * (totals - weights))
        return net - shrinkage * sums, freedoms, others if values is None else values

    return environment_weights(y, places, weights, fit)


def _fitted(y: Array, individuals: Array, weights: Array, nuisance: Any, kept: Array) -> tuple[Array, Array, float]:
    """Each record's nuisance effects, what all the fixed effects leave of it, and the ratio of the variances."""
    design = sparse.hstack([nuisance, np.c_[np.ones(len(y)), kept, y - y.mean()]], "csr")
    weighted = sparse.diags_array(weights) @ design
    members = indicators(individuals).T
    products = (design.T @ weighted).toarray()
    sums, totals = members @ weighted, members @ weights
    used = np.r_[independent_columns(products[:-1, :-1])[0], len(products) - 1]
    products, sums = products[np.ix_(used, used)], sums[:, used]
    products[-1, -1] *= 1 + 1e-9

    def factor(ratio: float) -> Array:
        """The Cholesky factor of the cross-products, once the individuals' random effects are absorbed."""
        absorbed = sums.T @ sparse.diags_array(ratio / (1 + ratio * totals)) @ sums
        return np.asarray(cholesky(products - absorbed.toarray()))

    def deviance(log_ratio: float) -> float:
        """Minus twice the restricted log likelihood, up to a constant, with the residual variance profiled out."""
        logs = np.log(factor(np.exp(log_ratio) / weights.mean()).diagonal())
        spread = np.log1p(np.exp(log_ratio) / weights.mean() * totals).sum()
        return float(2 * logs[:-1].sum() + 2 * (len(y) - len(logs) + 1) * logs[-1] + spread)

    ratio = 0.0
    if len(totals) < len(y):
        ratio = np.exp(minimize_scalar(deviance, bounds=(-7, 7), options={"xatol": 1e-3}).x) / weights.mean()
    root, effects = factor(ratio), np.zeros(design.shape[1])
    effects[used[:-1]] = cho_solve((root[:-1, :-1], False), root[:-1, :-1].T @ root[:-1, -1])
    return nuisance @ effects[: nuisance.shape[1]], y - y.mean() - design @ effects, float(ratio)
