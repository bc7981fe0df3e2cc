"""An enhancer: it adds columns, and says how they come from its input."""

from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

import genoframe as gf


class GenePairs(TransformerMixin, BaseEstimator, gf.Saveable):
    """Appends the difference of each pair of the `n_genes` most variable genes."""

    label_free = True

    def __init__(self, n_genes: int = 10) -> None:
        self.n_genes = n_genes

    def fit(self, X: Any, y: Any = None) -> Self:
        X = validate_data(self, X, dtype=(np.float64, np.float32))
        genes = np.argsort(-X.var(axis=0), kind="stable")[: self.n_genes]
        self.first_, self.second_ = genes[np.array(np.triu_indices(len(genes), 1))]
        return self

    def transform(self, X: Any) -> gf.Array:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=(np.float64, np.float32), reset=False)
        return np.hstack([X, X[:, self.first_] - X[:, self.second_]])

    def describe(self, features: pa.Table) -> pa.Table:
        ids = features["feature_id"].to_pylist()
        names = [f"{ids[first]} - {ids[second]}" for first, second in zip(self.first_, self.second_, strict=True)]
        return pa.concat_tables([features, pa.table({"feature_id": names})], promote_options="default")

    def trace(self, weights: gf.Array) -> gf.Array:
        on_genes, on_pairs = np.hsplit(weights.astype(float), [self.n_features_in_])
        np.add.at(on_genes.T, self.first_, on_pairs.T)
        np.subtract.at(on_genes.T, self.second_, on_pairs.T)
        return on_genes
