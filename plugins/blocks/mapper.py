"""The mapper behind `genoframe map`: the scan, the loci with their credible sets, and the blocks around them."""

from typing import Annotated, Any

import numpy as np
import pyarrow as pa

import genoframe as gf

from ..shared.linear.calls import compact
from ..shared.linear.model import FixedEffects
from ..shared.mixed.animal_model import AnimalModel, records_of
from ..shared.mixed.environments import fit_trial
from ..shared.mixed.kinship import kinship_of
from ..shared.mixed.liability import liability_slope
from ..shared.mixed.scan import is_one_region, parts_left_out, scan_genome, scan_table, structure_of
from ..shared.mixed.shared_environment import with_shared_effects
from ..shared.mixed.structure import Structure
from . import locus_report
from .fine_mapping import fine_map
from .regions import blocks_of, regions_of, sample_blocks


def map_loci(
    X: Any,
    y: gf.Array,
    features: pa.Table,
    covariates: gf.Array | None = None,
    families: gf.Array | None = None,
    groups: gf.Array | None = None,
    sample_weight: gf.Array | None = None,
    records: gf.Records | None = None,
    prevalence: float | None = None,
    progress: gf.Progress | None = None,
    n_jobs: int | None = None,
    seed: int = 0,
    min_maf: Annotated[float, "Drop SNPs whose minor allele frequency is below this."] = 0.01,
    min_call_rate: Annotated[float, "Drop SNPs whose call rate is below this."] = 0.8,
    blocks: Annotated[bool, "Also sample Kim and Xing's blocks around the loci."] = True,
) -> gf.Findings:
    """Map a trait in a mixed model: test each SNP, find the loci with their credible sets, and sample blocks.

    A locus is reported if its probability is 0.9 or more, and is listed as suggestive from 0.5. There can be up to 40.

    Parameters
    ----------
    X : ndarray or Matrix of shape (n_samples, n_snps)
        Allele counts or dosages. A missing call counts as the SNP's mean.
    y : ndarray of shape (n_samples,)
        The trait, with 1 for a case and 0 for a control.
    features : pyarrow.Table
        A row for each SNP, with `feature_id`. `chromosome`, `position` and `cm` place it on the genome.
    covariates : ndarray of shape (n_samples, n_covariates), optional
        Numeric fixed effects.
    families, groups : ndarray of shape (n_samples,), optional
        Integer codes, each of which gets a random effect. -1 is none.
    sample_weight : ndarray of shape (n_samples,), optional
        Precisions: a sample's residual variance is divided by its weight.
    records : Records, optional
        The records behind the samples, with their environments, random effects and pedigree.
    prevalence : float, optional
        The share of cases in the population, which corrects the effects on the liability scale.
    progress : Progress, optional
        Called with the task, the steps done and their total.
    n_jobs : int, optional
        The number of threads. The result does not depend on it.
    seed : int, default 0
        Seeds the samplers.
    min_maf : float, default 0.01
        SNPs with a lower minor allele frequency are dropped.
    min_call_rate : float, default 0.8
        SNPs with a lower call rate are dropped.
    blocks : bool, default True
        Whether to sample blocks.

    Returns
    -------
    Findings
        The loci, the scan and the sections of the report.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> found = gf.map_trait(simulate_genotypes(300), "value", mapper="mixed-model", min_maf=0.05, blocks=False)
    >>> found.scan.column_names[-3:]
    ['effect', 'standard_error', 'p_value']
    """
    screen = gf.create("genotype-filter", min_maf=min_maf, min_call_rate=min_call_rate).fit(X, features=features)
    X, features = compact(screen.transform(X)), features.filter(screen.support_)
    fixed = FixedEffects(len(y), gf.covariate_matrix(covariates, len(y)), gf.sample_weights(sample_weight, len(y)))
    records = records_of(y, fixed.covariates, sample_weight, records)
    layout, parts = gf.lay_out(features), parts_left_out(features)
    model, structure = _model(X, with_shared_effects(records, families, groups), layout, parts, n_jobs, progress)
    found = scan_genome(model, features, parts, not is_one_region(layout), structure, progress)
    if np.isnan(found.p_values).all():
        raise gf.GenoframeError("No SNP can be tested, since the covariates explain them all. Leave some out.")
    layout = layout.keep(~np.isnan(found.p_values))
    mapped = fine_map(model, found, layout, parts, seed)
    regions = regions_of(layout, [locus.snps for locus in mapped.loci] if blocks else [])
    block_table, converged = None, True
    if len(regions.order):
        sampled = sample_blocks(mapped.background, regions, len(layout.order), seed, progress)
        block_table, converged = blocks_of(sampled, regions, features), sampled.converged
    report = locus_report.LocusReport(
        mapped,
        found,
        scan_table(found, features, liability_slope(records.y, prevalence)),
        layout,
        parts,
        float(fixed.remove(y).var()),
        block_table,
        converged,
    )
    return report.findings(list(screen.outputs()), screen.method().text)


def _model(
    X: Any, records: gf.Records, layout: gf.Layout, parts: gf.Array, n_jobs: int | None, progress: gf.Progress | None
) -> tuple[AnimalModel, Structure]:
    """The model of no locus. An interaction with environments is left in the residual, as main effects are sought."""
    if not gf.varies(X).any():
        raise gf.GenoframeError("No SNP varies among the samples that have the trait.")
    kinship = kinship_of(X, gf.column_means(X), records, n_jobs, progress)
    structure = structure_of(kinship, layout, parts)
    model = fit_trial(kinship, records, structure.kernels).model
    if not model.fit:
        raise gf.GenoframeError("The covariates explain the trait entirely, so nothing is left to map. Leave some out.")
    return model, structure
