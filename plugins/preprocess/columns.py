"""Steps that treat each feature alone."""

from typing import Any, Self

import numpy as np

import genoframe as gf

from .base import Preprocessor


def variances(X: gf.Array) -> gf.Array:
    """Of each column's known values. Exactly 0 for a constant column."""
    result = np.empty(X.shape[1])
    for block in gf.blocks(X.shape[1], len(X), 1 << 17):
        values = gf.as_floats(X[:, block]).astype(np.float64)
        values -= np.fmin.reduce(values, axis=0)
        gaps = np.isnan(values)
        counts = np.maximum(len(X) - gaps.sum(axis=0), 1)
        values[gaps] = 0
        result[block] = np.einsum("ij,ij->j", values, values) / counts - (values.sum(axis=0) / counts) ** 2
    return result


class Impute(Preprocessor):
    """Fills gaps with the feature's training `strategy`, "mean" or "median". A feature never seen gets 0."""

    def __init__(self, strategy: str = "mean") -> None:
        self.strategy = strategy

    def _learn(self, X: gf.Array) -> None:
        gf.check_choice("strategy of imputation", self.strategy, ("mean", "median"))
        if self.strategy == "mean":
            self.fill_ = gf.column_means(X)
        else:
            self.fill_ = np.nanmedian(np.where(np.isnan(X).all(axis=0), 0, X), axis=0)

    def _apply(self, X: gf.Array) -> gf.Array:
        gaps = np.isnan(X)
        return np.where(gaps, self.fill_.astype(X.dtype), X) if gaps.any() else X


class Scale(Preprocessor):
    """Centres each feature and, `with_std`, divides it by its standard deviation."""

    def __init__(self, with_std: bool = True) -> None:
        self.with_std = with_std

    def _learn(self, X: gf.Array) -> None:
        self.mean_ = gf.column_means(X)
        deviations = np.sqrt(variances(X)) if self.with_std else np.ones(X.shape[1])
        self.scale_ = np.where(deviations > 0, deviations, 1.0)

    def _apply(self, X: gf.Array) -> gf.Array:
        scaled: gf.Array = X - self.mean_.astype(X.dtype)
        scaled /= self.scale_.astype(X.dtype)
        return scaled


class VarianceFilter(gf.Selector):
    """Drops constant features, and keeps the `max_features` most variable of the others (None for all)."""

    label_free = True
    takes_genotypes = True
    takes_gaps = True

    def __init__(self, max_features: int | None = None) -> None:
        self.max_features = max_features

    def fit(self, X: Any, y: Any = None) -> Self:
        if self.max_features is not None:
            gf.check_number("max_features", self.max_features, 1, whole=True)
        # Rounding lets equal variances tie, whatever order they were summed in.
        spread = variances(self.training_input(X)).astype(np.float32)
        count = max(1, min(int(np.count_nonzero(spread > 0)), self.max_features or len(spread)))
        self.support_ = np.zeros(len(spread), bool)
        self.support_[np.argsort(-spread, kind="stable")[:count]] = True
        return self
