"""Reliabilities from a few random sums of the training samples, in place of the samples themselves.

A sample's reliability is k' P k over its own relationship, where k holds its relationships to the training samples.
With random vectors a of covariance P, that is the mean of (k' a)^2, and k' a is a score with a weight for each SNP.

There is one sum for every eight samples, and at most 64. The estimate is shrunk toward the training samples' typical
leave-one-out reliability, unless it clearly differs from that.
"""

from functools import partial
from typing import NamedTuple, Self

import numpy as np

import genoframe as gf

from ..shared.linear.calls import CENTRED, TABULATED, are_packable, compact, scores_and_squares, take
from ..shared.mixed.animal_model import draws
from ..shared.mixed.kinship import Kinship

MOST_PROBES = 64
SAMPLES_PER_PROBE = 8
MOST_LEFT_OUT = 200
"""The typical reliability comes from up to this many training samples, evenly spaced."""
ROWS, SNPS_PER_TASK = 8192, 8 * TABULATED


class Probes(NamedTuple):
    weights: gf.Array
    """Shape (n_snps, n_probes), as int8 multiples of `unit`."""
    unit: float
    typical: float
    """The mean log reliability of a training sample that is left out."""
    variance: float
    """The variance of those log reliabilities."""

    @classmethod
    def of(
        cls, kinship: Kinship, precision: gf.Array, n_samples: int, genetic: float = 1.0, drawn: gf.Array | None = None
    ) -> Self:
        """`precision` is P among the genotyped, and `genetic` their variance. The first `n_samples` have records.

        `drawn` are random columns of covariance P, if there are some already.
        """
        rows = np.arange(0, n_samples, 1 + n_samples // MOST_LEFT_OUT)
        count = min(MOST_PROBES, n_samples // SAMPLES_PER_PROBE)
        related = kinship.genomic[rows].astype(precision.dtype)
        weighted = genetic * (related @ precision)
        own = related[np.arange(len(rows)), rows]
        # What a sample's own records explain is taken off.
        by_own_records = weighted[np.arange(len(rows)), rows] ** 2 / np.maximum(genetic * precision[rows, rows], 1e-12)
        explained = (weighted * related).sum(axis=1) - by_own_records
        floor = 0.01 * max(min(genetic * np.median(precision.diagonal()), 1), 1e-6)
        logs = np.log((explained / np.maximum(own, 1e-300)).clip(floor, 1))
        probes = float(genetic**0.5) * (draws(precision, count) if drawn is None else drawn[:, :count])
        weights = kinship.marker_effects(probes.T).T
        largest = float(max(weights.max(initial=1e-30), -weights.min(initial=0)))
        # With many SNPs this is the largest array of a fit, so it is not copied.
        weights *= 127 / largest
        unit = largest * kinship.scale**0.5 / 127
        return cls(np.rint(weights, out=weights).astype(np.int8), unit, float(logs.mean()), float(logs.var()))

    def reliabilities(self, X: gf.Array, means: gf.Array, used: gf.Array, n_jobs: int | None = None) -> gf.Array:
        """Each sample's reliability, drawn toward the typical one unless its error cannot explain the difference."""
        if not (count := self.weights.shape[1]):
            return np.full(len(X), np.exp(self.typical))
        X = X if isinstance(X, gf.Matrix) else compact(X)

        def sums(rows: slice, snps: slice) -> gf.Array:
            """The scores, and in a last column the sum of squares."""
            part, centre, weights = take(X, rows, snps), means[snps], self.weights[snps]
            if are_packable(part):
                return scores_and_squares(part, centre, weights, used[snps])
            summed = np.zeros((len(part), count + 1))
            for columns in gf.blocks(len(centre), 1, CENTRED):
                Z = gf.centred(part[:, columns], centre[columns])
                summed += np.c_[Z @ weights[columns], Z**2 @ used[snps][columns]]
            return summed

        totals, tasks = np.zeros((len(X), count + 1)), list(gf.blocks(X.shape[1], 1, SNPS_PER_TASK))
        for rows in gf.blocks(len(X), 1, ROWS):
            totals[rows] = sum(gf.thread_map(partial(sums, rows), tasks, n_jobs))
        scores, squares = totals[:, :-1], totals[:, -1]
        estimates = self.unit**2 * (scores**2).mean(axis=1) / np.maximum(squares, 1e-300)
        # The log of a mean of `count` squared normals is too low by about 1 / count, and has a variance of 2 / count.
        excess = np.log(np.maximum(estimates, 1e-12)) + 1 / count - self.typical
        error = 2 / count
        usual_trust = self.variance / (self.variance + error)
        outlier_trust = 1 - (6 * error / np.maximum(excess**2, 1e-12)) ** 2
        trust = np.maximum(usual_trust, outlier_trust)
        return np.asarray(np.minimum(np.exp(self.typical + trust * excess), 1))
