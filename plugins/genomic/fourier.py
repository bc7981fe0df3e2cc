"""Random Fourier features (Rahimi and Recht 2007): a Gaussian kernel's effect as weights that hold no sample.

The random directions are sign flips and cosine transforms (Yu et al. 2016), which need no matrix. They follow from a
seed by SHAKE, so a stored model gets the same ones from any release of any library.

A kernel gets enough features, up to 196,608, to add an error of about 0.02% of the trait's variance.
"""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import genoframe as gf

from ..shared.linear.calls import CENTRED, centred_columns, compact, take
from ..shared.linear.model import linear_scores
from ..shared.linear.relationship import column_products
from . import _features

WIDTH = _features.WIDTH
"""More SNPs than this are first summed, with random signs, into this many columns. That keeps distances to about 2%."""
ROUNDS = 3
N_TASKS = 8
"""The number of tasks that the samples are split into. It is fixed, so that sums do not depend on the threads."""
MOST_BLOCKS = 24
"""A block is a sine and a cosine for each of `WIDTH` directions."""


def _signs(key: str, count: int) -> gf.Array:
    """`count` random signs, which depend on the key alone."""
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
    X = compact(X)
    if order is not None:
        X, means, signs = take(X, slice(None), order), means[order], signs[order]
    result = np.zeros((len(X), WIDTH), np.float32, "F")
    signs = signs * _signs("fold", X.shape[1])
    for columns in gf.blocks(X.shape[1], 1, CENTRED):
        part = centred_columns(X, means, columns, np.float32)
        part *= signs[columns]
        first = columns.start % WIDTH
        result[:, first : first + part.shape[1]] += part
    return result


def _in_lanes(values: gf.Array) -> gf.Array:
    """A few samples' values as the kernels take them: transposed, and padded with zeros."""
    lanes = np.zeros((*values.shape[1:], _features.LANES), np.float32)
    lanes[..., : len(values)] = values.T
    return lanes


def _remainders(
    samples: gf.Array, rate: float, heights: gf.Array, keys: list[str]
) -> Iterator[tuple[slice, int, gf.Array]]:
    """For some rows and a block at a time, the cosines and then the sines, less what `Kernel`'s two terms hold of them.

    There is a key for each round. The array has a column for each lane, and is used again.
    """
    signs = [_signs(key, WIDTH) for key in keys]
    mixed, angles, features = (gf.aligned((size * WIDTH, _features.LANES), np.float32) for size in (1, 1, 2))
    for rows in gf.blocks(len(samples), 1, _features.LANES):
        np.multiply(_in_lanes(samples[rows]), np.float32(np.sqrt(2 * rate * WIDTH)), out=mixed)
        own_heights = _in_lanes(heights[rows])
        # Once the values are well mixed, one more round gives new directions.
        for own in signs[: ROUNDS - 1]:
            _features.turn(mixed, own, angles)
            mixed, angles = angles, mixed
        for block, own in enumerate(signs[ROUNDS - 1 :]):
            _features.turn(mixed, own, angles)
            _features.remainders(angles, own_heights, features)
            yield rows, block, features


def _weighted_sums(remainders: Iterator[tuple[slice, int, gf.Array]], weights: gf.Array, n_samples: int) -> gf.Array:
    """Each sample's features times the weights, which have a row for each block."""
    values = np.zeros(n_samples + _features.LANES)
    weights = np.ascontiguousarray(weights.reshape(len(weights), -1), np.float32)
    for rows, block, features in remainders:
        _features.add_weighted(features, weights[block], values[rows.start :])
    return values[:n_samples]


class Kernel(NamedTuple):
    """exp(-rate |x - y|²) of centred samples, which is a(x) a(y) (1 + 2 rate x'y + ...) with a(x) = exp(-rate |x|²).

    Those two terms need only a weight for each SNP, and so are kept exactly. Random features stand for the rest.
    """

    rate: float
    key: str

    def heights(self, samples: gf.Array) -> gf.Array:
        """The factor a(x) = exp(-rate |x|²) of each folded sample."""
        return np.asarray(np.exp(-self.rate * np.einsum("ij,ij->i", samples, samples, dtype=float)))

    def remainders(self, samples: gf.Array, heights: gf.Array, n_blocks: int) -> Iterator[tuple[slice, int, gf.Array]]:
        return _remainders(samples, self.rate, heights, [f"{self.key} {step}" for step in range(ROUNDS - 1 + n_blocks)])

    def expanded(
        self, X: gf.Array, means: gf.Array, samples: gf.Array, weights: gf.Array, tolerance: float, n_jobs: int | None
    ) -> "Expansion":
        """The sum of the samples' kernels times `weights`, with enough blocks for an error variance of `tolerance`."""
        heights = self.heights(samples)
        # The part of each sample's kernel with itself that the two exact terms leave to the random features.
        left = 1 - heights**2 * (1 - 2 * np.log(heights.clip(1e-300)))
        error_of_one_block = left.mean() * (left @ weights**2) / (2 * WIDTH)
        n_blocks = int(np.clip(np.ceil(error_of_one_block / tolerance), 1, MOST_BLOCKS))
        scaled = weights / (n_blocks * WIDTH)

        def sums_of(part: slice) -> gf.Array:
            totals = np.zeros((n_blocks, 2 * WIDTH), np.float32)
            for rows, block, features in self.remainders(samples[part], heights[part], n_blocks):
                totals[block] += features @ _in_lanes(scaled[part][rows])
            return totals.reshape(n_blocks, 2, WIDTH)

        size = -(-len(samples) // (N_TASKS * _features.LANES)) * _features.LANES
        sums = np.sum(gf.thread_map(sums_of, gf.blocks(len(samples), 1, size), n_jobs), axis=0)
        slopes = 2 * self.rate * column_products(X, means, weights * heights, None) * gf.varies(X)
        return Expansion(self.rate, self.key, float(weights @ heights), slopes, sums)


class Expansion(NamedTuple):
    """What a model keeps of a kernel's effect."""

    rate: float
    key: str
    level: float
    slopes: gf.Array
    weights: gf.Array
    """The weights of the cosines and the sines, shape (n_blocks, 2, WIDTH)."""

    def values(self, X: gf.Array, means: gf.Array, samples: gf.Array) -> gf.Array:
        kernel = Kernel(self.rate, self.key)
        heights = kernel.heights(samples)
        rest = _weighted_sums(kernel.remainders(samples, heights, len(self.weights)), self.weights, len(samples))
        return np.asarray(heights * (self.level + linear_scores(X, means, self.slopes)) + rest)


def block_values(samples: gf.Array, rate: float, key: str, weights: gf.Array) -> gf.Array:
    """A block of plain features times its weights, as the models of releases 0.2 and 0.3 have them."""
    features = _remainders(samples, rate, np.zeros(len(samples)), [f"{key} {step}" for step in range(ROUNDS)])
    return np.asarray(_weighted_sums(features, weights[None], len(samples)) / np.sqrt(WIDTH))
