"""Looks for what would bias an estimate: empty samples, and copies of the outcome.

A feature copies the outcome if it is constant within each class, or a linear function of a quantity, in 12 samples or
more. It is left out, unless it is a marker with named alleles. A sample is empty if it has no values, or the same one
for every one of 50 or more genes.
"""

import numpy as np

from ..base.arrays import Array, as_floats, blocks, column_means, varies
from ..matrix.protocol import Matrix

FEWEST_SAMPLES = 12


def _restates(values: Array, residuals: Array) -> Array:
    """A mask of the columns whose known values are a linear function of the outcome's residuals."""
    known = ~np.isnan(values)
    design = np.c_[np.ones(len(values)), residuals / np.abs(residuals).max()]
    values = np.nan_to_num(values - np.fmin.reduce(values, axis=0))
    values = (values - column_means(np.where(known, values, np.nan))) * known
    products = values.T @ design
    incomplete = np.flatnonzero(~known.all(axis=0))
    explained = ((products @ np.linalg.pinv(design.T @ design, 1e-12)) * products).sum(axis=1)
    # A column with missing values has a least-squares problem of its own.
    for block in blocks(len(incomplete), design.size):
        some = incomplete[block]
        inverses = np.linalg.pinv((design.T * known.T[some, None]) @ design, 1e-12, hermitian=True)
        explained[some] = np.einsum("ci,cij,cj->c", products[some], inverses, products[some])
    return np.asarray(explained >= (1 - 1e-6) * (values**2).sum(axis=0))


def copies_of_outcome(matrix: Matrix, residuals: Array) -> Array:
    """The columns that restate the outcome: constant within each class, or a linear function of a quantity."""
    # A few samples from across the outcome's range rule out nearly every column.
    order = np.lexsort(np.c_[residuals].T)
    count = max(24, 3 * np.c_[residuals].shape[1])
    some = order[np.unique(np.linspace(0, len(order) - 1, count).astype(int))]
    copies = []
    for block in blocks(matrix.shape[1], len(some), 1 << 18):
        values = as_floats(matrix.take(some, block).to_array()).astype(np.float64)
        suspects = block.start + np.flatnonzero(varies(values) & _restates(values, residuals[some]))
        values = as_floats(matrix.take(columns=suspects).to_array()).astype(np.float64)
        # In a handful of samples, a marker can match the outcome by chance.
        has_enough = (~np.isnan(values)).sum(axis=0) >= FEWEST_SAMPLES
        copies.append(suspects[_restates(values, residuals) & has_enough])
    return np.concatenate(copies)


def empty_samples(matrix: Matrix, may_be_flat: bool = False) -> Array:
    """A mask of the samples with no value, or with the same one for every feature unless they `may_be_flat`."""
    n_samples, n_features = matrix.shape
    lows, highs = np.full((2, n_samples), np.nan)
    may_be_flat = may_be_flat or matrix.holds_calls or n_features < 50
    rest = np.arange(n_samples)
    # A few features settle nearly every sample.
    for columns in (slice(None, None, 1 + n_features // 100), slice(None)):
        if not len(rest):
            break
        for rows, _, values in matrix.take(rest, columns).blocks():
            if matrix.holds_calls:
                # A missing call is the smallest value.
                values = as_floats(values.max(axis=1, keepdims=True))
            lows[rest[rows]] = np.fmin(lows[rest[rows]], np.fmin.reduce(values, axis=1))
            highs[rest[rows]] = np.fmax(highs[rest[rows]], np.fmax.reduce(values, axis=1))
        rest = np.flatnonzero(np.isnan(highs) if may_be_flat else ~(lows < highs))
    return np.isin(np.arange(n_samples), rest)
