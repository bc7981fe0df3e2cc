"""Finds duplicates: copies of a sample, and technical replicates."""

from collections.abc import Collection

import numpy as np

from ..assays.protocol import Assay
from ..base.arrays import Array
from .similarity import FEATURES_COMPARED, FEWEST_FEATURES, connected, distances, neighbourhoods

# Strangers that differ at fewer markers than this may well match by chance.
FEWEST_DIFFERENCES = 20
# Squared distances between copies, as a share of those between typical samples.
IDENTICAL = 1e-4
# Copies must also stand out from their neighbours, or a tight class would pass for one sample.
NEIGHBOUR_RANK, NEIGHBOUR_CONTRAST = 10, 1 / 3
MOST_REPLICATES = 12
REPLICATE_CONTRAST = 2.0
"""The nearest stranger of a replicate is at least this much farther off, in squared distance."""
FALSE_ALARMS = 0.002


def _typical(values: Array, cohorts: Collection[Array]) -> Array:
    """For each sample, the median distance between those of its cohort."""
    typical = np.zeros(len(values))
    for rows in cohorts or [np.arange(len(values))]:
        some = distances(values[rows[:: 1 + len(rows) // 300]])
        typical[rows] = np.median(some[np.isfinite(some)]) if np.isfinite(some).any() else 0
    return typical


def _replicate_reach(nearest: Array, n_samples: int) -> Array:
    """For each sample, the distance within which its replicates lie, or -1.

    Among strangers, k times the log ratio of the distances to neighbours k + 1 and k is about exponential (Hill 1975),
    with a mean that says how much room there is. Replicates leave a gap that is far beyond that.
    """
    usable = np.isfinite(nearest).all(axis=1)
    if nearest.shape[1] < 2 or not usable.any():
        return np.full(len(nearest), -1.0)
    logs = np.log(np.maximum(nearest[usable], 1e-30))
    gaps = np.zeros((len(nearest), nearest.shape[1] - 1))
    gaps[usable] = np.diff(logs)
    spacings = gaps * np.arange(1, nearest.shape[1])
    usual = np.median(spacings[usable]) / np.log(2)
    is_clear = (gaps >= np.log(REPLICATE_CONTRAST)) & (gaps > usual * np.log(n_samples / FALSE_ALARMS))
    if is_clear.any(axis=1).mean() > 1 / 3:
        # Where replication is the design, the noisier replicates need less proof.
        is_clear = (gaps >= np.log(REPLICATE_CONTRAST) / 3) & (gaps > usual * np.log(n_samples))
    widest_gap = (gaps * is_clear).argmax(axis=1)
    return np.where(is_clear.any(axis=1), nearest[np.arange(len(nearest)), widest_gap], -1.0)


def repeated_samples(values: Array, assay: Assay, cohorts: Collection[Array]) -> tuple[Array, Array]:
    """Two codes for each row of profiles: one shared by copies, and one by replicates."""
    n_samples = len(values)
    alone = np.arange(n_samples)
    is_discrete = all(len(np.unique(column)) <= 4 for column in values[:200].T[:50])
    if is_discrete and (values[:200] != values[::-1][:200]).sum(axis=1).mean() < FEWEST_DIFFERENCES:
        return alone, alone
    if values.shape[1] < FEWEST_FEATURES:
        # Equal rows are copies only if the features have so many distinct values that chance would not match them.
        n_distinct = 1.0 + (np.diff(np.sort(values[:200], axis=0), axis=0) > 0).sum(axis=0)
        is_fine = np.log2(n_distinct).sum() > 2 * np.log2(min(n_samples, 200)) + 4
        if not is_fine:
            return alone, alone
        return np.unique(np.nan_to_num(values), axis=0, return_inverse=True)[1].ravel(), alone
    step = -(-values.shape[1] // FEATURES_COMPARED)
    values = values[:, ::step].copy()
    typical = _typical(values, cohorts)
    copy_pairs = [np.empty((2, 0), int)]
    replicate_pairs = [np.empty((2, 0), int)]
    for rows in neighbourhoods(values):
        pairwise = distances(values[rows])
        count = min(MOST_REPLICATES, len(rows) // 2)
        nearest = np.sort(np.partition(pairwise, count, axis=1)[:, : count + 1], axis=1)
        neighbour = nearest[:, min(NEIGHBOUR_RANK, len(rows) // 4)]
        copy_reach = np.minimum(typical[rows] * assay.copy_distance, neighbour * NEIGHBOUR_CONTRAST)
        copy_reach = np.maximum(copy_reach, typical[rows] * IDENTICAL)
        copy_pairs.append(rows[np.array(np.nonzero(pairwise <= copy_reach[:, None]))])
        if assay.has_replicates:
            are_near = pairwise <= _replicate_reach(nearest[:, :count], n_samples)[:, None]
            replicate_pairs.append(rows[np.array(np.nonzero(are_near & are_near.T))])
    return connected(n_samples, *np.hstack(copy_pairs)), connected(n_samples, *np.hstack(replicate_pairs))
