"""A test of each SNP in the mixed model, beside a polygenic term from the other chromosomes.

The variance ratios are REML's with no SNP in the model, and are fitted again without a chromosome that accounts for
much of the trait. A SNP with no chromosome is itself left out of the polygenic term, but its neighbours stay.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import chdtri, ndtr, ndtri, stdtr

import genoframe as gf

from ..linear.calls import compact
from ..linear.relationship import column_products, relationships
from ..ploidy import stated_ploidy
from .animal_model import AnimalModel
from .kinship import Kinship
from .reml import ROUGHLY, MixedFit, Term, fit_mixed
from .saddlepoint import CENTRE, CasesAndControls, Residuals, residuals_of
from .shared_environment import with_effects
from .structure import Structure, find_structure
from .whitening import Whitening

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEAST_P = 1e-300
LEVEL = 0.05
SHORTEST_GENOME = {"kb": 10_000, "cM": 10}
MOST_PARTS = 40
"""With more chromosomes than this, as in a draft assembly, several are left out together."""
LARGEST_SHARE = 0.75
"""A chromosome with more of the SNPs than this stays in, since the others say too little about kinship."""
WORTH_REFITTING = 0.05
"""The variances are fitted again without a chromosome, or beside a SNP, that holds this share of the sum of squares."""
LINKED = 0.25
"""A SNP with a lower r^2 with the lead SNP is no part of its locus."""
BLOCK = 512
WORKING_BYTES = 2e9
"""Chromosomes are tested side by side while their matrices fit in about this much memory."""
MAP_ADVICE = "To map the trait, run `genoframe map` with the same files and target. It gives loci with credible sets."


class Scan(NamedTuple):
    """NaN for a SNP that does not vary, or that the covariates explain. Stored models may have only the first three."""

    effects: gf.Array
    errors: gf.Array
    p_values: gf.Array
    frequencies: gf.Array | None = None
    """The frequency of the counted allele."""
    counts: gf.Array | None = None
    """The number of individuals with a call."""
    discounts: gf.Array | None = None
    """The share of the chi-squared statistic that remains once the residuals' distribution is allowed for."""
    log_odds: gf.Array | None = None
    """For cases and controls, the log odds ratio."""

    @property
    def threshold(self) -> float:
        """Bonferroni's threshold for the p-values of the SNPs that were tested."""
        return LEVEL / max(int(np.isfinite(self.p_values).sum()), 1)

    @property
    def inflation(self) -> float:
        """The genomic inflation factor."""
        return float(chdtri(1, np.nanmedian(self.p_values)) / chdtri(1, 0.5))


def is_one_region(layout: gf.Layout) -> bool:
    """Whether the SNPs span so short a stretch that a polygenic term would absorb the very haplotypes sought."""
    return not np.ptp(layout.chromosomes) and np.ptp(layout.places) < SHORTEST_GENOME[layout.unit]


def parts_left_out(features: pa.Table) -> gf.Array:
    """A code for the part of the genome that is left out with each SNP, or -1 where none can be."""
    parts = np.full(len(features), -1)
    if "chromosome" not in features.column_names:
        return parts
    # The name of a chromosome is enough here, so each SNP is given a position.
    layout = gf.lay_out(pa.table({"chromosome": features["chromosome"], "position": np.arange(len(features))}))
    codes = layout.chromosomes[~np.isnan(layout.places)]
    if len(codes) and len(np.unique(codes)) > MOST_PARTS:
        codes = np.searchsorted(codes, codes) * MOST_PARTS // len(codes)
    is_most = np.bincount(codes)[codes] > LARGEST_SHARE * len(features)
    parts[layout.order[: len(codes)]] = np.where(is_most, -1, codes)
    return parts


def scan(model: AnimalModel, features: Any = None, families: Any = None, groups: Any = None) -> Scan:
    """The scan of a model, to which effects of the families, the groups and any structure are added first."""
    table = gf.feature_table(features, len(model.kinship.means))
    layout, parts = gf.lay_out(table), parts_left_out(table)
    structure = structure_of(model.kinship, layout, parts)
    model = with_effects(model, families, groups, structure.kernels)
    return scan_genome(model, table, parts, not is_one_region(layout), structure)


def structure_of(kinship: Kinship, layout: gf.Layout, parts: gf.Array) -> Structure:
    """The population structure. One region shows none, since what its SNPs have in common is a haplotype."""
    return Structure({}) if is_one_region(layout) else find_structure(kinship, layout, parts)


def scan_genome(
    model: AnimalModel,
    features: pa.Table,
    parts: gf.Array,
    is_polygenic: bool,
    structure: Structure,
    progress: gf.Progress | None = None,
) -> Scan:
    """A Wald test of each SNP, whose one of the `parts` is left out of the relationships.

    It stays in for as much of the additive variance as may be due to structure that the model's effect misses.
    A SNP with no part is left out alone. If most have none, a peak that holds most of the polygenic variance is tested
    beside the rest of it.
    """
    assert model.fit
    observations, terms, whole = model.observations, model.terms, model.fit
    left_out = 1 - structure.missed_variance(model) / whole.variances[0]
    if not is_polygenic:
        terms = terms[1:]
        whole = fit_mixed(terms, observations.basis, observations.y, None, observations.pure_error)
    residuals = residuals_of(model, whole)
    results = np.full((5, len(features)), np.nan)
    n_workers = int(np.clip(WORKING_BYTES / (32 * len(observations.y) ** 2), 1, gf.thread_count(model.kinship.n_jobs)))
    n_jobs = model.kinship.n_jobs if n_workers == 1 else 1

    def test(whitening: Whitening, snps: gf.Array, additive: float) -> None:
        """Write the results of these SNPs. `additive` is the variance of the polygenic term, if that holds them."""
        own = additive * max(left_out, 0) / model.kinship.scale / whitening.unit
        blocks = np.split(snps, range(BLOCK, len(snps), BLOCK))
        results[:, snps] = np.hstack(
            gf.thread_map(partial(_wald_tests, model, whitening, own, residuals), blocks, n_jobs)
        )

    if left_out <= 0:
        parts = np.full(len(parts), -1)
    with gf.tally(progress, "Scan", len(features)) as count:

        def test_part(part: int) -> None:
            snps = np.flatnonzero(parts == part)
            if part < 0:
                additive = whole.variances[0] if is_polygenic else 0.0
                test(Whitening(terms, whole.variances, observations), snps, additive)
            else:
                test(_whitening_without(model, snps, left_out, n_jobs), snps, 0.0)
            count(len(snps))

        gf.thread_map(test_part, np.unique(parts).tolist(), n_workers)
    if is_polygenic and np.mean(parts < 0) > 0.5 and len(peak := _large_peak(model)):
        remaining = variances_beside(model, terms, peak[:1], whole)
        is_genomic = [True, *(name in structure.kernels for name in observations.kernels), False]
        # A SNP that merely marks one family of several leaves most of their variance.
        if remaining[is_genomic].sum() < whole.variances[is_genomic].sum() / 2:
            test(Whitening(terms, remaining, observations), peak, remaining[0])
    effects, errors, p_values, discounts, log_odds = results
    frequencies, counts = _frequencies(model, features)
    is_binary = isinstance(residuals, CasesAndControls)
    return Scan(effects, errors, p_values, frequencies, counts, discounts, log_odds if is_binary else None)


def _large_peak(model: AnimalModel) -> gf.Array:
    """The SNP that alone fits best and then those linked to it, if it may have swollen the polygenic variance."""
    kinship, observations = model.kinship, model.observations
    y = observations.y - observations.basis @ (observations.basis.T @ observations.y)
    scores = column_products(kinship.X, kinship.means, model.gather(y) / np.linalg.norm(y), kinship.n_jobs)
    strengths = scores**2 / np.maximum(gf.as_matrix(kinship.X).moments().variances, 1e-12)
    best = int(np.nanargmax(strengths.astype(np.float32)))
    z = gf.centred(kinship.X[:, [best]], kinship.means[[best]])[:, 0]
    if scores[best] ** 2 <= WORTH_REFITTING * np.sum(model.lift(z) ** 2):
        return np.empty(0, int)
    blocks = gf.blocks(len(scores), len(z))
    linkage = np.concatenate([gf.unit_rows(gf.centred(kinship.X[:, b], kinship.means[b]).T) @ z for b in blocks])
    linked = np.flatnonzero(linkage**2 >= LINKED * (z @ z))
    return np.asarray(np.r_[best, np.setdiff1d(linked, best)])


def variances_beside(model: AnimalModel, terms: list[Term], snps: gf.Array, fit: MixedFit) -> gf.Array:
    """The variances of a fit of those terms, once the SNPs are fixed effects too."""
    observations = model.observations
    Z = model.lift(gf.centred(model.kinship.X[:, snps], model.kinship.means[snps]))
    Z = Z / np.linalg.norm(Z, axis=0)
    left, singular, _ = np.linalg.svd(Z - observations.basis @ (observations.basis.T @ Z), full_matrices=False)
    added = left[:, singular > 1e-7]
    basis = np.c_[observations.basis, added]
    # SNPs that explain the trait entirely leave nothing from which to estimate a variance.
    is_explained = np.sum((observations.y - basis @ (basis.T @ observations.y)) ** 2) <= 1e-12 * np.var(observations.y)
    if len(terms) == 1 or not added.size or is_explained:
        return fit.variances
    # The first step needs no inverse, since further fixed effects only take a few directions out of P.
    projected = fit.projection @ added
    root = np.linalg.cholesky(added.T @ projected)
    removed = np.linalg.solve(root, projected.T)
    projection = -removed.T @ removed
    projection += fit.projection
    known = replace(fit, projection=projection, log_determinant=fit.log_determinant + 2 * np.log(root.diagonal()).sum())
    return fit_mixed(
        terms, basis, observations.y, fit.variances, observations.pure_error, tolerance=ROUGHLY, known=known
    ).variances


def _whitening_without(model: AnimalModel, snps: gf.Array, left_out: float, n_jobs: int | None) -> Whitening:
    """The model whose relationships have lost that share of what those SNPs add to them."""
    assert model.fit
    kinship, observations, variances = model.kinship, model.observations, model.fit.variances
    own = relationships(compact(gf.as_matrix(kinship.X).take(columns=snps)), kinship.means[snps], n_jobs, None)
    share = left_out * own.diagonal().mean(dtype=float) / kinship.scale / kinship.genomic.diagonal().mean(dtype=float)
    if share > 0.99:
        return Whitening(model.terms, variances, observations)
    others = model.lift(model.lift(own).T).T
    others *= -left_out / kinship.scale
    others += model.terms[0].matrix
    others /= 1 - share
    terms = [Term(others), *model.terms[1:]]
    whitening = Whitening(terms, variances, observations)
    misfit = whitening.y @ whitening.y / whitening.unit / (model.fit.weights @ (observations.y - model.fit.fixed_part))
    if abs(misfit - 1) < WORTH_REFITTING:
        return whitening
    refit = fit_mixed(terms, observations.basis, observations.y, variances, observations.pure_error, tolerance=ROUGHLY)
    return Whitening(terms, refit.variances, observations)


def _wald_tests(
    model: AnimalModel, whitening: Whitening, own: float, residuals: Residuals | None, snps: gf.Array
) -> gf.Array:
    """Rows of effects, standard errors, p-values, discounts and log odds ratios.

    `own` is the variance that the polygenic term gives to the tested SNP's effect, and which the test takes out again.
    """
    observations = model.observations
    results = np.full((5, len(snps)), np.nan)
    Z = model.lift(gf.centred(model.kinship.X[:, snps], model.kinship.means[snps], np.float32))
    whitened = whitening(Z)
    information = np.einsum("ij,ij->j", whitened, whitened, dtype=float)
    is_testable = information > 1e-7 * np.einsum("ij,ij->j", Z, Z, dtype=float)
    scores = np.einsum("i,ij->j", whitening.y, whitened)[is_testable]
    information = information[is_testable]
    # Contrasts among an individual's records say nothing about a SNP, so they add no degrees of freedom.
    freedom = max(len(observations.y) - observations.basis.shape[1] - 1, 1)
    total = whitening.y @ whitening.y
    effects = scores / information
    left = np.maximum(total - effects * scores, 1e-12 * total)
    information = information / np.maximum(1 - own * information, 1e-6)
    errors = np.sqrt(left / freedom / information)
    p_values = 2 * stdtr(freedom, -np.abs(effects) / errors)
    discounts, log_odds = np.ones(len(effects)), np.zeros(len(effects))
    if residuals:
        z = effects * np.sqrt((freedom + 1) / (left / information + effects**2))
        is_binary = isinstance(residuals, CasesAndControls)
        chosen = np.flatnonzero(np.abs(z) > (0 if is_binary else CENTRE))
        weights = model.gather(whitening.back(whitened[:, np.flatnonzero(is_testable)[chosen]])).astype(float)
        saddlepoint = residuals.test(weights, z[chosen])
        normal = -ndtri(np.clip(p_values[chosen], LEAST_P, 1 - 1e-12) / 2)
        # A quantitative trait keeps the Wald test's gain over the score test.
        deviates = saddlepoint.z if is_binary else saddlepoint.z * normal / np.abs(z[chosen])
        deviates = np.maximum(deviates, 1e-12)
        p_values[chosen] = 2 * ndtr(-deviates)
        discounts[chosen] = (deviates / normal) ** 2
        if isinstance(residuals, CasesAndControls):
            slopes = np.ptp(model.records.y) * residuals.mean_variances(weights)
            log_odds[chosen] = saddlepoint.bends * effects[chosen] / slopes
    results[:, is_testable] = effects, errors / np.sqrt(discounts), np.maximum(p_values, LEAST_P), discounts, log_odds
    return results


def _frequencies(model: AnimalModel, features: pa.Table) -> tuple[gf.Array, gf.Array]:
    """The frequency of the counted allele, and the number of calls, among the genotyped who have records."""
    matrix = gf.as_matrix(model.kinship.X).take(slice(model.records.n_samples))
    counts, means, _, lows, highs = matrix.moments()
    low, high = np.nanmin(lows), np.nanmax(highs)
    if (ploidy := stated_ploidy(features, matrix)) is not None:
        return means / ploidy, counts
    # Lines are also coded as -1 and 1, or as 0 and 1.
    low = min(np.floor(low), 0)
    span = 1 if high - low <= 1 else 2 * np.ceil((high - low) / 2)
    return (means - low) / span, counts


def scan_table(result: Scan, features: pa.Table, liability_slope: float | None) -> pa.Table:
    """A row for each SNP, in the order of the columns."""
    columns = {"frequency": result.frequencies, "n": None if result.counts is None else result.counts.astype(np.int64)}
    columns |= {"effect": result.effects, "standard_error": result.errors, "p_value": result.p_values}
    if result.log_odds is not None:
        # As in SAIGE, it is the error that gives the p-value, which is what a meta-analysis needs.
        errors = np.abs(result.log_odds) / np.maximum(-ndtri(result.p_values / 2), 1e-12)
        columns |= {"log_odds_ratio": result.log_odds, "log_odds_error": np.where(errors > 0, errors, np.nan)}
    if liability_slope:
        columns["liability_effect"] = result.effects / liability_slope
    table = described(features)
    if "other_allele" in features.column_names:
        table = table.append_column("other_allele", features["other_allele"])
    for name, values in columns.items():
        if values is not None:
            table = table.append_column(name, pa.array(values, from_pandas=True))
    return table


def scan_note(result: Scan) -> gf.Note:
    """A note of how many SNPs are significant, and of the genomic inflation."""
    n_tested, n_passed = np.isfinite(result.p_values).sum(), int(np.sum(result.p_values < result.threshold))
    return gf.Note(
        f"The mixed-model scan has {gf.counted(n_passed, 'SNP')} of {n_tested:,} under Bonferroni's threshold of "
        f"{result.threshold:.2g}. The genomic inflation factor is {result.inflation:.2f}."
    )


def scan_figures(result: Scan, layout: gf.Layout, marked: gf.Array | None = None) -> tuple[gf.Figure, gf.Figure]:
    """The Manhattan plot, with a ring around the `marked` SNPs, and the QQ plot."""
    tested = ~np.isnan(result.p_values)
    draw = partial(_manhattan, layout.keep(tested), result.p_values, result.threshold, marked)
    caption = "The dotted line is Bonferroni's threshold for 5%."
    if marked is not None and len(marked):
        caption += " Rings mark the lead SNPs of the loci."
    manhattan = gf.Figure("manhattan", "Manhattan plot", draw, caption)
    caption = (
        f"SNPs with no effect follow the dotted line. The inflation factor is {result.inflation:.2f}. It is above 1 "
        "for any heritable trait where linkage reaches far, since most SNPs are then linked to some effect."
    )
    return manhattan, gf.Figure("qq", "QQ plot", partial(_qq_plot, result.p_values[tested]), caption, (3.8, 3.4))


def by_p_value(table: pa.Table) -> gf.Table:
    """The scan's table as an output, with the most significant SNP first."""
    allele = "the SNP's allele" if "allele" in table.column_names else "the allele that the genotypes count"
    caption = f"Each SNP on its own, beside a polygenic term. The effect and the frequency are those of {allele}."
    return gf.Table("scan", "Mixed-model scan", table.sort_by("p_value"), caption)


def scan_outputs(result: Scan, features: pa.Table, liability_slope: float | None) -> Iterator[gf.Output]:
    if np.isnan(result.p_values).all():
        return
    yield scan_note(result)
    yield gf.Note(MAP_ADVICE)
    yield by_p_value(scan_table(result, features, liability_slope))
    yield from scan_figures(result, gf.lay_out(features))


def described(features: pa.Table) -> pa.Table:
    """The columns that say which SNP a row is."""
    return features.select(
        [name for name in ("feature_id", "chromosome", "position", "cm", "allele") if name in features.schema.names]
    )


def _manhattan(
    layout: gf.Layout, p_values: gf.Array, threshold: float, marked: gf.Array | None, figure: Figure
) -> None:
    axes = figure.subplots()
    layout.draw(axes, -np.log10(p_values))
    if marked is not None:
        # The tracks were drawn in genome order.
        points = np.vstack([line.get_xydata() for line in axes.lines])[np.isin(layout.order, marked)]
        axes.plot(*points.T, "o", markerfacecolor="none", color="C1")
    axes.axhline(-np.log10(threshold), **gf.GUIDE)
    axes.set(ylabel="-log10 p", ylim=0)


def _qq_plot(p_values: gf.Array, figure: Figure) -> None:
    """Draw the QQ plot, with the 200 lowest p-values and a thinned sample of the rest."""
    axes, count = figure.subplots(), len(p_values)
    ranks = np.unique(np.r_[np.arange(min(count, 200)), np.geomspace(1, count, 300).astype(int) - 1])
    axes.plot(-np.log10((ranks + 0.5) / count), -np.log10(np.sort(p_values)[ranks]), ".", markersize=3)
    axes.axline((0, 0), slope=1, **gf.GUIDE)
    axes.set(xlabel="Expected -log10 p", ylabel="Observed -log10 p")
