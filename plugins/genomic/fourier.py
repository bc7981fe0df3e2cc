"""Random Fourier features (Rahimi and Recht 2007): a Gaussian kernel's effect as weights that hold no sample.

The random directions are sign flips and cosine transforms (Yu et al. 2016), which need no matrix. They follow from a
seed by SHAKE, so a stored model gets the same ones from any release of any library.
"""

import hashlib

import numpy as np
from scipy.fft import dct

import genoframe as gf

from ..shared.linear.relationship import column_products

WIDTH = 4096
"""More SNPs than this are first summed, with random signs, into this many columns. That keeps distances to about 2%."""
ROUNDS = 3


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


def features(samples: gf.Array, rate: float, key: str) -> gf.Array:
    """A block of features of folded samples, whose products estimate exp(-rate * squared distance)."""
    angles = samples * np.float32(np.sqrt(2 * rate * WIDTH))
    for step in range(ROUNDS):
        angles *= _signs(f"{key} {step}", WIDTH)
        angles = dct(angles, norm="ortho", overwrite_x=True)
    result = np.empty((len(samples), 2, WIDTH), np.float32)
    np.cos(angles, out=result[:, 0])
    np.sin(angles, out=result[:, 1])
    result *= WIDTH**-0.5
    return result.reshape(len(samples), -1)
