"""Optional base classes for learning components: input checks, scikit-learn's tags and saving."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, check_X_y, validate_data

from ..base.arrays import Array, gather, is_genotypes
from ..base.protocols import Saveable
from ..matrix.protocol import Matrix
from .protocol import input_for


class Step(BaseEstimator, Saveable):
    """An optional base class for learning components, which supplies input checks, scikit-learn's tags and saving.

    A subclass sets the class attributes below, and checks its input with `training_input` and `new_input`.

    Attributes
    ----------
    takes_genotypes : bool, default=False
        Whether it takes genotypes as int8. Otherwise its input is always float32 or float64.
    takes_gaps : bool, default=False
        Whether it takes missing values. Otherwise NaN is refused.
    takes_matrix : bool, default=False
        Whether it takes a lazy `Matrix` in place of an array. If so, it must take missing values.
    """

    takes_genotypes = False
    takes_gaps = False
    takes_matrix = False

    def training_input(self, X: Any, y: Any = "no_validation", **rules: Any) -> Any:
        """Check the input of `fit`, and set `n_features_in_`.

        Parameters
        ----------
        X : array-like or Matrix of shape (n_samples, n_features)
            The training samples.
        y : array-like of shape (n_samples,), optional
            The outcome. Leave it out in a step that does not read it.
        **rules : dict
            Further keywords of scikit-learn's `validate_data`, such as `y_numeric=True`.

        Returns
        -------
        ndarray, Matrix or tuple
            `X` in the form that the step takes, or the pair `(X, y)` if `y` was given.

        Raises
        ------
        ValueError
            If the input has a wrong shape or type, or values that the step does not take.
        """
        X = input_for(self, X)
        if not isinstance(X, Matrix):
            return validate_data(self, X, y, **self._rules() | rules)
        # A run has looked for infinite values, and nothing else can be wrong with a Matrix.
        validate_data(self, X, skip_check_array=True)
        if isinstance(y, str):
            return X
        _, y = check_X_y(np.zeros((len(X), 1)), y, y_numeric=rules.get("y_numeric", False))
        return X, y

    def new_input(self, X: Any, **rules: Any) -> Array:
        """Check the input of `transform` or `predict`.

        Parameters
        ----------
        X : array-like or Matrix of shape (n_samples, n_features)
            New samples.
        **rules : dict
            Further keywords of scikit-learn's `validate_data`, such as `copy=True`.

        Returns
        -------
        ndarray or Matrix
            `X` in the form that the step takes.

        Raises
        ------
        ValueError
            If the step is not fitted, or `X` has another number of columns or values that the step does not take.
        """
        check_is_fitted(self)
        X = input_for(self, X)
        is_lazy = isinstance(X, Matrix)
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
    """A `Step` with `fit_transform`, whose `transform` keeps float32 as float32 and float64 as float64.

    Examples
    --------
    >>> class Centre(gf.Transformer):
    ...     def fit(self, X, y=None):
    ...         self.means_ = self.training_input(X).mean(axis=0)
    ...         return self
    ...
    ...     def transform(self, X):
    ...         return self.new_input(X) - self.means_
    >>> Centre().fit_transform([[1.0], [3.0]]).tolist()
    [[-1.0], [1.0]]
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Selector(Transformer, SelectorMixin):
    """A `Transformer` that keeps some columns. A subclass writes only `fit`, which sets `support_`.

    Attributes
    ----------
    support_ : ndarray of bool of shape (n_features,)
        Which columns are kept.

    Examples
    --------
    >>> class Expressed(gf.Selector):
    ...     def fit(self, X, y=None):
    ...         self.support_ = self.training_input(X).mean(axis=0) > 5
    ...         return self
    >>> Expressed().fit_transform([[1.0, 8.0], [2.0, 9.0]]).tolist()
    [[8.0], [9.0]]
    """

    support_: Array

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_

    def transform(self, X: Any) -> Any:
        """Keep the selected columns.

        Parameters
        ----------
        X : array-like or Matrix of shape (n_samples, n_features)
            Samples with the columns that the step was fitted to.

        Returns
        -------
        ndarray or Matrix of shape (n_samples, n_selected)
            Those columns, in their original order. A `Matrix` gives a view, if the step `takes_matrix`.
        """
        matrix, kept = self.new_input(X), self.get_support(indices=True)
        if isinstance(matrix, Matrix):
            return matrix if len(kept) == matrix.shape[1] else matrix.take(columns=kept)
        # A later step may work on floats in place. Genotypes are too large to copy for nothing.
        if len(kept) == matrix.shape[1] and is_genotypes(matrix):
            return matrix
        return gather(matrix, np.arange(len(matrix)), kept)
