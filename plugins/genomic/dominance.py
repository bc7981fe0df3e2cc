"""Dominance in hybrids, as effects of each SNP's heterozygosity (Su et al. 2012) around a mean (Xiang et al. 2016)."""

from typing import Any, NamedTuple

import numpy as np

import genoframe as gf

from ..shared.linear.model import linear_scores
from ..shared.mixed.kinship import Kinship

DOMINANCE, HETEROSIS = "dominance", "heterosis"


def heterozygosity(X: Any, ploidy: float) -> gf.Array:
    """1 midway between the homozygotes, and 0 at either. A missing call stays missing."""
    X = gf.as_matrix(X).to_array()
    if X.dtype == np.int8 and ploidy == 2:
        return np.asarray(np.where(X == 2, np.int8(0), X))
    return np.asarray(1 - np.abs(gf.as_floats(X) * (2 / ploidy) - 1))


class Dominance(NamedTuple):
    """The effects of each SNP's heterozygosity, as a fitted model stores them."""

    ploidy: float
    means: gf.Array
    effects: gf.Array

    def values(self, X: Any) -> gf.Array:
        values = np.empty(len(X))
        for rows in gf.blocks(len(X), len(self.means), 1 << 24):
            values[rows] = linear_scores(heterozygosity(X[rows], self.ploidy), self.means, self.effects)
        return values


class DominanceKernels:
    """The covariances of the training samples' dominance values. `kernels` is empty if all are equally heterozygous.

    Heterosis is one effect that all SNPs share, so that a cross of more distant lines can be expected to do better.
    """

    def __init__(self, X: Any, n_jobs: int | None) -> None:
        self.ploidy = max(2.0, float(np.ceil(np.nanmax(gf.as_matrix(X).moments().highs))))
        self.kernels: dict[str, gf.Array] = {}
        H = heterozygosity(X, self.ploidy)
        self.means, self.varying = gf.column_means(H), gf.varies(H)
        if not self.varying.any():
            return
        self.kinship = Kinship(H, self.means, n_jobs, None)
        self.kernels[DOMINANCE] = self.kinship.matrix
        self.totals = linear_scores(H, self.means, self.varying * 1.0)
        if self.totals.var() > 1e-9:
            self.kernels[HETEROSIS] = np.outer(self.totals, self.totals) / self.totals.var()

    def fitted(self, variances: gf.Array, weights: gf.Array) -> Dominance:
        """The dominance effects, from the kernels' variances and from Py gathered to the samples."""
        effects = self.kinship.marker_effects(variances[0] * weights)
        if HETEROSIS in self.kernels:
            effects = effects + variances[1] * (self.totals @ weights) / self.totals.var()
        return Dominance(self.ploidy, self.means, effects * self.varying)

    def of_several(self, covariances: gf.Array, weights: gf.Array) -> Dominance:
        """One trait's dominance effects, from its covariances with each trait and from each trait's Py.

        `covariances` has the shape (n_kernels, n_traits).
        """
        effects = sum(self.fitted(column, own).effects for column, own in zip(covariances.T, weights, strict=True))
        return Dominance(self.ploidy, self.means, np.asarray(effects))
