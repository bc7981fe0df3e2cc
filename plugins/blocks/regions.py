"""Kim and Xing's blocks within the regions around the loci.

The sampler gets the regions' sufficient statistics under the background, so a sweep costs the same for any number of
samples or of other SNPs.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

import genoframe as gf

from .chains import Chains, rarity
from .design import build_design, estimate_rate, with_columns
from .findings import Sampled, block_table, sample_until_converged
from .fine_mapping import Background
from .trait import Trait

FLANK = 10
"""A region has this many SNPs on either side of its credible set."""
MOST_SNPS = 1500
"""A region is left out if it would take the total beyond this."""
N_CHAINS, BURN_IN, FIRST_SWEEPS, MOST_SWEEPS = 4, 300, 1000, 8000


def around(layout: gf.Layout, snps: gf.Array, flank: int) -> gf.Array:
    """The places in genome order from before those SNPs to after them, on the chromosome of the first."""
    own = np.flatnonzero(layout.chromosomes == layout.chromosomes[layout.order == snps[0]])
    within = np.flatnonzero(np.isin(layout.order[own], snps))
    return own[max(within[0] - flank, 0) : within[-1] + flank + 1]


def regions_of(layout: gf.Layout, sets: list[gf.Array]) -> gf.Layout:
    """The layout of the SNPs around the sets, in which each stretch counts as a chromosome."""
    is_kept = np.zeros(len(layout.order), bool)
    for snps in sets:
        places = around(layout, snps, FLANK)
        if len(places) > 1 and is_kept.sum() + (~is_kept[places]).sum() <= MOST_SNPS:
            is_kept[places] = True
    stretches = np.cumsum(layout.starts | ~np.r_[False, is_kept[:-1]])
    return replace(layout, order=layout.order[is_kept], chromosomes=stretches[is_kept], places=layout.places[is_kept])


def sample_blocks(
    background: Background, regions: gf.Layout, n_snps: int, seed: int, progress: gf.Progress | None
) -> Sampled:
    """Sample the regions' blocks, under the prior of a genome of `n_snps` in which no other SNP has an effect."""
    kinship, count = background.model.kinship, len(regions.order)
    design = build_design(np.asarray(kinship.X[:, regions.order]), np.arange(count), kinship.n_jobs)
    design.link(regions, estimate_rate(design, regions))
    statistics = background.statistics(design.columns(slice(None))[:, : design.n_samples].T.astype(float))
    # The columns keep their lengths on average, and the trait gets the variance 1.
    length = np.mean(design.inverse_norms**-2) / statistics.information.diagonal().mean()
    scales = np.sqrt(np.r_[np.full(count, length), statistics.freedom / statistics.total])
    products = np.block([[statistics.information, statistics.scores[:, None]], [statistics.scores, statistics.total]])
    products *= np.outer(scales, scales)
    # Any vectors with these products have the same likelihood as the data.
    rows = np.linalg.cholesky(products + 1e-6 * np.diag(products.diagonal()))
    design = with_columns(design, rows[:-1], statistics.freedom)
    seeds = np.random.default_rng(seed).integers(1, 2**64, (N_CHAINS, 4), np.uint64)
    trait = Trait.alone(rows[-1], statistics.freedom)
    chains = Chains(design, trait, seeds, kinship.n_jobs, progress, rarity(design, n_snps))
    chains.burn_in(BURN_IN)
    return sample_until_converged(chains, regions, FIRST_SWEEPS, MOST_SWEEPS)


def blocks_of(sampled: Sampled, regions: gf.Layout, features: pa.Table) -> pa.Table:
    """The table of blocks, without the variance explained, which here would be that of the transformed trait."""
    table = block_table(sampled.blocks, regions, features)
    return table.drop_columns("variance_explained") if len(table) else table
