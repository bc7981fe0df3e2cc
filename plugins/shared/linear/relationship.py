"""Products of centred genotypes, a block of SNPs at a time, so that the matrix is never held as floats."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

import genoframe as gf

from . import _products, calls

TILE = 1024
"""Samples per task. It is fixed, so that sums do not depend on the threads."""
BLOCK = 2016
"""SNPs at a time. Rows of a power of two would compete for the same places in the cache."""
LARGE = 1e9
"""From this many multiplications, products are in float32. Blocks are always summed in float64."""
MOST_MISSING = 0.1
"""With a larger share of missing calls, floats are quicker than corrections."""
FEW_VECTORS = 8
"""With more, a pass over the calls for each is not the quickest way."""


def _tiles(length: int, size: int = TILE) -> list[slice]:
    return list(gf.blocks(length, 1, size))


def _add_floats(X: gf.Array, means: gf.Array, dtype: type, out: gf.Array, threads: gf.Threads) -> None:
    """Add ZZ' to the tiles of `out` on and above the diagonal, by way of floats."""
    tiles = _tiles(len(X))
    parts = threads.map(lambda rows: gf.centred(X[rows], means, dtype), tiles)

    def add_tile(pair: tuple[int, int]) -> None:
        out[tiles[pair[0]], tiles[pair[1]]] += parts[pair[0]] @ parts[pair[1]].T

    threads.map(add_tile, combinations_with_replacement(range(len(tiles)), 2))


def mirror(matrix: gf.Array) -> None:
    """Copy the upper triangle onto the lower."""
    for rows in gf.blocks(len(matrix), 1, 64):
        matrix[rows, : rows.start] = matrix[: rows.start, rows].T
        matrix[rows, rows] = np.triu(matrix[rows, rows]) + np.triu(matrix[rows, rows], 1).T


def _add_calls(
    X: gf.Matrix,
    means: gf.Array,
    out: gf.Array,
    threads: gf.Threads,
    progress: gf.Progress | None = None,
    has_raw: bool = False,
) -> gf.Array:
    """`calls.add_upper_products` of any number of SNPs."""
    offsets = np.zeros(len(X))
    for columns in _reported(_tiles(X.shape[1], calls.BLOCK), progress):
        offsets += calls.add_upper_products(X.take(columns=columns), means[columns], out, threads, has_raw)
    return offsets


def _reported(blocks: list[slice], progress: gf.Progress | None) -> Iterator[slice]:
    """Yield the blocks, and report progress after each if there are several."""
    for done, columns in enumerate(blocks, 1):
        yield columns
        if progress and len(blocks) > 1:
            progress("Relationships", done, len(blocks))


def _raw_products(X: gf.Matrix, threads: gf.Threads) -> gf.Array:
    """The products of the calls less 1. They are whole numbers, and each rests on one pair of samples alone."""
    products = np.zeros((len(X), len(X)))
    _add_calls(X, np.ones(X.shape[1]), products, threads)
    raw = products.astype(np.int32)
    mirror(raw)
    return raw


def _shared_raw_products(X: gf.Matrix, threads: gf.Threads) -> gf.Array | None:
    """X's raw products, cut from those of the study's whole matrix, or None unless X is a fold of most of it."""
    whole = X.whole
    rows, columns = X.places
    is_dropped = np.bincount(columns, minlength=whole.shape[1]) == 0
    if 2 * X.size < whole.size or is_dropped.sum() + len(columns) > whole.shape[1]:
        return None
    # Folds come before the final fit. With none, there is nothing to share.
    if not whole.once("is fitted in folds", lambda: len(X) < len(whole)):
        return None
    # Being whole numbers, these are exactly what X's own would be.
    raw = whole.once("raw products", lambda: _raw_products(whole, threads))
    products = np.empty((len(X), len(X)))
    for part in gf.blocks(len(X), len(whole), 1 << 16):
        products[part] = raw[rows[part]].take(rows, axis=1)
    if is_dropped.any():
        products -= _raw_products(whole.take(rows, is_dropped), threads)
    return products


def relationships(X: Any, means: gf.Array, n_jobs: int | None, progress: gf.Progress | None) -> gf.Array:
    """ZZ', where Z is the centred matrix."""
    dtype = np.float32 if X.dtype != np.float64 and len(X) * X.size > LARGE else np.float64
    is_packed = (
        dtype == np.float32
        and _products.IS_AVAILABLE
        and calls.are_packable(X)
        and X.moments().counts.sum() >= (1 - MOST_MISSING) * X.size
    )
    with gf.Threads(n_jobs) as threads:
        raw = _shared_raw_products(calls.origin(X), threads) if is_packed else None
        products = np.zeros((len(X), len(X))) if raw is None else raw
        offsets = np.zeros(len(X))
        if is_packed:
            offsets = _add_calls(X, means, products, threads, progress, has_raw=raw is not None)
        else:
            for columns in _reported(_tiles(X.shape[1], BLOCK), progress):
                _add_floats(X[:, columns], means[columns], dtype, products, threads)
    result = products if dtype == np.float64 else np.empty(products.shape, dtype)
    for rows in gf.blocks(len(X), len(X), 1 << 16):
        result[rows, rows.start :] = products[rows, rows.start :] - (offsets[rows, None] + offsets[rows.start :])
    mirror(result)
    return result


def cross_products(X: gf.Array, training: gf.Array, means: gf.Array, used: gf.Array) -> tuple[gf.Array, gf.Array]:
    """The products of each new sample with each training sample, and with itself, over the `used` columns.

    The others must be constant in training, and so add nothing to its products.
    """
    products, squares = np.zeros((len(X), len(training))), np.zeros(len(X))
    for columns in _tiles(X.shape[1], BLOCK):
        new = gf.centred(X[:, columns], means[columns])
        squares += new**2 @ used[columns]
        for rows in _tiles(len(training)):
            products[:, rows] += new @ gf.centred(training[rows, columns], means[columns]).T
    return products, squares


def column_products(X: Any, means: gf.Array, weights: gf.Array, n_jobs: int | None) -> gf.Array:
    """`weights` times Z, for one row of weights or several, in the precision of the weights."""
    if calls.are_packable(X) and weights.size <= FEW_VECTORS * len(X):
        return calls.weighted_sums(X, means, weights, n_jobs)
    dtype = np.result_type(weights, np.float32)
    if calls.are_packable(X) and dtype == np.float32:
        return calls.many_weighted_sums(X, means, weights, n_jobs)

    def product(columns: slice) -> gf.Array:
        return np.asarray(weights @ calls.centred_columns(X, means, columns, dtype))

    return np.concatenate(gf.thread_map(product, _tiles(X.shape[1], calls.CENTRED), n_jobs), axis=-1)
