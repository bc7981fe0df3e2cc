"""From the sampled signals to loci, each with its probability and its credible set.

A locus is the signal among the SNPs that have an r^2 of 0.25 or more with its lead, and its probability is the share of
the draws that have one. Two loci with an r^2 of 0.5 and effects in one direction are joined, since they may flank one
untyped variant.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, log_expit

import genoframe as gf

from ..shared.mixed.scan import LINKED
from .signals import Draws

COVERAGE = 0.95
SUGGESTIVE = 0.5
"""A less probable locus is dropped."""
ONE_PEAK = 0.5
"""Two loci whose lead SNPs have this r^2, and whose effects go the same way, are taken to flank one untyped variant."""


@dataclass(frozen=True)
class Locus:
    snps: gf.Array
    """The credible set, the likeliest SNP first."""
    shares: gf.Array
    """Each one's probability of being the SNP with the effect, if the locus is real."""
    log_odds: gf.Array
    """The log odds of the locus given the others, in each sweep that has it."""
    n_sweeps: int
    discount: float = 0.0
    """By how much those log odds are too high, where residuals are far from normal."""

    @property
    def lead(self) -> int:
        return int(self.snps[0])

    @property
    def probability(self) -> float:
        """The share of the sweeps that have it, each weighed by what the discount leaves of its probability."""
        kept = expit(self.log_odds - self.discount) * np.exp(-log_expit(self.log_odds))
        return float(kept.sum() / self.n_sweeps)


def gather_loci(draws: Draws, units: gf.Array) -> list[Locus]:
    """The likeliest SNP claims the signal of each sweep that is most closely linked to it, and then the next does.

    `units` has the SNPs' genotypes as centred rows of length 1.
    """
    loci, free = [], np.arange(len(draws.snps))
    # SNPs with the same genotypes have the same product with any vector, and must get the same share.
    probe = np.random.default_rng(0).standard_normal(units.shape[1])
    copies = np.unique(np.abs(units @ probe).round(9), return_inverse=True)[1]
    while len(free) >= SUGGESTIVE * draws.n_sweeps:
        linkage = (units @ units[np.bincount(draws.snps[free]).argmax()]) ** 2
        near = free[linkage[draws.snps[free]] >= LINKED]
        near = near[np.argsort(-linkage[draws.snps[near]].round(5), kind="stable")]
        # Each sweep gives up only its most closely linked signal.
        claimed = near[np.unique(draws.sweeps[near], return_index=True)[1]]
        free = np.setdiff1d(free, claimed)
        if len(claimed) >= SUGGESTIVE * draws.n_sweeps:
            places = sum((draws.places[row] for row in claimed), np.zeros(len(units))) * (linkage >= LINKED)
            places = (np.bincount(copies, places) / np.bincount(copies))[copies]
            loci.append(Locus(*credible_set(places / places.sum()), draws.log_odds[claimed], draws.n_sweeps))
    return loci


def credible_set(shares: gf.Array) -> tuple[gf.Array, gf.Array]:
    """The fewest SNPs that hold 95% of the probability, and their shares. SNPs that tie are in or out together."""
    rounded = shares.round(6)
    order = np.argsort(-rounded, kind="stable")
    last = order[min(int(np.searchsorted(shares[order].cumsum(), COVERAGE)), len(order) - 1)]
    chosen = order[rounded[order] >= max(rounded[last], 1e-6)]
    return chosen, shares[chosen]


def joined_where_one_peak(loci: list[Locus], units: gf.Array, z: gf.Array) -> list[Locus]:
    """The loci, with those that flank one variant joined. `z` is each lead's z-score, given the other leads."""
    joined: dict[int, Locus] = {}
    for index in np.argsort(-np.abs(z), kind="stable").tolist():
        locus = loci[index]
        for stronger, other in joined.items():
            correlation = units[locus.lead] @ units[other.lead]
            if correlation * np.sign(z[index] * z[stronger]) >= np.sqrt(ONE_PEAK):
                snps, shares = np.r_[other.snps, locus.snps], np.r_[other.shares, locus.shares] / 2
                firsts = np.sort(np.unique(snps, return_index=True)[1])
                surer = max(other, locus, key=lambda one: one.probability)
                joined[stronger] = replace(surer, snps=snps[firsts], shares=np.bincount(snps, shares)[snps[firsts]])
                break
        else:
            joined[index] = locus
    return list(joined.values())
