"""What the searches for donors and for families share. Both cluster some of the samples, and then place the rest."""

from typing import Any

import numpy as np
from scipy import sparse

import genoframe as gf

MOST_CLUSTERED = 2500


def memberships(codes: gf.Array) -> Any:
    """The sparse matrix with a row for each cluster, and 1 for its samples."""
    return sparse.csr_array((np.ones(len(codes), np.float32), (codes, np.arange(len(codes)))))


def mean_similarities(similarities: gf.Array, codes: gf.Array) -> tuple[gf.Array, gf.Array]:
    """Each sample's mean similarity to the others of its cluster, and to the most similar other cluster."""
    sums, sizes, rows = (memberships(codes) @ similarities).T, np.bincount(codes), np.arange(len(codes))
    own = (sums[rows, codes] - similarities.diagonal()) / np.maximum(sizes[codes] - 1, 1)
    sums[rows, codes] = -np.inf
    return own, (sums / sizes).max(axis=1)


def clusters_of_all(units: gf.Array, some: gf.Array, codes: gf.Array, levels: gf.Array) -> gf.Array:
    """The clusters of all rows from those of `some`. A row joins the nearest, if half as near as its members are."""
    result = np.arange(len(units)) + len(some)
    if len(some) < len(units):
        centres = memberships(codes) @ units[some] / np.bincount(codes)[:, None].astype(np.float32)
        centres, real = centres[levels > 0], np.flatnonzero(levels > 0)
        if len(real):
            for rows in gf.blocks(len(units), len(real)):
                similarities = units[rows] @ centres.T
                nearest = real[similarities.argmax(axis=1)]
                is_near = similarities.max(axis=1) > levels[nearest] / 2
                result[rows] = np.where(is_near, nearest, result[rows])
    result[some] = codes
    return result


def clustered_rows(count: int) -> gf.Array:
    """The rows that are clustered."""
    return np.sort(np.random.default_rng(0).permutation(count)[:MOST_CLUSTERED])
