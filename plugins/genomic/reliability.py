"""Reliabilities from a few random sums of the training samples, in place of the samples themselves.

A sample's reliability is k' P k over its own relationship, where k holds its relationships to the training samples.
With random vectors a of covariance P, that is the mean of (k' a)^2, and k' a is a score with a weight for each SNP.
"""

from itertools import product
from typing import NamedTuple, Self

import numpy as np

import genoframe as gf

from ..shared.mixed.animal_model import draws
from ..shared.mixed.kinship import Kinship

MOST_PROBES = 64
SAMPLES_PER_PROBE = 8


class Probes(NamedTuple):
    weights: gf.Array
    """Shape (n_snps, n_probes), as int8 multiples of `unit`."""
    unit: float
    typical: float
    """The mean log reliability of a training sample that is left out."""
    variance: float
    """The variance of those log reliabilities."""

    @classmethod
    def of(cls, kinship: Kinship, precision: gf.Array, n_samples: int, genetic: float = 1.0) -> Self:
        """`precision` is P among the genotyped, and `genetic` their variance. The first `n_samples` have records."""
        rows, count = np.arange(0, n_samples, 1 + n_samples // 200), min(MOST_PROBES, n_samples // SAMPLES_PER_PROBE)
        related = kinship.genomic[rows].astype(float)
        weighted, own = genetic * (related @ precision), related[np.arange(len(rows)), rows]
        # What a sample's own records explain is taken off.
        by_own_records = weighted[np.arange(len(rows)), rows] ** 2 / np.maximum(genetic * precision[rows, rows], 1e-12)
        explained = (weighted * related).sum(axis=1) - by_own_records
        floor = 0.01 * max(min(genetic * np.median(precision.diagonal()), 1), 1e-6)
        logs = np.log((explained / np.maximum(own, 1e-300)).clip(floor, 1))
        probes = genetic**0.5 * draws(precision, count)
        weights = kinship.marker_effects(probes.T).T * np.sqrt(kinship.scale)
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
        excess, error = np.log(np.maximum(estimates, 1e-12)) + 1 / count - self.typical, 2 / count
        trust = np.maximum(self.variance / (self.variance + error), 1 - (6 * error / np.maximum(excess**2, 1e-12)) ** 2)
        return np.asarray(np.minimum(np.exp(self.typical + trust * excess), 1))
