"""Imputation of missing values from the training samples."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.impute import KNNImputer

import genoframe as gf

from .base import Preprocessor
from .ranks import Mapped


class Filled(gf.Matrix):
    """A Matrix whose missing values are replaced by the columns' `fills` as they are read."""

    def __init__(self, source: gf.Matrix, fills: gf.Array) -> None:
        super().__init__(*source.shape, source.dtype)
        self.source, self.fills = source, fills.astype(source.dtype)
        self.is_part = False

    def take(self, rows: gf.Array | slice = slice(None), columns: gf.Array | slice = slice(None)) -> Self:
        part = super().take(rows, columns)
        part.is_part = True
        return part

    def read(self, rows: gf.Array, columns: gf.Array) -> gf.Array:
        values, fills = self.source.take(rows, columns).to_array(), self.fills[columns]
        for block in gf.blocks(*values.shape):
            np.copyto(values[block], fills, where=np.isnan(values[block]))
        return values

    def moments(self) -> Any:
        """The columns' moments after filling, derived from the source's, which a fit has already worked out."""
        if self.is_part:
            return super().moments()
        known = self.source.moments()
        filled_share = 1 - known.counts / len(self)
        offsets = self.fills - known.means
        fills = np.where(filled_share > 0, self.fills, np.nan)
        lows, highs = np.fmin(known.lows, fills), np.fmax(known.highs, fills)
        # Each column is a mixture of its known values and a constant.
        means = known.means + filled_share * offsets
        variances = (1 - filled_share) * (known.variances + filled_share * offsets**2) * (lows < highs)
        counts = np.full(len(offsets), len(self))
        return type(known)(counts, means, variances, lows, highs)


def _has_gaps(X: Any) -> bool:
    if isinstance(X, gf.Matrix):
        return bool((X.moments().counts < len(X)).any())
    return bool(np.isnan(X).any())


class Impute(Preprocessor):
    """Replaces missing values by the feature's mean or median in the training samples.

    Parameters
    ----------
    strategy : {"mean", "median"}, default "mean"
        The statistic that is imputed.

    Attributes
    ----------
    fill_ : ndarray of shape (n_features,)
        The value imputed for each feature. It is 0 for one that is missing in every training sample.

    Examples
    --------
    >>> gf.create("impute").fit([[1.0], [3.0]]).transform([[float("nan")], [5.0]]).tolist()
    [[2.0], [5.0]]
    """

    takes_matrix = True

    def __init__(self, strategy: str = "mean") -> None:
        self.strategy = strategy

    def method(self) -> gf.Method:
        if not getattr(self, "_had_gaps", True):
            return gf.Method("")
        return gf.Method(f"Remaining missing values were imputed with the feature's training {self.strategy}.")

    def _learn(self, X: gf.Array) -> None:
        gf.check_choice("strategy of imputation", self.strategy, ("mean", "median"))
        self._had_gaps = _has_gaps(X)
        if self.strategy == "mean":
            self.fill_ = gf.column_means(X)
        else:
            X = np.asarray(X)
            self.fill_ = np.nanmedian(np.where(np.isnan(X).all(axis=0), 0, X), axis=0)

    def _apply(self, X: Any) -> Any:
        # Quantile normalisation stays lazy only if nothing is missing.
        if isinstance(X, Mapped):
            return X
        # A study's matrix may be too large to copy in every fold.
        if isinstance(X, gf.Matrix):
            return Filled(X, self.fill_)
        X = np.asarray(X)
        missing = np.isnan(X)
        return np.where(missing, self.fill_.astype(X.dtype), X) if missing.any() else X


class KnnImpute(OneToOneFeatureMixin, gf.Transformer):
    """Replaces missing values by the mean of the nearest training samples that have the value.

    New samples are never used to impute each other. A feature that is missing in every training sample gets 0. A stored
    model holds the training samples' values.

    Parameters
    ----------
    n_neighbors : int, default 5
        The number of training samples that are averaged.

    Attributes
    ----------
    samples_ : ndarray of shape (n_samples, n_features)
        The training samples.

    Examples
    --------
    >>> imputer = gf.create("knn-impute", n_neighbors=1).fit([[1.0, 10.0], [5.0, 50.0]])
    >>> imputer.transform([[4.0, float("nan")]]).tolist()
    [[4.0, 50.0]]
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
        incomplete = np.isnan(filled).any(axis=1)
        if incomplete.any():
            # In float32, rounding could pick other neighbours for a sample that comes with other samples.
            imputer = KNNImputer(n_neighbors=self.n_neighbors, keep_empty_features=True)
            filled[incomplete] = imputer.fit(self.samples_.astype(float)).transform(filled[incomplete].astype(float))
        return filled
