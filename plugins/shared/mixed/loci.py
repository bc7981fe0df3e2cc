"""Loci of large effect, as a sum of single effects (Wang et al. 2020) beside the polygenic term.

Up to 20 are sought among the 500 SNPs with the highest score statistics. Each has its own prior variance, and counts by
the posterior probability that it exists, allowing for a search over all SNPs.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

import genoframe as gf

from ..linear.model import linear_scores
from .animal_model import AnimalModel
from .reml import ROUGHLY, MixedFit, project

MOST_LOCI, CANDIDATES = 20, 500
ROUNDS = 2
"""The first takes the loci out of the polygenic variance, which gives the second more power."""
PRIOR_SIZES = np.geomspace(3, 3000, 11)
"""Prior variances of an effect, as multiples of its squared standard error."""
PRIOR_ODDS = 0.25
"""The prior odds of one more locus. Each counts by its posterior probability, as most that barely pass are chance."""
LEAST_LOG_ODDS = -2
"""A locus that is less likely than this is left out."""
MOST_SWEEPS, SETTLED = 20, 0.01


class Loci(NamedTuple):
    effects: gf.Array
    """Posterior means, for every SNP."""
    leads: gf.Array
    """The likeliest SNP of each locus that is more likely than not."""
    probabilities: gf.Array
    """The probability that the lead SNP is the one with the effect."""
    uncertainty: float
    """The posterior variance of the loci's part of a sample's value."""


def single_effects(information: gf.Array, scores: gf.Array, n_snps: int) -> tuple[gf.Array, gf.Array, gf.Array]:
    """From Z'PZ and Z'Py of some candidates among `n_snps`: each locus's probabilities, means and variances."""
    own = np.maximum(information.diagonal(), 1e-300)
    priors = PRIOR_SIZES[:, None] / np.median(own)
    posteriors = 1 / (own + 1 / priors)
    penalties = np.log(posteriors / priors) / 2 - np.log(n_snps)
    left = scores.copy()
    probabilities, means, variances, explained = np.zeros((4, MOST_LOCI, len(scores)))
    for _ in range(MOST_SWEEPS):
        before = left.copy()
        effects = (probabilities * means).sum(axis=0)
        for locus in range(MOST_LOCI):
            left += explained[locus]
            logs = penalties + posteriors * left**2 / 2
            factors = np.exp(logs - logs.max())
            totals = factors.sum(axis=1)
            size = int(totals.argmax())
            log_odds = logs.max() + np.log(totals.mean() * PRIOR_ODDS)
            exists = expit(log_odds) * (log_odds > LEAST_LOG_ODDS)
            probabilities[locus] = factors[size] / totals[size] * exists
            variances[locus] = posteriors[size]
            means[locus] = posteriors[size] * left
            explained[locus] = information @ (probabilities[locus] * means[locus])
            left -= explained[locus]
            if not probabilities[locus:].any():
                break
        if (before - left) @ ((probabilities * means).sum(axis=0) - effects) < SETTLED:
            break
    is_kept = probabilities.any(axis=1)
    return probabilities[is_kept], means[is_kept], variances[is_kept]


def find_loci(model: AnimalModel, fit: MixedFit, kernels: Sequence[gf.Array] = ()) -> tuple[Loci | None, MixedFit]:
    """The loci of large effect, if there are any, and the fit to the trait with their effects subtracted."""
    X, means = model.kinship.X, model.kinship.means
    loci = None
    spreads = gf.as_matrix(X).moments().variances
    for _ in range(ROUNDS):
        weights = model.gather(project(fit.projection, model.observations.y))
        scores = model.kinship.marker_effects(weights) * model.kinship.scale
        # Their information is nearly in proportion to their variance, which is enough to pick the candidates.
        strengths = (scores**2 / (spreads + 0.01 * spreads.mean() + 1e-30)).astype(np.float32)
        n_candidates = min(CANDIDATES, np.count_nonzero(strengths))
        columns = np.sort(np.argsort(-strengths, kind="stable")[:n_candidates])
        if not len(columns):
            break
        Z = gf.centred(X[:, columns], means[columns])
        lifted = model.lift(Z)
        information = lifted.T @ project(fit.projection, lifted)
        shares, sizes, variances = single_effects(information, scores[columns], X.shape[1])
        if not len(shares):
            break
        effects = np.bincount(columns, (shares * sizes).sum(axis=0), X.shape[1])
        second_moments = ((shares * (sizes**2 + variances)) @ Z.var(axis=0)).sum()
        uncertainty = second_moments - (Z @ (shares * sizes).T).var(axis=0).sum()
        likely = shares[shares.sum(axis=1) > 0.5]
        loci = Loci(effects, columns[likely.round(9).argmax(axis=1)], likely.max(axis=1), float(uncertainty))
        before = fit.variances
        fit = model.refit(linear_scores(X, means, effects), kernels, fit.variances if kernels else fit, ROUGHLY)
        # At the same variances, another round would find the same loci.
        if np.allclose(fit.variances, before, 1e-12, 0):
            break
    return loci, fit
