"""What several preprocessing steps share."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin

import genoframe as gf


def variances(X: gf.Array) -> gf.Array:
    """The variance of each column's known values. It is exactly 0 for a constant column."""
    return gf.as_matrix(X).moments().variances


def mean_imputed(X: gf.Array) -> gf.Array:
    """`X` with each feature's mean imputed, so that a sample's summary does not depend on which values it lacks."""
    missing = np.isnan(X)
    return np.where(missing, gf.column_means(X).astype(X.dtype), X) if missing.any() else X


class Preprocessor(OneToOneFeatureMixin, gf.Transformer):
    """Subclasses write `_learn` and `_apply`, on checked matrices that may have missing values."""

    label_free = True
    takes_gaps = True

    def fit(self, X: Any, y: Any = None) -> Self:
        self._learn(self.training_input(X))
        return self

    def transform(self, X: Any) -> gf.Array:
        return self._apply(self.new_input(X))

    def _learn(self, X: gf.Array) -> None:
        raise NotImplementedError

    def _apply(self, X: gf.Array) -> gf.Array:
        raise NotImplementedError


def outcome_columns(y: gf.Array) -> gf.Array:
    """The outcome as centred columns: an indicator for each class but the first, or its values."""
    if y.dtype.names:
        columns = np.column_stack([y[name] for name in y.dtype.names]).astype(float)
    elif y.dtype.kind == "f":
        columns = np.c_[y]
    else:
        columns = (y[:, None] == np.unique(y)[1:]).astype(float)
    return np.asarray(columns - columns.mean(axis=0))
