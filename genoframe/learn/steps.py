"""Optional base classes for learning components: input checks, scikit-learn's tags and saving."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from ..base.arrays import Array, gather, is_genotypes
from ..base.protocols import Saveable, input_for
from ..matrix.protocol import Matrix


class Step(BaseEstimator, Saveable):
    """Its input is float32 or float64, or int8 calls if it `takes_genotypes`. NaN is refused unless it `takes_gaps`."""

    takes_genotypes = False
    takes_gaps = False
    takes_matrix = False

    def training_input(self, X: Any, y: Any = "no_validation", **rules: Any) -> Any:
        """The checked `X`, or `X` and `y`. `rules` are further keywords of scikit-learn's `validate_data`."""
        if not isinstance(X := input_for(self, X), Matrix):
            return validate_data(self, X, y, **self._rules() | rules)
        # A run has looked for infinite values, and nothing else can be wrong with a Matrix.
        validate_data(self, X, skip_check_array=True)
        return (
            X
            if isinstance(y, str)
            else (X, check_X_y(np.zeros((len(X), 1)), y, y_numeric=rules.get("y_numeric", False))[1])
        )

    def new_input(self, X: Any, **rules: Any) -> Array:
        """The checked `X` of a fitted step."""
        check_is_fitted(self)
        is_lazy = isinstance(X := input_for(self, X), Matrix)
        checked: Array = validate_data(self, X, reset=False, skip_check_array=is_lazy, **self._rules() | rules)
        return checked

    def _rules(self) -> dict[str, Any]:
        types = [np.float64, np.float32, *([np.int8] if self.takes_genotypes else [])]
        return {"dtype": types, "ensure_all_finite": "allow-nan" if self.takes_gaps else True}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.takes_gaps
        return tags


class Transformer(TransformerMixin, Step):
    """A step whose `transform` keeps the type of its input."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Selector(Transformer, SelectorMixin):
    """A step whose `fit` sets `support_`, the mask of the columns that it keeps."""

    support_: Array

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_

    def transform(self, X: Any) -> Any:
        matrix, kept = self.new_input(X), self.get_support(indices=True)
        if isinstance(matrix, Matrix):
            return matrix if len(kept) == matrix.shape[1] else matrix.take(columns=kept)
        # A later step may work on floats in place. Genotypes are too large to copy for nothing.
        if len(kept) == matrix.shape[1] and is_genotypes(matrix):
            return matrix
        return gather(matrix, np.arange(len(matrix)), kept)
