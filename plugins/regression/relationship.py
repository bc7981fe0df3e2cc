"""Products of centred genotypes, a block of SNPs at a time, so that the matrix is never held as floats."""

from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np

import genoframe as gf

from . import _products

TILE = 1024
"""Samples per task. It is fixed, so that sums do not depend on the threads."""
BLOCK = 2016
"""SNPs at a time. Rows of a power of two would compete for the same places in the cache."""
LARGE = 1e9
"""From this many multiplications, products of floats are in float32. Blocks are always summed in float64."""


def _tiles(length: int, size: int = TILE) -> list[slice]:
    return list(gf.blocks(length, 1, size))


class _Part:
    """Some samples at some SNPs. Calls without a gap multiply as whole numbers, and are centred afterwards."""

    def __init__(self, X: gf.Array, means: gf.Array, dtype: type) -> None:
        self.X, self.means, self.dtype = X, means, dtype
        self.calls: gf.Array | None = None
        if _products.IS_AVAILABLE and gf.is_genotypes(X) and X.view(np.uint8).max() <= 2:
            n_samples, n_snps = X.shape
            shape = n_samples + -n_samples % _products.GROUP, n_snps + -n_snps % _products.WORD
            self.calls = gf.aligned(shape, np.int8)
            self.calls[:n_samples, :n_snps] = X
            # (x - m)(y - m) = xy - (xm - mm / 2) - (ym - mm / 2)
            self.offsets = np.einsum("ij,j->i", self.calls[:n_samples, :n_snps], means) - means @ means / 2

    @cached_property
    def centred(self) -> gf.Array:
        return gf.centred(self.X, self.means, self.dtype)

    def add_products(self, other: "_Part", out: gf.Array) -> None:
        if self.calls is None or other.calls is None:
            out += self.centred @ other.centred.T
        else:
            _products.add_products(self.calls, other.calls, self.offsets, other.offsets, out)


def relationships(X: gf.Array, means: gf.Array, n_jobs: int | None, progress: gf.Progress | None) -> gf.Array:
    """ZZ', where Z is the centred matrix."""
    dtype = np.float32 if X.dtype != np.float64 and len(X) * X.size > LARGE else np.float64
    tiles, blocks = _tiles(len(X)), _tiles(X.shape[1], BLOCK)
    pairs = list(combinations_with_replacement(range(len(tiles)), 2))
    products = np.zeros((len(X), len(X)))

    def add_block(columns: slice, threads: gf.Threads) -> None:
        parts = threads.map(lambda rows: _Part(X[rows, columns], means[columns], dtype), tiles)

        def add_tile(pair: tuple[int, int]) -> None:
            parts[pair[0]].add_products(parts[pair[1]], products[tiles[pair[0]], tiles[pair[1]]])

        threads.map(add_tile, pairs)

    with gf.Threads(n_jobs) as threads:
        for done, columns in enumerate(blocks, 1):
            add_block(columns, threads)
            if progress and len(blocks) > 1:
                progress("Relationships", done, len(blocks))
    for first, second in pairs:
        if first != second:
            products[tiles[second], tiles[first]] = products[tiles[first], tiles[second]].T
    return products.astype(dtype, copy=False)


def cross_products(X: gf.Array, training: gf.Array, means: gf.Array, used: gf.Array) -> tuple[gf.Array, gf.Array]:
    """The products of each new sample with each training sample, and with itself, over the `used` columns.

    The others must be constant in training, and so add nothing to its products.
    """
    products, squares = np.zeros((len(X), len(training))), np.zeros(len(X))
    for columns in _tiles(X.shape[1], BLOCK):
        new = _Part(X[:, columns], means[columns], np.float64)
        squares += new.centred**2 @ used[columns]
        for rows in _tiles(len(training)):
            new.add_products(_Part(training[rows, columns], means[columns], np.float64), products[:, rows])
    return products, squares


def column_products(X: gf.Array, means: gf.Array, weights: gf.Array, n_jobs: int | None) -> gf.Array:
    """`weights` times Z, for one row of weights or several."""

    def product(columns: slice) -> gf.Array:
        parts = [
            weights[..., rows] @ gf.centred(X[rows, columns], means[columns]) for rows in _tiles(len(X), TILE // 8)
        ]
        return np.asarray(np.sum(parts, axis=0))

    return np.concatenate(gf.thread_map(product, _tiles(X.shape[1]), n_jobs), axis=-1)
