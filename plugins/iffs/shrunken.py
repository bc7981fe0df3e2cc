"""The shrunken Mahalanobis score, J = d' S^-1 d."""

from functools import cache

import numpy as np

import genoframe as gf

from . import _scan
from .search import Allowed, Record, Score, Scorer, Subset, best_of, first_best, without

# Added to every variance, so that repeated and perfectly separating features keep S invertible.
RIDGE = 1e-6


def shrink_diagonal(variances: gf.Array, shrinkage: float, varying: gf.Array) -> gf.Array:
    """Turn variances, in place, into the diagonal of S = (1 - s) W + s D, where D averages each with their median.

    Features are last.
    """
    if shrinkage and varying.any():
        median = np.median(variances[..., varying], axis=-1)[(..., *[None] * varying.ndim)]
        variances *= 1 - shrinkage / 2
        variances += shrinkage / 2 * median
    variances += RIDGE
    return variances


class Moments:
    """The d and S of standardised features. Rows of S are computed on demand.

    With more than two classes there is one d per class: its distance from the overall mean, weighted by its share.
    `noise_floor` adds that share of the median variance, in the data's own units, to each entry of D.
    """

    def __init__(self, X: gf.Array, codes: gf.Array, shrinkage: float, noise_floor: float = 0.0) -> None:
        counts = np.bincount(codes)
        # Measured from the first sample, a constant column is exactly zero.
        origin = X[0].astype(np.float64)
        residuals = X - origin
        means = (codes == np.arange(len(counts))[:, None]) / counts[:, None] @ residuals
        residuals -= means[codes]
        within, freedom = np.einsum("ij,ij->j", residuals, residuals), max(len(X) - len(counts), 1)
        offsets = means - counts @ means / len(X)
        total = (within + counts @ offsets**2) / len(X)
        varying = total > 0
        self.scale = 1 / np.sqrt(np.where(varying, total, 1))
        self.class_means = means + origin
        contrasts = means[1:] - means[:1] if len(counts) == 2 else np.sqrt(counts / len(X))[:, None] * offsets
        self.contrasts = contrasts * self.scale
        self.diagonal = shrink_diagonal(within / freedom * self.scale**2, shrinkage, varying)
        if noise_floor and varying.any():
            self.diagonal += shrinkage * noise_floor * np.median(within[varying]) / freedom * self.scale**2
        residuals *= self.scale * np.sqrt((1 - shrinkage) / freedom)
        self.residuals = residuals

    def row(self, feature: int) -> gf.Array:
        row: gf.Array = self.residuals[:, feature] @ self.residuals
        row[feature] = self.diagonal[feature]
        return row

    def block(self, subset: Subset) -> gf.Array:
        covariance: gf.Array = self.residuals[:, subset].T @ self.residuals[:, subset]
        np.fill_diagonal(covariance, self.diagonal[list(subset)])
        return covariance


class ShrunkenScorer(Scorer):
    def __init__(self, X: gf.Array, codes: gf.Array, shrinkage: float, allowed: Allowed) -> None:
        super().__init__(allowed)
        self.moments = Moments(X, codes, shrinkage)
        self.contrasts, self.diagonal = self.moments.contrasts, self.moments.diagonal
        self._row = cache(self.moments.row)

    def _solve(self, subset: Subset) -> tuple[gf.Array, gf.Array, float]:
        """S^-1 of the subset, the coefficients S^-1 d (one row per contrast) and J."""
        precision = np.linalg.inv(self.moments.block(subset))
        coefficients = self.contrasts[:, subset] @ precision
        return precision, coefficients, float(np.sum(coefficients * self.contrasts[:, subset]))

    def _complements(self, subset: Subset, precision: gf.Array, coefficients: gf.Array) -> tuple[gf.Array, ...]:
        """For every candidate: its regression on the subset, and its variance and contrasts given the subset."""
        covariances = np.array([self._row(feature) for feature in subset]).reshape(len(subset), len(self.diagonal))
        solved = precision @ covariances
        schur = np.maximum(self.diagonal - np.einsum("ij,ij->j", solved, covariances), RIDGE)
        return solved, schur, self.contrasts - coefficients @ covariances

    def score(self, subset: Subset) -> Score:
        return Score(0, self._solve(subset)[2])

    def _best(self, subset: Subset, values: gf.Array, candidates: gf.Array) -> Record:
        best = first_best(np.where(candidates, values, -np.inf))
        return Record((*subset, best), Score(0, float(values[best])))

    def best_addition(self, subset: Subset, candidates: gf.Array) -> Record:
        precision, coefficients, value = self._solve(subset)
        _, schur, residuals = self._complements(subset, precision, coefficients)
        return self._best(subset, value + (residuals**2).sum(axis=0) / schur, candidates)

    def swap(self, subset: Subset) -> Record | None:
        precision, coefficients, value = self._solve(subset)
        solved, schur, residuals = self._complements(subset, precision, coefficients)
        gains = np.empty_like(solved)
        _scan.shrunken_gains(solved, schur, residuals, coefficients, precision.diagonal().copy(), gains)
        records: list[Record | None] = []
        for position, feature in enumerate(subset):
            rest = without(subset, position)
            candidates = self.allowed(rest)
            candidates[feature] = False
            if candidates.any():
                records.append(self._best(rest, value + gains[position], candidates))
        return best_of(records)
