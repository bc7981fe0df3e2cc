"""The block model's posterior, by listing every set of SNPs and integrating all else numerically."""

from itertools import product
from math import factorial

import numpy as np
from scipy import integrate, stats
from scipy.special import logsumexp


def bayes_factor(square, product, variance, spread):
    """The likelihood ratio of one effect, averaged over its Laplace prior."""
    prior = stats.laplace(scale=2 * spread * variance)
    peak, reach = product / square, 40 * np.sqrt(variance / square)

    def integrand(effect):
        return np.exp((effect * product - square * effect**2 / 2) / variance + prior.logpdf(effect))

    return integrate.quad(integrand, -abs(peak) - reach, abs(peak) + reach, points=[0, peak], epsabs=0, limit=200)[0]


def prior_probability(states, stay, starts, rarity):
    """Of one pattern of inclusion, averaged over the Beta priors of the transition matrix."""
    quantiles = (np.arange(600) + 0.5) / 600
    enter = stats.beta(1, rarity).ppf(quantiles)[:, None]
    prolong = stats.beta(1, rarity / 10).ppf(quantiles)[None, :]
    probability = np.ones((len(quantiles), len(quantiles)))
    for j, state in enumerate(states):
        before = 0 if starts[j] else states[j - 1]
        chance = prolong if before else enter
        probability *= stay[j] * (state == before) + (1 - stay[j]) * (chance if state else 1 - chance)
    return probability.mean()


def evidence(X, y, degrees):
    """The log marginal likelihood of these SNPs, and their mean effects.

    Lambda is integrated exactly, the variance on a grid, and the effects by importance sampling.
    """
    k = X.shape[1]
    effects, log_proposal = np.zeros((1, 0)), np.zeros(1)
    if k:
        covariance = np.linalg.inv(X.T @ X + 0.3 * np.eye(k))
        centre = covariance @ X.T @ y
        proposal = stats.multivariate_t(centre, covariance * np.mean((y - X @ centre) ** 2), df=3, seed=0)
        effects = proposal.rvs(20_000).reshape(-1, k)
        log_proposal = proposal.logpdf(effects)
    squares = ((y - effects @ X.T) ** 2).sum(axis=1)
    v = np.geomspace(0.02, 10, 50)[:, None]
    log_prior = np.log(factorial(k)) - k * np.log(4 * v) - (k + 1) * np.log1p(np.abs(effects).sum(axis=1) / (2 * v))
    log_weights = logsumexp(log_prior - (degrees + 1) / 2 * np.log(v) - (squares + 1) / (2 * v), axis=0) - log_proposal
    total = logsumexp(log_weights)
    return total - np.log(len(effects)), np.exp(log_weights - total) @ effects


def posterior(X, y, stay, starts, rarity, covariates=None, covariance=None):
    """Each SNP's inclusion probability and mean effect. Missing values are NaN.

    `covariance` is that of the background and the noise together, up to a factor.
    """
    fixed = np.column_stack([np.ones(len(y))] + ([] if covariates is None else [covariates]))
    residual_maker = np.eye(len(y)) - fixed @ np.linalg.pinv(fixed)
    X, y = residual_maker @ np.nan_to_num(X - np.nanmean(X, axis=0)), residual_maker @ y
    unit = y.std()
    if covariance is not None:
        # The noise is the least variance in any direction that the fixed effects leave.
        variances, directions = np.linalg.eigh(residual_maker @ covariance @ residual_maker)
        variances, directions = variances[fixed.shape[1] :], directions[:, fixed.shape[1] :]
        whitener = directions * np.sqrt(variances[0] / variances) @ directions.T
        X, y = whitener @ X, whitener @ y
    patterns = np.array(list(product([False, True], repeat=X.shape[1])))
    log_weights, means = np.zeros(len(patterns)), np.zeros(patterns.shape)
    for row, states in enumerate(patterns):
        log_weights[row], means[row, states] = evidence(X[:, states], y / unit, len(y) - fixed.shape[1])
        log_weights[row] += np.log(prior_probability(states, stay, starts, rarity))
    weights = np.exp(log_weights - logsumexp(log_weights))
    return weights @ patterns, weights @ means * unit
