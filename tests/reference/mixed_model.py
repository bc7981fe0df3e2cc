"""REML by a general optimiser, and BLUP from Henderson's equations on the markers."""

import numpy as np
from scipy.linalg import block_diag, null_space
from scipy.optimize import minimize
from scipy.stats import multivariate_normal


def restricted_likelihood(variances, kernels, fixed, y):
    contrasts = null_space(fixed.T)
    covariance = sum(v * kernel for v, kernel in zip(variances, [*kernels, np.eye(len(y))], strict=True))
    return multivariate_normal(cov=contrasts.T @ covariance @ contrasts).logpdf(contrasts.T @ y)


def reml(kernels, fixed, y):
    start = np.full(len(kernels) + 1, y.var() / 3)
    bounds = [(1e-3, None), *[(0, None)] * (len(kernels) - 1), (1e-3, None)]
    return minimize(lambda variances: -restricted_likelihood(variances, kernels, fixed, y), start, bounds=bounds).x


def marker_blup(Z, fixed, y, marker_variance, noise_variance):
    """The fixed effects, the markers' effects, and the error covariance of the markers' effects."""
    both, q = np.hstack([fixed, Z]), fixed.shape[1]
    inverse = np.linalg.inv(
        both.T @ both / noise_variance + block_diag(np.zeros((q, q)), np.eye(Z.shape[1]) / marker_variance)
    )
    solution = inverse @ both.T @ y / noise_variance
    return solution[:q], solution[q:], inverse[q:, q:]


def centred_products(first, second, means):
    left, right = (np.where(calls == -127, 0, calls - means) for calls in (first, second))
    return left @ right.T
