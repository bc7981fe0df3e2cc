"""The class contrasts and the shrunken covariance that discriminants and their scores are made of.

On standardised features, S = (1 - shrinkage) W + shrinkage D. W is the pooled covariance within classes, and D is
diagonal, with each pooled variance averaged with the median one.
"""

from functools import cached_property
from typing import Any

import numpy as np

import genoframe as gf

from . import _moments
from .candidates import Subset

# Added to every variance, so that repeated and perfectly separating features keep S invertible.
RIDGE = 1e-6


def _median(values: gf.Array) -> gf.Array:
    """The median over the last axis. A vectorised sort is quicker than the partition of np.median."""
    ordered, middle = np.sort(values), values.shape[-1] // 2
    return np.asarray((ordered[..., middle] + ordered[..., -1 - middle]) / 2)


def shrink_diagonal(variances: gf.Array, shrinkage: float, varying: gf.Array) -> gf.Array:
    """Turn variances, in place, into the diagonal of S = (1 - s) W + s D, where D averages each with their median.

    Features are last.
    """
    if shrinkage and varying.any():
        median = _median(variances[..., varying])[(..., *[None] * varying.ndim)]
        variances *= 1 - shrinkage / 2
        variances += shrinkage / 2 * median
    variances += RIDGE
    return variances


class Moments:
    """The class contrasts d and the shrunken covariance S of standardised features. Rows of S are made on demand.

    With more than two classes there is one d per class: its distance from the overall mean, weighted by its share.
    `noise_floor` adds that share of the median variance, in the data's own units, to each entry of D.
    """

    def __init__(self, X: gf.Array, codes: gf.Array, shrinkage: float, noise_floor: float = 0.0) -> None:
        counts = np.bincount(codes)
        # Measured from the first sample, a constant column is exactly zero.
        origin = X[0].astype(np.float64)
        means = np.zeros((len(counts), X.shape[1]))
        within = np.zeros(X.shape[1])
        self.X, self.codes = np.ascontiguousarray(X), codes
        self.deviations = np.empty(X.shape, np.float32)
        _moments.centre(self.X, codes.astype(np.intp), origin, counts.astype(float), means, self.deviations, within)
        self.class_means = means
        means = means - origin
        freedom = max(len(X) - len(counts), 1)
        offsets = means - counts @ means / len(X)
        total = (within + counts @ offsets**2) / len(X)
        varying = total > 0
        self.scale = 1 / np.sqrt(np.where(varying, total, 1))
        self.variances = within / freedom
        contrasts = means[1:] - means[:1] if len(counts) == 2 else np.sqrt(counts / len(X))[:, None] * offsets
        self.contrasts = contrasts * self.scale
        self.diagonal = shrink_diagonal(within / freedom * self.scale**2, shrinkage, varying)
        typical = _median(within[varying]) / freedom if noise_floor and varying.any() else 0.0
        self.floor = shrinkage * noise_floor * typical * self.scale**2
        self.diagonal += self.floor
        self.stretch = self.scale * np.sqrt((1 - shrinkage) / freedom)

    def _residuals(self, columns: Any) -> gf.Array:
        return np.asarray((self.X[:, columns] - self.class_means[:, columns][self.codes]) * self.stretch[columns])

    @cached_property
    def residuals(self) -> gf.Array:
        """Scaled residuals, whose inner products are S off its diagonal. In float32: `deviations` times `stretch`."""
        return self._residuals(slice(None))

    def row(self, feature: int) -> gf.Array:
        row: gf.Array = self.residuals[:, feature] @ self.residuals
        row[feature] = self.diagonal[feature]
        return row

    def block(self, subset: Subset) -> gf.Array:
        residuals = self._residuals(list(subset))
        covariance: gf.Array = residuals.T @ residuals
        np.fill_diagonal(covariance, self.diagonal[list(subset)])
        return covariance
