"""The effects that would otherwise confound the sampler's SNPs: fixed effects, families and the polygenic term."""

from itertools import pairwise, takewhile
from typing import Any

import numpy as np
from scipy.linalg import eigh

import genoframe as gf

from ..shared.mixed.animal_model import AnimalModel
from ..shared.mixed.loci import find_loci
from ..shared.mixed.reml import MixedFit, fit_mixed
from ..shared.mixed.shared_environment import with_families

MOST_DIRECTIONS = 1000
LEAST_EXCESS = 0.05
"""A direction whose variance is less than this share above the noise's counts as noise."""


def background(model: AnimalModel, families: Any, polygenic: bool) -> tuple[AnimalModel, MixedFit]:
    """The model with an effect for each family, and its variances once the clearest loci are taken off."""
    model = with_families(model, families)
    seen = model.observations
    if polygenic and model.fit:
        variances = find_loci(model, model.fit)[1].variances
    else:
        variances = np.r_[0, fit_mixed(model.terms[1:], seen.basis, seen.y, None, seen.pure_error).variances]
    # A chain would magnify the last digits, which depend on the allele that is counted.
    return model, model.refit(start=(variances / variances[-1]).round(3) * np.float32(variances[-1]), tolerance=np.inf)


def directions(model: AnimalModel, fit: MixedFit) -> tuple[gf.Array, gf.Array, gf.Array]:
    """The fit as noise of one variance, plus effects along orthonormal directions among the genotyped.

    It gives the outcome, the directions, and the share of each one's variance that is not noise: 1 for a fixed effect.
    """
    precisions, vectors = eigh(model.precision(fit), driver="evd")
    is_free = precisions < 1e-9 * precisions[-1]
    scores = model.gather(fit.projection @ model.observations.y) @ vectors
    outcome = vectors @ np.divide(scores, precisions, out=np.zeros(len(scores)), where=~is_free)
    count = min(int(np.sum(precisions < (1 - LEAST_EXCESS) * precisions[-1])), int(is_free.sum()) + MOST_DIRECTIONS)
    shares = np.where(is_free, 1, 1 - precisions * np.mean(1 / precisions[count:]))[:count]
    # Where precisions are equal, rounding chooses the directions, and it always chooses their signs.
    starts = np.flatnonzero(np.diff(precisions, prepend=-np.inf) > 1e-9 * precisions[-1])
    for start, stop in takewhile(lambda ends: ends[0] < count, pairwise([*starts, len(vectors)])):
        guides = np.random.default_rng(0).standard_normal((min(stop, count) - start, len(vectors)))
        turn, triangle = np.linalg.qr((guides @ vectors[:, start:stop]).T)
        vectors[:, start : start + len(guides)] = vectors[:, start:stop] @ (turn * np.sign(triangle.diagonal()))
    return outcome, vectors[:, :count], shares.astype(np.float32).astype(float)
