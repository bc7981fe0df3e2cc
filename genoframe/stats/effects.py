"""Each feature's own relation to the outcome, on a scale that cohorts and platforms share."""

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from ..base.arrays import Array, centred, column_means


def correlations(values: Array, residuals: Array) -> Array:
    """Correlate each feature with the outcome.

    Parameters
    ----------
    values : ndarray of shape (n_samples, n_features)
        A missing value counts as the mean.
    residuals : ndarray of shape (n_samples,) or (n_samples, k)
        The outcome's residuals.

    Returns
    -------
    ndarray of shape (n_features, k)
        Pearson's r, or 0 where either is constant.
    """
    values, residuals = centred(values, column_means(values)), np.c_[residuals] - np.mean(residuals, axis=0)
    sizes = np.outer(np.sqrt(np.einsum("ij,ij->j", values, values)), np.linalg.norm(residuals, axis=0))
    return np.asarray(np.divide(values.T @ residuals, sizes, out=np.zeros_like(sizes), where=sizes > 1e-12))


def fisher_limits(effects: Array, n_samples: int) -> tuple[Array, Array]:
    """The 95% limits of correlations."""
    centres = np.arctanh(effects.clip(-1 + 1e-9, 1 - 1e-9))
    margin = ndtri(0.975) / np.sqrt(max(n_samples - 3, 0.1))
    return np.tanh(centres - margin), np.tanh(centres + margin)


def less_means(values: Array, codes: Array, weights: Array | None = None) -> Array:
    """Each column less its mean among the rows that share a code."""
    codes = np.unique(codes, return_inverse=True)[1]
    if weights is None:
        weights = np.ones(len(codes))
    members = sparse.csr_array((weights, (codes, np.arange(len(codes)))))
    return np.asarray(values - (members @ values / np.bincount(codes, weights)[:, None])[codes])
