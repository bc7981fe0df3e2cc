"""Looks for what would flatter an estimate: repeated samples, copies of the outcome, and confounding."""

import numpy as np
from scipy import sparse, stats
from scipy.sparse.csgraph import connected_components

from ..base.arrays import Array, as_floats, blocks, column_means, gather, is_genotypes, is_missing, varies
from ..matrix.scales import detect_scale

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
    if scale in ("counts", "linear intensities") and values.size:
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


def repeated_samples(X: Array, rows: Array, columns: Array) -> Array:
    """A code for each of the `rows`, shared by samples that are identical or nearly so."""
    values = gather(X, rows, columns[:: max(1, len(columns) // (FEATURES_COMPARED if len(rows) < 2000 else 1000))])
    is_discrete = all(len(np.unique(column)) <= max(4, len(rows) / 5) for column in values.T[:50])
    if is_discrete and (values != values[::-1]).sum(axis=1).mean() < FEWEST_DIFFERENCES:
        return np.arange(len(rows))
    if values.shape[1] < FEWEST_FEATURES:
        return np.asarray(np.unique(np.nan_to_num(values), axis=0, return_inverse=True)[1].ravel())
    distances = _distances(_comparable(values))
    some = distances[:: max(1, len(rows) // 200)]
    if not np.isfinite(some).any():
        return np.arange(len(rows))
    typical = np.median(some[np.isfinite(some)])
    rank = min(NEIGHBOUR_RANK, len(rows) // 4)
    neighbour = np.array([np.partition(row, rank)[rank] for row in distances])
    near = np.minimum(
        typical * (NEAR_GENOTYPES if is_genotypes(X) else NEAR_EXPRESSION), neighbour * NEIGHBOUR_CONTRAST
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


def _restates(values: Array, y: Array) -> Array:
    """A mask of the columns whose known values the outcome explains wholly."""
    known = ~np.isnan(values)
    values = np.nan_to_num(values - np.fmin.reduce(values, axis=0))
    values = (values - column_means(np.where(known, values, np.nan))) * known
    if y.dtype.kind == "f":
        outcome = (y[:, None] - column_means(np.where(known, y[:, None], np.nan))) * known
        explained = (outcome * values).sum(axis=0) ** 2 / np.maximum((outcome**2).sum(axis=0), 1e-300)
    else:
        members = (y == np.unique(y)[:, None]).astype(float)
        explained = ((members @ values) ** 2 / np.maximum(members @ known, 1)).sum(axis=0)
    return np.asarray(explained >= (1 - 1e-6) * (values**2).sum(axis=0))


def copies_of_outcome(X: Array, rows: Array, y: Array) -> Array:
    """The columns that restate the outcome: constant within each class, or a straight line of the number."""
    # A few samples from across the outcome's range rule out nearly every column.
    some = np.argsort(y, kind="stable")[np.unique(np.linspace(0, len(y) - 1, 24).astype(int))]
    copies = []
    for block in blocks(X.shape[1], len(some), 1 << 18):
        values = as_floats(X[rows[some], block]).astype(np.float64)
        suspects = block.start + np.flatnonzero(varies(values) & _restates(values, y[some]))
        values = as_floats(gather(X, rows, suspects)).astype(np.float64)
        # In a handful of samples, a marker can match the outcome by chance.
        copies.append(suspects[_restates(values, y) & ((~np.isnan(values)).sum(axis=0) >= FEWEST_SAMPLES)])
    return np.concatenate(copies)


def empty_samples(X: Array) -> Array:
    """A mask of the samples with no value, or with the same one for every gene of an array."""
    is_array = not is_genotypes(X) and X.shape[1] >= 50
    parts = (~varies(X[rows].T) if is_array else is_missing(X[rows]).all(axis=1) for rows in blocks(*X.shape))
    return np.concatenate(list(parts))


def association(y: Array, batch: Array) -> tuple[float, float]:
    """How strongly the outcome goes with the batch, from 0 to 1 (Cramer's V, or eta for a number), and its p-value."""
    n_batches = len(np.unique(batch))
    if not 1 < n_batches < len(y):
        return 0.0, 1.0
    if y.dtype.kind == "f":
        codes = np.unique(batch, return_inverse=True)[1]
        means = (np.bincount(codes, y) / np.bincount(codes))[codes]
        share = min(float(means.var() / y.var()), 1 - 1e-12)
        freedom = n_batches - 1, len(y) - n_batches
        return share**0.5, float(stats.f.sf(share / freedom[0] / ((1 - share) / freedom[1]), *freedom))
    counts = stats.contingency.crosstab(y, batch).count
    return float(stats.contingency.association(counts)), float(stats.chi2_contingency(counts).pvalue)
