"""Looks for what would flatter an estimate: repeated samples, empty ones, and copies of the outcome."""

from collections.abc import Collection

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..base.arrays import Array, as_floats, blocks, column_means, is_genotypes, varies
from ..matrix.protocol import Matrix
from ..matrix.scales import LINEAR, detect_scale

FEATURES_COMPARED = 4000
FEWEST_FEATURES = 10
FEWEST_SAMPLES = 12
# Strangers that differ at fewer markers than this may well match by chance.
FEWEST_DIFFERENCES = 20
# Squared distances between repeats, as a share of those between typical samples.
IDENTICAL = 1e-4
NEAR_EXPRESSION = 0.05
NEAR_GENOTYPES = 0.02
# Repeats must also stand out from their neighbours, or a tight class would pass for one sample.
NEIGHBOUR_RANK = 10
NEIGHBOUR_CONTRAST = 1 / 3


def _comparable(values: Array) -> Array:
    """The features that vary, on a log scale, with brightness and each feature's mean removed."""
    are_calls = is_genotypes(values)
    scale, values = detect_scale(values), as_floats(values).astype(np.float64)
    values = values[:, varies(values)]
    if scale in LINEAR and values.size:
        brightness = np.maximum(column_means(np.abs(values).T), 1e-12)[:, None]
        values = np.arcsinh(values / brightness * 10)
    values -= column_means(values)
    return values if are_calls or not values.size else values - column_means(values.T)[:, None]


def _distances(values: Array) -> Array:
    """Mean squared differences, over the features that both samples have. Infinite if they share too few."""
    known, values = (~np.isnan(values)).astype(float), np.nan_to_num(values)
    squares, complete = values**2, known.all()
    distances = np.empty((len(values), len(values)), np.float32)
    for block in blocks(len(values), len(values)):
        if complete:
            own, shared = squares[block].sum(axis=1)[:, None] + squares.sum(axis=1), np.array(values.shape[1])
        else:
            own, shared = squares[block] @ known.T + known[block] @ squares.T, known[block] @ known.T
        means = (own - 2 * values[block] @ values.T) / np.maximum(shared, 1)
        distances[block] = np.where(shared >= max(FEWEST_FEATURES, values.shape[1] / 4), means, np.inf)
    np.fill_diagonal(distances, np.inf)
    return distances


def _comparable_cohorts(values: Array, cohorts: list[Array]) -> Array:
    """Each cohort's logs at one spread, so that a sample is itself in whichever cohort and on whichever scale."""
    logs = np.empty(values.shape)
    for rows in cohorts:
        part = values[rows].astype(np.float64)
        if detect_scale(part) in LINEAR:
            part = np.log2(np.maximum(part, 0) + 1)
        part -= column_means(part.T)[:, None]
        logs[rows] = part / np.sqrt(np.maximum(column_means(part.T**2), 1e-300))[:, None]
    return np.asarray(logs - column_means(logs))


def repeated_samples(matrix: Matrix, cohorts: Collection[Array] = ()) -> Array:
    """A code for each sample, shared by those that are identical or nearly so. `cohorts` holds the rows of each."""
    n_samples, n_features = matrix.shape
    step = max(1, n_features // (FEATURES_COMPARED if n_samples < 2000 else 1000))
    values = matrix.take(columns=slice(None, None, step)).to_array()
    is_discrete = all(len(np.unique(column)) <= max(4, n_samples / 5) for column in values.T[:50])
    if is_discrete and (values != values[::-1]).sum(axis=1).mean() < FEWEST_DIFFERENCES:
        return np.arange(n_samples)
    if values.shape[1] < FEWEST_FEATURES:
        return np.asarray(np.unique(np.nan_to_num(values), axis=0, return_inverse=True)[1].ravel())
    is_pooled = len(cohorts) > 1 and not matrix.holds_calls
    distances = _distances(_comparable_cohorts(values, list(cohorts)) if is_pooled else _comparable(values))
    typical = np.zeros(n_samples)
    for rows in cohorts if is_pooled else [np.arange(n_samples)]:
        some = distances[rows[:: max(1, len(rows) // 200)]][:, rows]
        typical[rows] = np.median(some[np.isfinite(some)]) if np.isfinite(some).any() else 0
    rank = min(NEIGHBOUR_RANK, n_samples // 4)
    neighbour = np.array([np.partition(row, rank)[rank] for row in distances])
    near = np.minimum(
        typical * (NEAR_GENOTYPES if matrix.holds_calls else NEAR_EXPRESSION), neighbour * NEIGHBOUR_CONTRAST
    )
    links = sparse.csr_array(distances <= np.maximum(near, typical * IDENTICAL)[:, None])
    return np.asarray(connected_components(links, directed=False)[1])


def merged(first: Array, second: Array) -> Array:
    """Codes that join two samples if either set of codes does."""
    n_samples = len(first)
    leaders = [np.unique(codes, return_index=True, return_inverse=True)[1:] for codes in (first, second)]
    targets = np.concatenate([starts[inverse] for starts, inverse in leaders])
    links = sparse.coo_array((np.ones(2 * n_samples), (np.tile(np.arange(n_samples), 2), targets)), (n_samples,) * 2)
    return np.asarray(connected_components(links, directed=False)[1])


def _restates(values: Array, residuals: Array) -> Array:
    """A mask of the columns whose known values are a linear function of the outcome's residuals."""
    known, design = ~np.isnan(values), np.c_[np.ones(len(values)), residuals / np.abs(residuals).max()]
    values = np.nan_to_num(values - np.fmin.reduce(values, axis=0))
    values = (values - column_means(np.where(known, values, np.nan))) * known
    products, gapped = values.T @ design, np.flatnonzero(~known.all(axis=0))
    explained = ((products @ np.linalg.pinv(design.T @ design, 1e-12)) * products).sum(axis=1)
    # A column with missing values has a least-squares problem of its own.
    for block in blocks(len(gapped), design.size):
        some = gapped[block]
        inverses = np.linalg.pinv((design.T * known.T[some, None]) @ design, 1e-12, hermitian=True)
        explained[some] = np.einsum("ci,cij,cj->c", products[some], inverses, products[some])
    return np.asarray(explained >= (1 - 1e-6) * (values**2).sum(axis=0))


def copies_of_outcome(matrix: Matrix, residuals: Array) -> Array:
    """The columns that restate the outcome: constant within each class, or a straight line of the number."""
    # A few samples from across the outcome's range rule out nearly every column.
    order, count = np.lexsort(np.c_[residuals].T), max(24, 3 * np.c_[residuals].shape[1])
    some = order[np.unique(np.linspace(0, len(order) - 1, count).astype(int))]
    copies = []
    for block in blocks(matrix.shape[1], len(some), 1 << 18):
        values = as_floats(matrix.take(some, block).to_array()).astype(np.float64)
        suspects = block.start + np.flatnonzero(varies(values) & _restates(values, residuals[some]))
        values = as_floats(matrix.take(columns=suspects).to_array()).astype(np.float64)
        # In a handful of samples, a marker can match the outcome by chance.
        copies.append(suspects[_restates(values, residuals) & ((~np.isnan(values)).sum(axis=0) >= FEWEST_SAMPLES)])
    return np.concatenate(copies)


def empty_samples(matrix: Matrix) -> Array:
    """A mask of the samples with no value, or with the same one for every gene of an array."""
    n_samples, n_features = matrix.shape
    lows, highs = np.full((2, n_samples), np.nan)
    for rows, _, values in matrix.blocks():
        if matrix.holds_calls:
            # A missing call is the smallest value.
            values = as_floats(values.max(axis=1, keepdims=True))
        lows[rows] = np.fmin(lows[rows], np.fmin.reduce(values, axis=1))
        highs[rows] = np.fmax(highs[rows], np.fmax.reduce(values, axis=1))
    return np.asarray(np.isnan(highs) if matrix.holds_calls or n_features < 50 else ~(lows < highs))
