"""The effects that would otherwise confound the sampler's SNPs: fixed effects, families and the polygenic term."""

from dataclasses import replace
from itertools import pairwise, takewhile
from typing import Any

import numpy as np
from scipy.linalg import eigh, solve

import genoframe as gf

from ..shared.mixed.animal_model import AnimalModel
from ..shared.mixed.loci import find_loci
from ..shared.mixed.observations import members
from ..shared.mixed.reml import MixedFit, fit_mixed

SHORTEST_GENOME = {"kb": 10_000, "cM": 10}
MOST_DIRECTIONS = 1000
LEAST_EXCESS = 0.05
"""A direction whose variance is less than this share above the noise's counts as noise."""


def is_one_region(layout: gf.Layout) -> bool:
    """Whether the SNPs span so short a stretch that a polygenic term would absorb the very haplotypes sought."""
    return not np.ptp(layout.chromosomes) and np.ptp(layout.places) < SHORTEST_GENOME[layout.unit]


def background(model: AnimalModel, families: Any, polygenic: bool) -> tuple[AnimalModel, MixedFit]:
    """The model with an effect for each family, and its variances once the clearest loci are taken off."""
    model = model if families is None else _with_families(model, families)
    seen = model.observations
    if polygenic and model.fit:
        variances = find_loci(model, model.fit)[1].variances
    else:
        variances = np.r_[0, fit_mixed(model.terms[1:], seen.basis, seen.y, None, seen.pure_error).variances]
    # A chain would magnify the last digits, which depend on the allele that is counted.
    return model, model.refit(start=(variances / variances[-1]).round(3) * np.float32(variances[-1]), tolerance=np.inf)


def _with_families(model: AnimalModel, families: Any) -> AnimalModel:
    records = model.records
    codes = np.unique(np.r_[-1, gf.per_sample("families", families, records.n_samples)], return_inverse=True)[1][1:] - 1
    if len(np.unique(codes)) < 2:
        return model
    random = {" family": np.r_[codes, -1][np.minimum(records.individuals, records.n_samples)], **records.random}
    # Families that were found, or written down, have mistakes. What the genotypes predict of them has fewer.
    related = model.kinship.matrix.astype(float)
    named = members(np.r_[codes, np.full(len(related) - len(codes), -1)], codes.max() + 1).toarray()
    predicted = related @ solve(related + np.eye(len(related)), named, assume_a="pos")
    kernel = predicted @ predicted.T
    records = replace(records, weights=records.weights * model.mean_weight, random=random)
    return AnimalModel(model.kinship, records, {" likely family": kernel / max(kernel.diagonal().mean(), 1e-12)})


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
