"""Fills gaps from the nearest training samples."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.impute import KNNImputer

import genoframe as gf


class KnnImpute(OneToOneFeatureMixin, gf.Transformer):
    """A gap gets the mean of the `n_neighbors` closest training samples that have the value, or 0 if none has it.

    New samples never fill each other's gaps.
    """

    keeps_samples = True
    label_free = True
    takes_gaps = True
    reads_whole_sample = True

    def __init__(self, n_neighbors: int = 5) -> None:
        self.n_neighbors = n_neighbors

    def fit(self, X: Any, y: Any = None) -> Self:
        gf.check_number("n_neighbors", self.n_neighbors, 1, whole=True)
        self.samples_ = self.training_input(X, copy=True)
        return self

    def transform(self, X: Any) -> gf.Array:
        filled = self.new_input(X, copy=True)
        if (incomplete := np.isnan(filled).any(axis=1)).any():
            # In float32, rounding could pick other neighbours for a sample that comes with other samples.
            imputer = KNNImputer(n_neighbors=self.n_neighbors, keep_empty_features=True)
            filled[incomplete] = imputer.fit(self.samples_.astype(float)).transform(filled[incomplete].astype(float))
        return filled
