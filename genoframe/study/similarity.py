"""Distances between samples' profiles, and the neighbourhoods within which they are compared with each other.

Distances use up to 8,000 features. Expression is put on a log scale, less each sample's level, and the 2,000 features
that vary most are kept. With under ten features, only exact copies are found. Up to 2,500 samples, every pair is
compared; beyond that, only those within overlapping neighbourhoods of about 500, so time grows about linearly.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..base.arrays import Array, blocks, unit_rows

FEATURES_READ, FEATURES_COMPARED = 8000, 2000
MOST_VALUES = 20_000_000
"""Many samples are compared on fewer features, but on no fewer than `LEAST_COMPARED`."""
LEAST_COMPARED = 250
FEWEST_FEATURES = 10
MOST_TOGETHER = 2500
"""More samples than this are compared only within neighbourhoods, which keeps the cost linear."""
NEIGHBOURHOOD, NEAREST_ANCHORS = 500, 4


def profile_width(n_samples: int) -> int:
    """How many features an assay may read to compare so many samples."""
    return int(np.clip(MOST_VALUES // n_samples, LEAST_COMPARED, FEATURES_READ))


def distances(values: Array) -> Array:
    """Mean squared differences, over the features that both samples have. Infinite if they share too few."""
    missing = np.isnan(values)
    has_missing = missing.any()
    values = np.where(missing, 0, values)
    squares = values**2
    n_shared: Array | np.float32
    if has_missing:
        known = (~missing).astype(np.float32)
        n_shared = known @ known.T
        norms = squares @ known.T
    else:
        n_shared = np.float32(values.shape[1])
        norms = squares.sum(axis=1, keepdims=True)
    mean_squares = np.maximum(norms + norms.T - 2 * (values @ values.T), 0) / np.maximum(n_shared, 1)
    if has_missing:
        mean_squares[n_shared < max(FEWEST_FEATURES, values.shape[1] / 4)] = np.inf
    np.fill_diagonal(mean_squares, np.inf)
    return np.asarray(mean_squares)


def neighbourhoods(values: Array) -> Iterator[Array]:
    """Sets of rows, such that two very similar samples are all but sure to share one."""
    if len(values) <= MOST_TOGETHER:
        yield np.arange(len(values))
        return
    units = unit_rows(values)
    rng = np.random.default_rng(0)
    # Each sample joins the neighbourhoods of the few random directions that lie closest to its own.
    anchors = rng.standard_normal((values.shape[1], NEAREST_ANCHORS * len(values) // NEIGHBOURHOOD), np.float32)
    nearest = np.concatenate(
        [
            np.argpartition(-units[rows] @ anchors, NEAREST_ANCHORS, axis=1)[:, :NEAREST_ANCHORS].copy()
            for rows in blocks(len(units), anchors.shape[1])
        ]
    ).ravel()
    rows_by_anchor = np.argsort(nearest, kind="stable") // NEAREST_ANCHORS
    for rows in np.split(rows_by_anchor, np.cumsum(np.bincount(nearest))[:-1]):
        # A neighbourhood that is still too large is cut along one more random direction.
        rows = rows[np.argsort(units[rows] @ rng.standard_normal(values.shape[1], np.float32))]
        yield from (part for part in np.array_split(rows, 1 + len(rows) // MOST_TOGETHER) if len(part) > 1)


def connected(count: int, first: Array, second: Array) -> Array:
    """A code for each of `count` samples, shared by those that the pairs link."""
    links = sparse.coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return np.asarray(connected_components(links, directed=False)[1])


def merged(*groupings: Array) -> Array:
    """Codes that join two samples if any set of codes does."""
    n_samples = len(groupings[0])
    # In each grouping, a sample is linked to the first that has its code.
    leaders = []
    for codes in groupings:
        _, firsts, inverse = np.unique(codes, return_index=True, return_inverse=True)
        leaders.append(firsts[inverse])
    return connected(n_samples, np.tile(np.arange(n_samples), len(groupings)), np.concatenate(leaders))
