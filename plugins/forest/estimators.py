"""The two forests, as scikit-learn estimators."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_sample_weight

import genoframe as gf

from . import parameters
from .base import BaseForest


class ForestRegressor(RegressorMixin, BaseForest):
    """A random forest for regression, built for genotypes and able to take any numeric features.

    A column that holds only 0, 1, 2 and missing values is split by counting genotypes. Any other is first cut into at
    most 255 bins. Missing values need no imputation.

    Besides `X` and `y`, `fit` takes `sample_weight` (chances of being drawn), `groups` (bootstrapped whole),
    `covariates` (tried at every node) and `progress`.

    Parameters
    ----------
    n_estimators : int, default 500
        The number of trees.
    max_features : int, float, str, list or None, default "auto"
        The features that each node tries: a count, a share of them, "sqrt", "log2", or None for all.
        "auto" is a third of the features, but at most ten times their square root.
        A list grows a forest for each entry, and keeps the one with the lowest out-of-bag squared error.
        "tune" is "auto" for int8 genotypes, and otherwise the list of 1, 3 and 9 times the square root.
    min_samples_split : int or float, default 5
        A node with fewer bootstrap draws is a leaf. Repeated draws count. A float is a share of the samples.
    min_samples_leaf : int or float, default 1
        The fewest bootstrap draws on either side of a split. A float is a share of the samples.
    max_depth : int or None, default None
        The most splits between the root and a leaf. None sets no limit.
    oob_score : bool, default True
        Whether to keep the out-of-bag predictions and their error.
    importance : bool, default True
        Whether to measure permutation importance.
    n_jobs : int or None, default None
        The number of threads. None is 1, and -1 is all cores. The result does not depend on it.
    random_state : int, RandomState or None, default None
        Seeds the bootstrap samples, the draws of features and the permutations.

    Attributes
    ----------
    oob_prediction_ : ndarray of shape (n_samples,)
        With `oob_score`, each training sample's prediction by the trees that did not see it, or NaN if all did.
    oob_error_, oob_score_ : float
        With `oob_score`, the mean squared error and the R squared of those predictions.
    feature_importances_ : ndarray of shape (n_features,)
        With `importance`, the rise in a tree's out-of-bag mean squared error when the feature is permuted, averaged
        over the trees. It can be negative. `covariate_importances_` has the same for the covariates.
    tree_errors_ : ndarray of shape (n_estimators,)
        The out-of-bag mean squared error of each tree.
    max_features_ : int
        The number of features that each node tried.
    trees_ : dict of str to ndarray
        The trees, as the arrays that the module `trees` describes.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(200, 40)
    >>> X, y = data.X, data.samples["value"].to_numpy()
    >>> forest = gf.create("forest-regressor", n_estimators=100, random_state=0).fit(X, y)
    >>> sorted(forest.feature_importances_.argsort()[-3:].tolist())
    [0, 1, 2]
    """

    def __init__(
        self,
        n_estimators: int = 500,
        *,
        max_features: Any = "auto",
        min_samples_split: float = 5,
        min_samples_leaf: float = 1,
        max_depth: int | None = None,
        oob_score: bool = True,
        importance: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.oob_score = oob_score
        self.importance = importance
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        covariates: Any = None,
        progress: gf.Progress | None = None,
    ) -> Self:
        """Grow the forest.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features, with NaN (or `gf.MISSING_CALL` in int8) for a missing value.
        y : array-like of shape (n_samples,)
            The outcome of each sample.
        sample_weight : array-like of shape (n_samples,), optional
            Relative chances of being drawn into a bootstrap sample. They also weigh the out-of-bag errors.
        groups : array-like of shape (n_samples,), optional
            Labels of samples that are in or out of a bootstrap sample together, such as families.
        covariates : array-like of shape (n_samples, n_covariates), optional
            Columns that every node tries, besides its draw of features.
        progress : Progress, optional
            Called with the task, the steps done and their total.

        Returns
        -------
        Self
            The fitted estimator.
        """
        X, y = self._validate_training(X, y)
        y = check_array(y, ensure_2d=False, dtype=np.float64, order="C", input_name="y")
        values = self._fit(X, y, 0, gf.sample_weights(sample_weight, len(y)), groups, covariates, progress)
        if self.oob_score:
            self.oob_prediction_ = values[:, 0]
        return self

    def predict(self, X: Any, covariates: Any = None) -> gf.Array:
        return self._average(X, covariates)[:, 0]


class ForestClassifier(ClassifierMixin, BaseForest):
    """A random forest for classification, built for genotypes and able to take any numeric features.

    Features are treated as in `forest-regressor`. A class's probability is its share of the leaf that a sample reaches,
    averaged over the trees.

    Besides `X` and `y`, `fit` takes `sample_weight` (chances of being drawn), `groups` (bootstrapped whole),
    `covariates` (tried at every node) and `progress`.

    Parameters
    ----------
    n_estimators : int, default 500
        The number of trees.
    max_features : int, float, str, list or None, default "auto"
        The features that each node tries: a count, a share of them, "sqrt", "log2", or None for all.
        "auto" is the square root of the number of features.
        A list grows a forest for each entry, and keeps the one with the lowest out-of-bag Brier score.
        "tune" is "auto" for int8 genotypes, and otherwise the list of 1, 3 and 9 times the square root.
    min_samples_split : int or float, default 2
        A node with fewer bootstrap draws is a leaf. Repeated draws count. A float is a share of the samples.
    min_samples_leaf : int or float, default 1
        The fewest bootstrap draws on either side of a split. A float is a share of the samples.
    max_depth : int or None, default None
        The most splits between the root and a leaf. None sets no limit.
    class_weight : "balanced", dict or None, default None
        Weights by label, which multiply a sample's chance of being drawn. "balanced" gives each class the same total.
    oob_score : bool, default True
        Whether to keep the out-of-bag predictions and their error.
    importance : bool, default True
        Whether to measure permutation importance.
    n_jobs : int or None, default None
        The number of threads. None is 1, and -1 is all cores. The result does not depend on it.
    random_state : int, RandomState or None, default None
        Seeds the bootstrap samples, the draws of features and the permutations.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        With `oob_score`, each training sample's probabilities from the trees that did not see it, or NaN if all did.
    oob_error_, oob_score_ : float
        With `oob_score`, the error rate and the accuracy of those predictions.
    feature_importances_ : ndarray of shape (n_features,)
        With `importance`, the rise in a tree's out-of-bag error rate when the feature is permuted, averaged
        over the trees. It can be negative. `covariate_importances_` has the same for the covariates.
    tree_errors_ : ndarray of shape (n_estimators,)
        The out-of-bag error rate of each tree.
    max_features_ : int
        The number of features that each node tried.
    trees_ : dict of str to ndarray
        The trees, as the arrays that the module `trees` describes.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(200, 40)
    >>> forest = gf.create("forest-classifier", n_estimators=100, random_state=0)
    >>> forest.fit(data.X, data.samples["label"].to_pylist()).oob_score_ > 0.7
    True
    """

    def __init__(
        self,
        n_estimators: int = 500,
        *,
        max_features: Any = "auto",
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        max_depth: int | None = None,
        class_weight: Any = None,
        oob_score: bool = True,
        importance: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.class_weight = class_weight
        self.oob_score = oob_score
        self.importance = importance
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        covariates: Any = None,
        progress: gf.Progress | None = None,
    ) -> Self:
        """Grow the forest.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The features, with NaN (or `gf.MISSING_CALL` in int8) for a missing value.
        y : array-like of shape (n_samples,)
            The class label of each sample.
        sample_weight : array-like of shape (n_samples,), optional
            Relative chances of being drawn into a bootstrap sample. They also weigh the out-of-bag errors.
        groups : array-like of shape (n_samples,), optional
            Labels of samples that are in or out of a bootstrap sample together, such as families.
        covariates : array-like of shape (n_samples, n_covariates), optional
            Columns that every node tries, besides its draw of features.
        progress : Progress, optional
            Called with the task, the steps done and their total.

        Returns
        -------
        Self
            The fitted estimator.
        """
        X, y = self._validate_training(X, y)
        self.classes_, codes = gf.class_codes(y, allow_one=True)
        weights = gf.sample_weights(sample_weight, len(y))
        if self.class_weight in ("balanced", "balanced_subsample"):
            totals = np.bincount(codes, parameters.relative_weights(weights))
            weights = weights / np.where(totals, totals, 1)[codes]
        elif self.class_weight is not None:
            weights = weights * compute_sample_weight(self.class_weight, y)
        values = self._fit(X, codes.astype(np.float64), len(self.classes_), weights, groups, covariates, progress)
        if self.oob_score:
            self.oob_decision_function_ = values
        return self

    def held_out_probabilities(self) -> gf.Array | None:
        """The out-of-bag probabilities, from which a run calibrates the forest with no further fit."""
        return getattr(self, "oob_decision_function_", None)

    def predict_proba(self, X: Any, covariates: Any = None) -> gf.Array:
        return self._average(X, covariates)

    def predict(self, X: Any, covariates: Any = None) -> gf.Array:
        winners = self._average(X, covariates).argmax(axis=1)
        return np.asarray(self.classes_[winners])
