"""Samples which SNPs have an effect of their own, from their scores and information, with the effects integrated out.

The model is a sum of single effects (Wang et al. 2020). It is sampled exactly, not fitted by a variational bound, so a
SNP's probability allows for the doubt about its neighbours' effects.
"""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from math import log
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

import genoframe as gf

MOST_SIGNALS = 40
SIZES = np.array([[16.0], [128.0], [1024.0]])
"""Prior variances of an effect, over its squared standard error. Smaller effects are left to the polygenic term."""
SIZE_SHARES = np.array([[4], [2], [1]]) / 7
ONE_MORE = 0.5
"""The prior odds of one more signal in the genome."""
BURN_IN = 10
REMEMBERED = 256


@dataclass(frozen=True)
class Statistics:
    """All that the trait says about some SNPs Z, beside a background whose projection matrix is P."""

    information: gf.Array
    """Z'PZ."""
    scores: gf.Array
    """Z'Py."""
    total: float
    """y'Py."""
    freedom: int

    @cached_property
    def marginal(self) -> gf.Array:
        """Each SNP's own information, side by side in memory."""
        return self.information.diagonal().copy()

    @cached_property
    def shrinkage(self) -> gf.Array:
        """The prior precision of an effect, for each size and SNP."""
        return np.asarray(self.marginal / SIZES)


class Prior(NamedTuple):
    """Where signals are expected."""

    n_snps: int
    """The number of SNPs in the genome. Those that are sampled are the likeliest of them."""
    chromosomes: gf.Array
    """A code for each SNP."""
    favour: gf.Array
    """For each SNP, the factor on its prior odds while its chromosome has no signal."""


class Draws(NamedTuple):
    """A row for each signal of each sweep."""

    n_sweeps: int
    sweeps: gf.Array
    snps: gf.Array
    log_odds: gf.Array
    """The log odds that there is one signal more than the others of that sweep."""
    places: list[gf.Array]
    """The probability of each SNP being that signal, given the others."""


class _Choice(NamedTuple):
    """The posterior of one further signal: whether there is one, at which SNP, and of which size."""

    log_odds: float
    cumulative: gf.Array
    """The running sum of the SNPs' weights."""
    weights: gf.Array
    """The weight of each size, in a column for each SNP."""
    places: gf.Array

    def drawn(self, place: float, size: float) -> int:
        """From two uniform numbers, a SNP times the number of sizes, plus its size."""
        snp = int(self.cumulative.searchsorted(place * self.cumulative[-1]))
        sums = list(accumulate(self.weights[:, snp].tolist()))
        return snp * len(SIZES) + bisect_left(sums, size * sums[-1])


def _one_more(statistics: Statistics, prior: Prior, others: tuple[int, ...]) -> _Choice:
    """The posterior of a further signal. Each of the `others` is a SNP times the number of sizes, plus its size."""
    information, marginal = statistics.information, statistics.marginal
    own, scores, total = marginal, statistics.scores, statistics.total
    snps, sizes = np.divmod(np.array(others, int), len(SIZES))
    if others:
        rows = information[snps]
        root = lapack.dpotrf(rows[:, snps] + np.diag(marginal[snps] / SIZES[sizes, 0]), lower=True)[0]
        inverse = lapack.dtrtri(root, lower=True)[0]
        rows, explained = inverse @ rows, inverse @ scores[snps]
        own = np.maximum(own - np.einsum("ij,ij->j", rows, rows), 0)
        scores, total = scores - explained @ rows, total - explained @ explained
    # Single precision is twice as quick, and is enough for each SNP's odds against the best one's.
    precisions = own + statistics.shrinkage
    left = np.maximum(1 - scores**2 / total / precisions, 1e-12)
    left[:, snps] = 1
    least = left.min()
    # The scale of the background is integrated out too, which matters in a small cross.
    logs = np.log((left / least).astype(np.float32)) * (-statistics.freedom / 2)
    weights = np.exp(np.maximum(logs, -60)) * np.sqrt(statistics.shrinkage / precisions, dtype=np.float32)
    weights *= SIZE_SHARES.astype(np.float32)
    is_first = np.bincount(prior.chromosomes[snps], minlength=prior.chromosomes.max() + 1) == 0
    places = weights.sum(axis=0) * np.where(is_first[prior.chromosomes], prior.favour, 1)
    places[snps] = 1e-300
    cumulative = np.cumsum(places)
    log_odds = log(cumulative[-1] * ONE_MORE * (len(others) + 1) / prior.n_snps) - log(least) * statistics.freedom / 2
    return _Choice(log_odds, cumulative, weights, (places / cumulative[-1]).astype(np.float32))


def sample_signals(statistics: Statistics, prior: Prior, n_chains: int, n_sweeps: int, seed: int) -> Draws:
    """Gibbs sampling over slots, each of which is empty or holds a SNP."""

    @lru_cache(REMEMBERED)
    def choice_given(others: tuple[int, ...]) -> _Choice:
        return _one_more(statistics, prior, others)

    rng, kept = np.random.default_rng(seed), []
    for chain in range(n_chains):
        slots: dict[int, int] = {}
        for sweep in range(-BURN_IN, n_sweeps):
            # A logistic variate falls under the log odds with just their probability.
            hurdles, pairs = rng.logistic(size=MOST_SIGNALS).tolist(), rng.random((MOST_SIGNALS, 2)).tolist()
            for slot, (hurdle, uniforms) in enumerate(zip(hurdles, pairs, strict=True)):
                slots.pop(slot, None)
                choice = choice_given(tuple(sorted(slots.values())))
                # Any of the empty slots could hold the further signal.
                if hurdle < choice.log_odds - log(MOST_SIGNALS - len(slots)):
                    slots[slot] = choice.drawn(*uniforms)
                    if sweep >= 0:
                        snp = slots[slot] // len(SIZES)
                        kept.append((chain * n_sweeps + sweep, snp, choice.log_odds, choice.places))
    sweeps, snps, log_odds = (np.array([row[column] for row in kept]) for column in range(3))
    return Draws(n_chains * n_sweeps, sweeps.astype(int), snps.astype(int), log_odds, [row[3] for row in kept])
