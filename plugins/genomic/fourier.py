"""Random Fourier features (Rahimi and Recht 2007): a Gaussian kernel's effect as weights that hold no sample.

The random directions are sign flips and cosine transforms (Yu et al. 2016), which need no matrix. They follow from a
seed by SHAKE, so a stored model gets the same ones from any release of any library.
"""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.fft import dct

import genoframe as gf

from ..shared.linear.model import linear_scores
from ..shared.linear.relationship import column_products
from ..shared.mixed.reml import multiply

WIDTH = 4096
"""More SNPs than this are first summed, with random signs, into this many columns. That keeps distances to about 2%."""
ROUNDS = 3
MOST_BLOCKS = 24
"""A block is a sine and a cosine for each of `WIDTH` directions."""
ROWS = 32
"""So many samples' angles stay in the processor's cache."""


def _signs(key: str, count: int) -> gf.Array:
    bits = np.unpackbits(np.frombuffer(hashlib.shake_128(key.encode()).digest(-(-count // 8)), np.uint8), count=count)
    return 1 - 2 * bits.astype(np.float32)


def orientation(X: gf.Array, means: gf.Array) -> gf.Array:
    """Signs that make each centred column the same whichever allele was counted; 0 for a constant one.

    They come from the sum of many samples with random signs, and so tell nothing of any one.
    """
    sums = column_products(X, means, np.sin(np.arange(len(X)) ** 2 + 1.0), None)
    return np.asarray(np.sign(sums) * gf.varies(X), np.int8)


def folded(X: gf.Array, means: gf.Array, signs: gf.Array, order: gf.Array | None) -> gf.Array:
    """The centred samples in `WIDTH` columns. `order` is that of the SNPs' ids, unless they are in it."""
    if order is not None:
        X, means, signs = X[:, order], means[order], signs[order]
    result, signs = np.zeros((len(X), WIDTH), np.float32), signs * _signs("fold", X.shape[1])
    for columns in gf.blocks(X.shape[1], 1, WIDTH):
        for rows in gf.blocks(len(X), 1, 256):
            part = gf.centred(X[rows, columns], means[columns], np.float32)
            part *= signs[columns]
            result[rows, : part.shape[1]] += part
    return result


def _turned(values: gf.Array, signs: gf.Array) -> gf.Array:
    return np.asarray(dct(values * signs, norm="ortho", overwrite_x=True))


class Kernel(NamedTuple):
    """exp(-rate |x - y|²) of centred samples, which is a(x) a(y) (1 + 2 rate x'y + ...) with a(x) = exp(-rate |x|²).

    Those two terms need only a weight for each SNP, and so are kept exactly. Random features stand for the rest.
    """

    rate: float
    key: str

    def heights(self, samples: gf.Array) -> gf.Array:
        """a(x) of folded samples."""
        return np.asarray(np.exp(-self.rate * np.einsum("ij,ij->i", samples, samples, dtype=float)))

    def remainders(self, samples: gf.Array, n_blocks: int) -> Iterator[tuple[slice, int, gf.Array, gf.Array]]:
        """For some rows and a block at a time, the cosines and the sines, less what the two terms hold of them."""
        signs = [_signs(f"{self.key} {step}", WIDTH) for step in range(ROUNDS - 1 + n_blocks)]
        heights = self.heights(samples).astype(np.float32)[:, None]
        for rows in gf.blocks(len(samples), 1, ROWS):
            mixed = samples[rows] * np.float32(np.sqrt(2 * self.rate * WIDTH))
            # Once the values are well mixed, one more round gives new directions.
            for own in signs[: ROUNDS - 1]:
                mixed = _turned(mixed, own)
            for block, own in enumerate(signs[ROUNDS - 1 :]):
                angles = _turned(mixed, own)
                yield rows, block, np.cos(angles) - heights[rows], np.sin(angles) - heights[rows] * angles

    def expanded(
        self, X: gf.Array, means: gf.Array, samples: gf.Array, weights: gf.Array, tolerance: float
    ) -> "Expansion":
        """The sum of the samples' kernels times `weights`, with enough blocks for an error variance of `tolerance`."""
        heights = self.heights(samples)
        left = 1 - heights**2 * (1 - 2 * np.log(heights.clip(1e-300)))
        n_blocks = int(np.clip(np.ceil(left.mean() * (left @ weights**2) / (2 * WIDTH) / tolerance), 1, MOST_BLOCKS))
        sums, scaled = np.zeros((n_blocks, 2, WIDTH)), (weights / (n_blocks * WIDTH)).astype(np.float32)
        for rows, block, cosines, sines in self.remainders(samples, n_blocks):
            sums[block] += scaled[rows] @ cosines, scaled[rows] @ sines
        slopes = 2 * self.rate * column_products(X, means, weights * heights, None) * gf.varies(X)
        return Expansion(self.rate, self.key, float(weights @ heights), slopes, sums.astype(np.float32))


class Expansion(NamedTuple):
    """What a model keeps of a kernel's effect."""

    rate: float
    key: str
    level: float
    slopes: gf.Array
    weights: gf.Array
    """Of the cosines and the sines, shape (n_blocks, 2, WIDTH)."""

    def values(self, X: gf.Array, means: gf.Array, samples: gf.Array) -> gf.Array:
        kernel = Kernel(self.rate, self.key)
        values = kernel.heights(samples) * (self.level + linear_scores(X, means, self.slopes))
        weights = self.weights.astype(float)
        for rows, block, cosines, sines in kernel.remainders(samples, len(weights)):
            values[rows] += multiply(cosines, weights[block, 0]) + multiply(sines, weights[block, 1])
        return np.asarray(values)


def features(samples: gf.Array, rate: float, key: str) -> gf.Array:
    """A block of features of folded samples, as the models of releases 0.2 and 0.3 were fitted to."""
    angles = samples * np.float32(np.sqrt(2 * rate * WIDTH))
    for step in range(ROUNDS):
        angles = _turned(angles, _signs(f"{key} {step}", WIDTH))
    result = np.empty((len(samples), 2, WIDTH), np.float32)
    np.cos(angles, out=result[:, 0])
    np.sin(angles, out=result[:, 1])
    result *= WIDTH**-0.5
    return result.reshape(len(samples), -1)
