"""Finds families among the samples, from their genotypes."""

import numpy as np
import pyarrow as pa
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

import genoframe as gf

from ..shared.clusters import clustered_rows, clusters_of_all, mean_similarities, memberships

LEAST_RELATIONSHIP = 0.15
"""Between half-sibs, 0.25 less what centring takes off."""
FEWEST_MARKERS, FEWEST_CHROMOSOMES = 100, 3


def _cut(similarities: gf.Array, level: float) -> gf.Array:
    """Each row's cluster by average linkage, which joins clusters down to a mean similarity of `level`."""
    tree = linkage(squareform(np.maximum(1 - similarities, 0), checks=False), "average")
    return np.asarray(fcluster(tree, 1 - level, "distance") - 1)


def _to_nearest(units: gf.Array, codes: gf.Array) -> gf.Array:
    """A tree never undoes an early join, so each row moves to the cluster whose other members point most its way."""
    rows = np.arange(len(codes))
    for _ in range(5):
        sums = memberships(codes) @ units
        products = units @ sums.T
        squares = np.tile((sums**2).sum(axis=1), (len(codes), 1))
        # Take each row, whose length is 1, out of the sum of its own cluster.
        squares[rows, codes] += 1 - 2 * products[rows, codes]
        products[rows, codes] -= 1
        codes = (products / np.sqrt(np.maximum(squares, 0.01))).round(5).argmax(axis=1)
    return codes


def families(values: gf.Array, features: pa.Table) -> gf.Array | None:
    """A code for each row of centred genotypes, shared by relatives, or None if there are none.

    Samples that are alike in one stretch of the genome share a haplotype, so several chromosomes are needed.
    """
    chromosomes = set(gf.cells_of(features, "chromosome")) - {None, "0"}
    if values.shape[1] < FEWEST_MARKERS or 0 < len(chromosomes) < FEWEST_CHROMOSOMES or len(values) < 8:
        return None
    units = gf.unit_rows(values)
    some = clustered_rows(len(values))
    # With one array on both sides, BLAS works out only a triangle.
    clustered = units[some]
    similarities = clustered @ clustered.T
    codes = _cut(similarities, LEAST_RELATIONSHIP)
    sizes, sample = np.bincount(codes), similarities[:: 1 + len(some) // 300]
    levels = np.bincount(codes, mean_similarities(similarities, codes)[0]) / sizes
    # Relatives lie in the upper tail, so the lower one shows the noise. A set must beat the best of all of its size.
    noise = np.ptp(np.quantile(sample, [0.16, 0.5]))
    n_pairs = np.maximum(sizes * (sizes - 1) / 2, 1e-9)
    by_chance = (np.sqrt(2 * sizes * np.log(np.e * len(some) / sizes)) + 1.5) / np.sqrt(n_pairs)
    is_family = (levels > by_chance * noise) & (sizes > 1)
    if not is_family.any():
        return None
    members = np.flatnonzero(is_family[codes])
    codes[members] = _to_nearest(units[some[members]], codes[members])
    is_family &= np.bincount(codes, minlength=len(sizes)) > 1
    kept, codes = np.unique(codes, return_inverse=True)
    is_family, levels = is_family[kept], levels[kept]
    clusters = clusters_of_all(units, some, codes, levels * is_family)
    in_family = np.isin(clusters, np.flatnonzero(is_family))
    singleton_codes = len(codes) + np.arange(len(clusters))
    return np.where(in_family, clusters, singleton_codes)
