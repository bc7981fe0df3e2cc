"""Reliabilities from a few random sums of the training samples, in place of the samples themselves.

A sample's reliability is k' P k over its own relationship, where k holds its relationships to the training samples.
With random vectors a of covariance P, that is the mean of (k' a)^2, and k' a is a score with a weight for each SNP.
"""

from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cholesky

import genoframe as gf

from .mixed import MixedFit
from .relationship import column_products

MOST_PROBES = 64
SAMPLES_PER_PROBE = 8


class Probes(NamedTuple):
    weights: gf.Array
    """Shape (n_snps, n_probes), as int8 multiples of `unit`."""
    unit: float
    typical: float
    """The mean log reliability of a training sample that is left out."""
    variance: float

    @classmethod
    def of(cls, X: gf.Array, means: gf.Array, kernel: gf.Array, fit: MixedFit, scale: float) -> Self:
        """`kernel` is the relationship matrix, which is the samples' products over `scale`."""
        (genetic, noise), count = fit.variances, min(MOST_PROBES, len(X) // SAMPLES_PER_PROBE)
        own, precisions = genetic * kernel.diagonal().astype(float), np.maximum(fit.projection.diagonal(), 1e-300)
        logs = np.log(
            ((own + noise - 1 / precisions) / np.maximum(own, 1e-300)).clip(0.01 * genetic / (genetic + noise), 1)
        )
        covariance = (kernel * (genetic / (genetic + noise))).astype(np.float32)
        covariance.flat[:: len(X) + 1] += noise / (genetic + noise) + 1e-4
        root = cholesky(covariance.T, lower=True, overwrite_a=True, check_finite=False)
        draws = root @ np.random.default_rng(0).standard_normal((len(X), count), np.float32)
        probes = fit.projection @ draws * np.sqrt(genetic * (genetic + noise) / scale)
        weights = column_products(X, means, probes.T, None).T
        unit = float(np.abs(weights).max(initial=1e-300)) / 127
        return cls(np.rint(weights / unit).astype(np.int8), unit, float(logs.mean()), float(logs.var()))

    def reliabilities(self, X: gf.Array, means: gf.Array, used: gf.Array) -> gf.Array:
        """The estimate is drawn toward the typical value, unless it lies farther off than its error explains."""
        if not (count := self.weights.shape[1]):
            return np.full(len(X), np.exp(self.typical))
        scores, squares = np.zeros((len(X), count)), np.zeros(len(X))
        for rows, columns in product(gf.blocks(len(X), 1, 1024), gf.blocks(X.shape[1], 1, 2048)):
            part = gf.centred(X[rows, columns], means[columns])
            scores[rows] += part @ self.weights[columns]
            squares[rows] += part**2 @ used[columns]
        estimates = self.unit**2 * (scores**2).mean(axis=1) / np.maximum(squares, 1e-300)
        gaps, error = np.log(np.maximum(estimates, 1e-12)) + 1 / count - self.typical, 2 / count
        trust = np.maximum(self.variance / (self.variance + error), 1 - 6 * error / np.maximum(gaps**2, 1e-12))
        return np.asarray(np.minimum(np.exp(self.typical + trust * gaps), 1))
