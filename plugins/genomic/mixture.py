"""Marker effects under a prior with heavy tails, as in BayesR, by expectation propagation around GBLUP.

Each SNP's prior is replaced by a normal one with GBLUP's variance and a mean of its own. The means are moved until each
SNP's posterior mean is that of the mixture, given what the others leave. P stays as it is, so a step costs two passes.

In the mixture, 2% of the SNPs hold half of the variance. It is used only if the SNPs' own estimates are more likely
under it than under GBLUP's prior, and the two are then averaged by their posterior probabilities.
"""

import numpy as np
from scipy.special import expit

import genoframe as gf

from ..shared.linear.model import linear_scores
from ..shared.mixed.animal_model import AnimalModel, draws
from ..shared.mixed.reml import N_DRAWS, MixedFit, project

SHARES, SIZES = np.array([[0.98], [0.02]]), np.array([[0.5], [25.5]])
"""The share of the SNPs in each class, and its variance as a multiple of GBLUP's: 2% of them hold half of it."""
N_STEPS, STEP_SIZES = 10, 0.5 ** np.arange(7)
SETTLED = 1e-3
"""A step is not worth taking once its squares, in each SNP's standard errors, sum to less than this."""


def _information(model: AnimalModel, fit: MixedFit) -> gf.Array:
    """z'Pz for each SNP, as the mean square of its products with random vectors of covariance P."""
    probes = draws(fit.projection, N_DRAWS) if fit.draws is None else fit.draws
    products = model.kinship.marker_effects(model.gather(probes).T) * model.kinship.scale
    return np.asarray(np.einsum("ij,ij->j", products, products) / N_DRAWS)


def prior_means(model: AnimalModel, fit: MixedFit) -> gf.Array:
    """Each SNP's prior mean: with these effects subtracted from the trait, GBLUP gives the rest of the posterior."""
    kinship, information = model.kinship, _information(model, fit)
    variance = fit.variances[0] / kinship.scale
    is_known = information > 1e-6 * information.max()
    information = np.where(is_known, information, 1)
    # A SNP's precision without its own prior, in units of that prior's.
    precisions = variance * information / np.maximum(1 - variance * information, 0.05)
    shrinkages = SIZES * precisions / (1 + SIZES * precisions)
    logs = np.log(SHARES) + np.log1p(-shrinkages) / 2

    def scores_of(weights: gf.Array) -> gf.Array:
        return kinship.marker_effects(model.gather(weights)) * kinship.scale

    def move(means: gf.Array, scores: gf.Array) -> gf.Array:
        """The change of each prior mean that would give the SNP the mixture's posterior mean."""
        estimates = means + scores / information
        odds = logs + shrinkages * (precisions * estimates**2 / (2 * variance))
        chances = np.exp(odds - odds.max(axis=0))
        shrinkage = (chances * shrinkages).sum(axis=0) / chances.sum(axis=0)
        return np.asarray((estimates * (shrinkage * (1 + precisions) - precisions) - means) * is_known)

    means, scores = np.zeros(len(information)), scores_of(fit.weights)
    squares = precisions * (scores / information) ** 2 / (2 * variance)
    normal = squares * precisions / (1 + precisions) - np.log1p(precisions) / 2
    # Heavy tails cost accuracy where all effects are small, so the SNPs' own estimates must support them.
    evidence = (np.logaddexp.reduce(logs + shrinkages * squares) - normal) @ is_known
    if evidence <= 0:
        return means
    step = move(means, scores)
    for _ in range(N_STEPS):
        if step**2 @ information < SETTLED:
            break
        values = linear_scores(kinship.X, kinship.means, step, kinship.n_jobs)
        change = scores_of(project(fit.projection, model.lift(values)))
        # Linked SNPs would all take up the same effect, so the step is cut where it overshoots.
        for size in STEP_SIZES:
            following = move(means + size * step, scores - size * change)
            if following @ (step * information) > 0:
                break
        means, scores, step = means + size * step, scores - size * change, following
    # The two priors are averaged by their posterior probabilities. Linked SNPs repeat one another's evidence, as many
    # times as their squared correlations with a SNP sum to.
    sum_of_squares = np.einsum("ij,ij->i", kinship.genomic, kinship.genomic).sum(dtype=float)
    repeats = is_known.sum() * sum_of_squares / kinship.genomic.size
    return np.asarray(means * expit(evidence / max(repeats, 1)))
