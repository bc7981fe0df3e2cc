"""A survival forest, on the engine that serves classification and regression."""

from typing import Any, Self

import genoframe as gf

from ..shared.survival.risk import RiskModel, likelihood_of
from .estimators import ForestRegressor


class SurvivalForest(RiskModel, ForestRegressor):
    """A random forest that splits by log-rank scores (Hothorn and Lausen 2003).

    It is `forest-regressor` fitted to the martingale residuals, and has its attributes. A split then maximises a
    log-rank statistic, and a leaf holds the mean of its samples' observed minus expected events.

    `y` is a structured array of two fields, a boolean event and then a time, as in scikit-survival. `fit` takes the
    keywords of `forest-regressor`, and `cohort` (strata).

    Parameters
    ----------
    n_estimators : int, default 500
        The number of trees.
    max_features : int, float, str, list or None, default "sqrt"
        The features that each node tries: a count, a share of them, "sqrt", "log2", or None for all.
        "auto" is a third of the features, but at most ten times their square root.
        A list grows a forest for each entry, and keeps the one with the lowest out-of-bag squared error.
        "tune" is "auto" for int8 genotypes, and otherwise the list of 1, 3 and 9 times the square root.
    min_samples_split : int or float, default 10
        A node with fewer bootstrap draws is a leaf. Repeated draws count. A float is a share of the samples.
    min_samples_leaf : int or float, default 3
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

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 10))
    >>> y = np.rec.fromarrays([rng.random(100) < 0.8, rng.exponential(np.exp(-2 * X[:, 0]))], names=["event", "time"])
    >>> forest = gf.create("survival-forest", n_estimators=100, random_state=0).fit(X, y)
    >>> int(forest.feature_importances_.argmax())
    0
    """

    def __init__(
        self,
        n_estimators: int = 500,
        *,
        max_features: Any = "sqrt",
        min_samples_split: float = 10,
        min_samples_leaf: float = 3,
        max_depth: int | None = None,
        oob_score: bool = True,
        importance: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            n_estimators,
            max_features=max_features,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            max_depth=max_depth,
            oob_score=oob_score,
            importance=importance,
            n_jobs=n_jobs,
            random_state=random_state,
        )

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        covariates: Any = None,
        progress: gf.Progress | None = None,
        cohort: Any = None,
    ) -> Self:
        residuals = likelihood_of(y, len(X), sample_weight, cohort).residuals()
        return super().fit(X, residuals, sample_weight, groups, covariates, progress)

    def held_out_scores(self) -> gf.Array | None:
        """The out-of-bag risk scores of the training samples."""
        return getattr(self, "oob_prediction_", None)
