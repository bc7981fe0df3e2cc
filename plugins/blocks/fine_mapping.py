"""Finds a trait's loci beside the polygenic term, which keeps the small effects around a locus from misplacing it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

import genoframe as gf

from ..shared.linear.relationship import column_products
from ..shared.mixed.animal_model import AnimalModel
from ..shared.mixed.reml import MixedFit, Term, fit_mixed
from ..shared.mixed.saddlepoint import residuals_of
from ..shared.mixed.scan import LINKED, Scan, is_one_region, variances_beside
from .credible_sets import SUGGESTIVE, Locus, gather_loci, joined_where_one_peak
from .signals import MOST_SIGNALS, Prior, Statistics, sample_signals

MOST_ROUNDS = 4
"""A round fits the background beside the loci, and then the loci beside the background."""
UNLINKED = 0.05
"""SNPs with a lower r^2 do not owe their significance to each other."""
ROUGH_SWEEPS, N_CHAINS, N_SWEEPS = 30, 4, 125
LEAST_STRENGTH, MOST_CANDIDATES = 1 / 3, 4000
"""A SNP is a candidate if its chi-squared statistic is that share of the largest, given all loci or all but one."""


@dataclass(frozen=True)
class Background:
    """A model with the variances that remain beside the loci."""

    model: AnimalModel
    fit: MixedFit

    def genotypes(self, snps: gf.Array) -> gf.Array:
        return gf.centred(self.model.kinship.X[:, snps], self.model.kinship.means[snps])

    def statistics(self, Z: gf.Array) -> Statistics:
        observations, lifted = self.model.observations, self.model.lift(Z)
        total = self.fit.weights @ (observations.y - self.fit.fixed_part)
        freedom = len(observations.y) - observations.basis.shape[1]
        return Statistics(lifted.T @ (self.fit.projection @ lifted), self.fit.weights @ lifted, float(total), freedom)


class Joint(NamedTuple):
    """Some SNPs as fixed effects of one model."""

    effects: gf.Array
    errors: gf.Array
    inverse: gf.Array
    """The inverse of their information matrix."""
    left: float
    """What they leave of y'Py."""

    @classmethod
    def of(cls, statistics: Statistics, snps: gf.Array) -> "Joint":
        information = statistics.information[np.ix_(snps, snps)]
        inverse = np.linalg.inv(information + 1e-9 * np.diag(information.diagonal()))
        effects = inverse @ statistics.scores[snps]
        left = max(statistics.total - effects @ statistics.scores[snps], 1e-12 * statistics.total)
        return cls(effects, np.sqrt(inverse.diagonal() * left / max(statistics.freedom - len(snps), 1)), inverse, left)


class FineMap(NamedTuple):
    loci: list[Locus]
    """The most certain first. Their SNPs are columns of the genotypes."""
    effects: gf.Array
    """The effect of each lead SNP, given the others."""
    errors: gf.Array
    background: Background


def fine_map(model: AnimalModel, scan: Scan, layout: gf.Layout, parts: gf.Array, seed: int) -> FineMap:
    """Find the loci. `layout` has the SNPs that could be tested, and `parts` each column's chromosome in the scan.

    In a cross, a few loci look much like a polygenic term, which would then hide them all. So a chromosome on which the
    scan has a peak is expected to hold a locus, and the polygenic variance is what remains beside those peaks.
    """
    order, chromosomes = layout.order, parts + 1
    peaks = peaks_of(scan, order, chromosomes)
    leads = _with_unlinked(model, peaks, _significant(scan, order))
    shares = np.bincount(chromosomes[order], minlength=chromosomes.max() + 1) / len(order)
    favour = np.ones(len(shares))
    favour[chromosomes[peaks]] = 1 / shares[chromosomes[peaks]]
    observations, terms, fit = model.observations, model.terms, model.fit
    # In a panel so small that each SNP can be a signal, a polygenic term would only be their rival.
    if is_one_region(layout) or len(order) <= MOST_SIGNALS:
        terms = terms[1:]
        fit = fit_mixed(terms, observations.basis, observations.y, None, observations.pure_error)
    assert fit
    for rounds_left in reversed(range(MOST_ROUNDS)):
        background = _background(model, terms, leads, fit)
        fit = background.fit
        snps = _candidates(background, scan, order, leads)
        Z = background.genotypes(snps)
        prior = Prior(len(order), chromosomes[snps], favour[chromosomes[snps]])
        statistics = background.statistics(Z)
        units = gf.unit_rows(Z.T)
        if not rounds_left:
            break
        draws = sample_signals(statistics, prior, 1, ROUGH_SWEEPS, seed)
        rough = snps[_leads(gather_loci(draws, units))]
        # A chromosome with no locus yet keeps its peak as a lead.
        rough = np.r_[rough, peaks[~np.isin(chromosomes[peaks], chromosomes[rough])]]
        now, before = (gf.unit_rows(background.genotypes(one).T) for one in (rough, leads))
        if len(rough) == len(leads) and ((now @ before.T) ** 2 >= LINKED).any(axis=1).all():
            break
        leads = rough
    loci = gather_loci(sample_signals(statistics, prior, N_CHAINS, N_SWEEPS, seed), units)
    joint = Joint.of(statistics, _leads(loci))
    loci = joined_where_one_peak(loci, units, joint.effects / joint.errors)
    loci = [one for one in _discounted(loci, background, Z, statistics) if one.probability >= SUGGESTIVE]
    joint = Joint.of(statistics, _leads(loci))
    ranks = np.lexsort((-np.abs(joint.effects / joint.errors), -np.round([one.probability for one in loci], 2)))
    loci = [replace(loci[rank], snps=snps[loci[rank].snps]) for rank in ranks]
    return FineMap(loci, joint.effects[ranks], joint.errors[ranks], background)


def peaks_of(scan: Scan, order: gf.Array, chromosomes: gf.Array) -> gf.Array:
    """The most significant SNP of each chromosome that has one under Bonferroni's threshold."""
    passed = _significant(scan, order)
    return np.asarray(passed[np.unique(chromosomes[passed], return_index=True)[1]])


def _significant(scan: Scan, order: gf.Array) -> gf.Array:
    """The SNPs under Bonferroni's threshold, the most significant first."""
    passed = order[scan.p_values[order] < scan.threshold]
    return np.asarray(passed[np.argsort(np.log(scan.p_values[passed]).round(3), kind="stable")])


def _with_unlinked(model: AnimalModel, peaks: gf.Array, others: gf.Array) -> gf.Array:
    """The peaks, and each of the others in turn that is linked to none before it, and so is a peak of its own."""
    snps = np.r_[peaks, others[:MOST_CANDIDATES]]
    units = gf.unit_rows(gf.centred(model.kinship.X[:, snps], model.kinship.means[snps], np.float32).T)
    chosen = list(range(len(peaks)))
    is_free = ((units @ units[: len(peaks)].T) ** 2 < UNLINKED).all(axis=1)
    while is_free.any() and len(chosen) < MOST_SIGNALS:
        chosen.append(int(is_free.argmax()))
        is_free &= (units @ units[chosen[-1]]) ** 2 < UNLINKED
    return np.asarray(snps[chosen])


def _leads(loci: list[Locus]) -> gf.Array:
    return np.array([locus.lead for locus in loci], int)


def _background(model: AnimalModel, terms: list[Term], leads: gf.Array, earlier: MixedFit) -> Background:
    """The background with the leads as fixed effects, without which the polygenic term would keep their share."""
    observations = model.observations
    variances = variances_beside(model, terms, leads, earlier)
    if np.allclose(variances, earlier.variances, 1e-9, 0):
        return Background(model, earlier)
    return Background(
        model,
        fit_mixed(terms, observations.basis, observations.y, variances, observations.pure_error, tolerance=np.inf),
    )


def _candidates(background: Background, scan: Scan, order: gf.Array, leads: gf.Array) -> gf.Array:
    """The SNPs that could replace one of the leads, or join them, in genome order."""
    model, Z = background.model, background.genotypes(leads)
    joint = Joint.of(background.statistics(Z), np.arange(len(leads)))
    adjusted = background.fit.projection @ model.lift(Z)
    residuals = background.fit.weights - adjusted @ joint.effects
    restored = residuals[:, None] + adjusted @ joint.inverse * (joint.effects / joint.inverse.diagonal())
    weights = model.gather(np.c_[residuals, restored]).T
    scores = column_products(model.kinship.X, model.kinship.means, weights, model.kinship.n_jobs)[:, order]
    # The scan's information is close enough to this model's for a first choice.
    assert scan.discounts is not None
    strengths = (scores * scan.errors[order]) ** 2 * scan.discounts[order]
    shares = (strengths / np.maximum(strengths.max(axis=1, keepdims=True), 1e-300)).max(axis=0).round(5)
    shares[np.isin(order, leads)] = 1
    n_candidates = np.clip(np.sum(shares >= LEAST_STRENGTH), 1, MOST_CANDIDATES)
    best = np.argsort(-shares, kind="stable")[:n_candidates]
    return order[np.sort(best)]


def _discounted(loci: list[Locus], background: Background, Z: gf.Array, statistics: Statistics) -> list[Locus]:
    """The loci, each less the evidence that the saddlepoint test takes from its lead SNP, given the other leads."""
    model = background.model
    assert model.fit
    if not loci:
        return loci
    residuals = residuals_of(model, model.fit)
    if not residuals:
        return loci
    joint = Joint.of(statistics, _leads(loci))
    weights = model.gather(background.fit.projection @ model.lift(Z[:, _leads(loci)] @ joint.inverse))
    explained = joint.effects**2 / joint.inverse.diagonal()
    z = np.sign(joint.effects) * np.sqrt(statistics.freedom * explained / (joint.left + explained))
    lost = 1 - np.minimum(residuals.test(weights, z).z / np.maximum(np.abs(z), 1e-12), 1) ** 2
    evidence = statistics.freedom / 2 * np.log1p(explained / joint.left)
    return [replace(locus, discount=float(one)) for locus, one in zip(loci, evidence * lost, strict=True)]
