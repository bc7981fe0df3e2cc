"""Distances between samples' profiles, and the neighbourhoods within which they are compared with each other."""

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
    known, values, is_whole = (~missing).astype(np.float32), np.where(missing, 0, values), not missing.any()
    squares, shared = values**2, np.float32(values.shape[1]) if is_whole else known @ known.T
    own = squares.sum(axis=1, keepdims=True) if is_whole else squares @ known.T
    found = np.maximum(own + own.T - 2 * (values @ values.T), 0) / np.maximum(shared, 1)
    if not is_whole:
        found[shared < max(FEWEST_FEATURES, values.shape[1] / 4)] = np.inf
    np.fill_diagonal(found, np.inf)
    return np.asarray(found)


def neighbourhoods(values: Array) -> Iterator[Array]:
    """Sets of rows, such that two very similar samples are all but sure to share one."""
    if len(values) <= MOST_TOGETHER:
        yield np.arange(len(values))
        return
    units, rng = unit_rows(values), np.random.default_rng(0)
    anchors = rng.standard_normal((values.shape[1], NEAREST_ANCHORS * len(values) // NEIGHBOURHOOD), np.float32)
    nearest = np.concatenate(
        [
            np.argpartition(-units[rows] @ anchors, NEAREST_ANCHORS, axis=1)[:, :NEAREST_ANCHORS].copy()
            for rows in blocks(len(units), anchors.shape[1])
        ]
    ).ravel()
    for rows in np.split(np.argsort(nearest, kind="stable") // NEAREST_ANCHORS, np.cumsum(np.bincount(nearest))[:-1]):
        rows = rows[np.argsort(units[rows] @ rng.standard_normal(values.shape[1], np.float32))]
        yield from (part for part in np.array_split(rows, 1 + len(rows) // MOST_TOGETHER) if len(part) > 1)


def connected(count: int, first: Array, second: Array) -> Array:
    """A code for each of `count` samples, shared by those that the pairs link."""
    links = sparse.coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return np.asarray(connected_components(links, directed=False)[1])


def merged(*groupings: Array) -> Array:
    """Codes that join two samples if any set of codes does."""
    leaders = [np.unique(codes, return_index=True, return_inverse=True)[1:] for codes in groupings]
    targets = np.concatenate([starts[inverse] for starts, inverse in leaders])
    return connected(len(groupings[0]), np.tile(np.arange(len(groupings[0])), len(groupings)), targets)
