"""The shrunken Mahalanobis score, J = d' S^-1 d.

d is the difference between the class means. With more classes, J sums each one's distance from the overall mean,
weighted by its share of the samples.
"""

from functools import cache

import numpy as np

import genoframe as gf

from ..shared.candidates import Subset, first_best
from ..shared.moments import RIDGE, Moments
from . import _scan
from .search import Allowed, Record, Score, Scorer, best_of, without


class ShrunkenScorer(Scorer):
    """Scores all candidates at once, from the inverse covariance of the subset that they would join."""

    def __init__(self, X: gf.Array, codes: gf.Array, shrinkage: float, allowed: Allowed) -> None:
        super().__init__(allowed)
        self.moments = Moments(X, codes, shrinkage)
        self.contrasts = self.moments.contrasts
        self.diagonal = self.moments.diagonal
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
        """`subset` with the candidate of the highest value added."""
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
