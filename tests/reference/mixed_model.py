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


def relationship_matrix(parents):
    """Henderson's tabular method. `parents` has each individual's two, as earlier positions or -1."""
    A = np.zeros((len(parents) + 1, len(parents) + 1))
    for child, (sire, dam) in enumerate(parents):
        A[child, :child] = A[:child, child] = (A[sire, :child] + A[dam, :child]) / 2
        A[child, child] = 1 + A[sire, dam] / 2
    return A[:-1, :-1]


def single_step_inverse(A, genotyped, G):
    """The inverse of H, after Aguilar et al. (2010), with G scaled to the mean and the mean diagonal of A22."""
    A22 = A[np.ix_(genotyped, genotyped)]
    a, b = np.linalg.solve([[1, np.diag(G).mean()], [1, G.mean()]], [np.diag(A22).mean(), A22.mean()])
    inverse = np.linalg.inv(A)
    inverse[np.ix_(genotyped, genotyped)] += np.linalg.inv(a + b * G) - np.linalg.inv(A22)
    return inverse


def animal_blup(fixed, Z, inverse, y, ratio):
    """Henderson's equations: the breeding values, and their error variances over the noise's."""
    both, q = np.hstack([fixed, Z]), fixed.shape[1]
    errors = np.linalg.inv(both.T @ both + block_diag(np.zeros((q, q)), ratio * inverse))
    return (errors @ both.T @ y)[q:], np.diag(errors)[q:]


def dense_reml(kernels, fixed, y):
    """The variances, and P y. The last kernel is the noise's."""
    contrasts = null_space(fixed.T)
    projected, z = [contrasts.T @ kernel @ contrasts for kernel in kernels], contrasts.T @ y

    def deviance(logs):
        covariance = np.tensordot(np.exp(logs), projected, 1)
        return np.linalg.slogdet(covariance)[1] + z @ np.linalg.solve(covariance, z)

    variances = np.exp(minimize(deviance, np.full(len(kernels), np.log(z.var() / len(kernels))), method="L-BFGS-B").x)
    return variances, contrasts @ np.linalg.solve(np.tensordot(variances, projected, 1), z)


def wald_test(x, kernel, fixed, y):
    """One SNP as a fixed effect, with the variance ratio fitted by REML without it: its effect and standard error."""
    design = np.c_[fixed, x]
    genetic, noise = dense_reml([kernel, np.eye(len(y))], fixed, y)[0]
    precision = np.linalg.inv(genetic * kernel + noise * np.eye(len(y)))
    covariance = np.linalg.inv(design.T @ precision @ design)
    effects = covariance @ design.T @ precision @ y
    scale = (y - design @ effects) @ precision @ (y - design @ effects) / (len(y) - design.shape[1])
    return effects[-1], (scale * covariance[-1, -1]) ** 0.5
