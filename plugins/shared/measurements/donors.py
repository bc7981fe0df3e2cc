"""Finds sets of samples that share an origin, such as the cells or biopsies of one donor."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

import genoframe as gf

from ..clusters import clustered_rows, clusters_of_all, mean_similarities, memberships

FEWEST_DONORS = 6
FEWEST_FEATURES = 30
MOST_MATES = 12
"""Larger clusters are sought among the principal components."""
TIGHTNESS = 0.6


def donors(values: gf.Array, may_be_faint: bool = True) -> gf.Array | None:
    """A code for each row of profiles, if nearly all fall into many separate clusters, as biology seldom has it."""
    if len(values) < 2 * FEWEST_DONORS or values.shape[1] < FEWEST_FEATURES:
        return None
    spreads = np.sqrt(gf.column_means(values**2))
    units = gf.unit_rows(values / (spreads + 0.2 * np.median(spreads)).astype(np.float32))
    some = clustered_rows(len(values))
    similarities = units[some] @ units[some].T
    if (codes := _separate_clusters(similarities)) is not None:
        levels = np.bincount(codes, mean_similarities(similarities, codes)[0]) / np.bincount(codes)
        return clusters_of_all(units, some, codes, levels * (np.bincount(codes) > 1))
    if not may_be_faint:
        return None
    # What many cells share may be faint in each, and shows once the noise is projected out.
    variances = np.linalg.eigvalsh(similarities)[-units.shape[1] :]
    shape = min(len(some), units.shape[1]) / max(len(some), units.shape[1])
    # Just past the upper edge of the Marchenko-Pastur law, for noise with this median eigenvalue.
    noise_edge = 1.1 * np.median(variances) / (1 - shape / 3) * (1 + np.sqrt(shape)) ** 2
    rank = int(np.sum(variances > noise_edge))
    if not FEWEST_DONORS - 1 <= rank <= len(some) / 4:
        return None
    _, singular, axes = np.linalg.svd(units[some], full_matrices=False)
    # The first components may be cell types, which every donor has.
    after_largest_gap = 1 + int((singular[: rank - 1] / singular[1:rank]).argmax())
    for start in dict.fromkeys((0, after_largest_gap)):
        projected = gf.unit_rows(units @ (axes[start:rank].T / singular[start:rank]))
        if rank - start >= FEWEST_DONORS - 1 and (centres := _tight_centres(projected[some])) is not None:
            return np.asarray((projected @ centres.T).argmax(axis=1))
    return None


def _k_means(units: gf.Array, count: int | None) -> tuple[gf.Array, float]:
    """The centres of `count` clusters, at length 1, and the rows' mean cosine distance from the nearest.

    The search starts from Ward's tree, which is cut at its longest step if `count` is None.
    """
    tree = linkage(units, "ward")
    steps = np.diff(np.log(tree[::-1, 2][: units.shape[1] + 3] + 1e-12))[FEWEST_DONORS - 2 :]
    codes = fcluster(tree, count or FEWEST_DONORS + int(steps.argmin()), "maxclust") - 1
    for _ in range(10):
        centres = gf.unit_rows(memberships(codes) @ units)
        nearness = units @ centres.T
        codes = np.unique(nearness.argmax(axis=1), return_inverse=True)[1]
    return centres, float(1 - nearness.max(axis=1).mean())


def _tight_centres(units: gf.Array) -> gf.Array | None:
    """The clusters' centres, or None unless they are far tighter than a random cloud's (Tibshirani et al. 2001)."""
    centres, spread = _k_means(units, None)
    cloud = gf.unit_rows(np.random.default_rng(0).standard_normal(units.shape, np.float32))
    if len(centres) < FEWEST_DONORS:
        return None
    _, random_spread = _k_means(cloud, len(centres))
    return centres if spread < TIGHTNESS * random_spread else None


def _separate_clusters(similarities: gf.Array) -> gf.Array | None:
    """Each sample's cluster, or None unless the clusters are many, small and well apart.

    The tree is cut at its longest step. Few samples may then be half as close to another cluster as to theirs.
    """
    tree = linkage(squareform(np.maximum(1 - similarities, 0), checks=False), "average")
    first, last = len(similarities) // 3, len(tree) - FEWEST_DONORS + 2
    step = first + int(np.diff(tree[first:last, 2]).argmax())
    codes = fcluster(tree, tree[step, 2], "distance") - 1
    sizes = np.bincount(codes)[codes]
    if np.median(sizes) > MOST_MATES:
        return None
    own, other = mean_similarities(similarities, codes)
    has_mates = sizes > 1
    is_clear = has_mates & (own > 0) & (other < own / 2)
    # Pairs of strangers are also each other's nearest, but by no more than the nearest usually stands out.
    spread = similarities[codes[:, None] != codes].std() / np.sqrt(np.median(sizes) - 1 + 1e-9)
    is_apart = is_clear.mean() >= 0.8 and np.median((own - other)[has_mates]) > 2.5 * spread
    return codes if is_apart and len(np.unique(codes[has_mates])) >= FEWEST_DONORS else None
