"""Products of centred genotypes, a block of SNPs at a time, so that the matrix is never held as floats."""

from itertools import combinations_with_replacement

import numpy as np

import genoframe as gf

TILE = 1024
"""Samples per task, and half the SNPs per block. It is fixed, so that sums do not depend on the threads."""
LARGE = 1e9
"""From this many multiplications, each block's product is in float32. Blocks are always summed in float64."""


def _tiles(length: int, size: int = TILE) -> list[slice]:
    return list(gf.blocks(length, 1, size))


def relationships(X: gf.Array, means: gf.Array, n_jobs: int | None, progress: gf.Progress | None) -> gf.Array:
    """ZZ', where Z is the centred matrix."""
    dtype = np.float32 if X.dtype != np.float64 and len(X) * X.size > LARGE else np.float64
    tiles, blocks = _tiles(len(X)), _tiles(X.shape[1], 2 * TILE)
    pairs = list(combinations_with_replacement(range(len(tiles)), 2))
    products = np.zeros((len(X), len(X)))

    def add_block(columns: slice) -> None:
        parts = gf.thread_map(lambda rows: gf.centred(X[rows, columns], means[columns], dtype), tiles, n_jobs)

        def add_tile(pair: tuple[int, int]) -> None:
            products[tiles[pair[0]], tiles[pair[1]]] += parts[pair[0]] @ parts[pair[1]].T

        gf.thread_map(add_tile, pairs, n_jobs)

    for done, columns in enumerate(blocks, 1):
        add_block(columns)
        if progress and len(blocks) > 1:
            progress("Relationships", done, len(blocks))
    for first, second in pairs:
        if first != second:
            products[tiles[second], tiles[first]] = products[tiles[first], tiles[second]].T
    return products.astype(dtype, copy=False)


def cross_products(X: gf.Array, training: gf.Array, means: gf.Array, used: gf.Array) -> tuple[gf.Array, gf.Array]:
    """The products of each new sample with each training sample, and with itself, over the `used` columns."""
    products, squares = np.zeros((len(X), len(training))), np.zeros(len(X))
    for columns in _tiles(X.shape[1]):
        new = gf.centred(X[:, columns], means[columns]) * used[columns]
        squares += np.einsum("ij,ij->i", new, new)
        for rows in _tiles(len(training)):
            products[:, rows] += new @ gf.centred(training[rows, columns], means[columns]).T
    return products, squares


def column_products(X: gf.Array, means: gf.Array, weights: gf.Array, n_jobs: int | None) -> gf.Array:
    """Z' weights."""

    def product(columns: slice) -> gf.Array:
        parts = [weights[rows] @ gf.centred(X[rows, columns], means[columns]) for rows in _tiles(len(X), TILE // 8)]
        return np.asarray(np.sum(parts, axis=0))

    return np.concatenate(gf.thread_map(product, _tiles(X.shape[1]), n_jobs))
