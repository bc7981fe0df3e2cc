"""IFFS as a scikit-learn selector."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.model_selection import check_cv
from sklearn.utils import ClassifierTags, assert_all_finite

import genoframe as gf

from ..shared.candidates import Budget
from .cv_scores import RULES, EstimatorScorer, LdaScorer, Rule
from .search import Scorer, best_of, search
from .shrunken import ShrunkenScorer

CRITERIA = ("shrunken", *RULES)


class IFFS(gf.Selector):
    """Improved forward floating selection: adds, removes and swaps features while a score rises.

    It finds the best subset that it can of each size up to `max_features`, and selects the best of those. It is for
    classification. Without an `estimator`, the cross-validated criteria take only two classes.

    Parameters
    ----------
    max_features : int, default 10
        The size of the largest subset that is tried.
    criterion : {"shrunken", "lexicographic", "exponential", "linear"}, optional
        The score. `"shrunken"` is the shrunken Mahalanobis distance between the classes. The others are Bosio's rules,
        which combine the cross-validated error with the reliability of the margins. By default `"shrunken"`, or
        `"lexicographic"` if there is an `estimator`.
    shrinkage : float, optional
        From 0 to 1: how far the covariance is shrunk, as in `lda`. By default, 0.8 for the shrunken score and 0 for
        Bosio's rules.
    cv : int, splitter or list of (train, test), default 10
        The folds of Bosio's rules. A number is lowered, to no less than 2, until each fold tests about four samples.
    estimator : classifier, optional
        Takes the place of LDA in Bosio's rules. It is refitted for every candidate and fold, which is far slower.
    max_genes : int, optional
        The most genes in a subset, where a metagene counts as all the genes in it.
    floating : bool, default True
        False gives plain forward selection.
    eta : float, default 10.0
        In the exponential rule, the error rate, in percent, that divides the score by e. At least 0.2.
    alpha : float, default 0.05
        In the linear rule, the weight of reliability, from 0 to 1. Accuracy has the rest.
    n_jobs : int, optional
        The number of threads: None is one, and -1 is all cores. Results do not depend on it.
    random_state : int, optional
        Seeds the folds.

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_features,)
        Which features are kept.
    subsets_ : list of list of int
        The positions of the features in the best subset of each size, from 1.
    scores_ : ndarray of shape (n_sizes, 2)
        The number of errors and the score of each of those subsets. Errors are 0 except under the lexicographic rule.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> selector = gf.create("iffs", max_features=2).fit(data.X, data.samples["label"])
    >>> selector.subsets_
    [[4], [1, 4]]
    """

    def __init__(
        self,
        max_features: int = 10,
        criterion: str | None = None,
        shrinkage: float | None = None,
        cv: Any = 10,
        estimator: Any = None,
        max_genes: int | None = None,
        floating: bool = True,
        eta: float = 10.0,
        alpha: float = 0.05,
        n_jobs: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.max_features = max_features
        self.criterion = criterion
        self.shrinkage = shrinkage
        self.cv = cv
        self.estimator = estimator
        self.max_genes = max_genes
        self.floating = floating
        self.eta = eta
        self.alpha = alpha
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        features: pa.Table | None = None,
        groups: gf.Array | None = None,
        progress: gf.Progress | None = None,
    ) -> "IFFS":
        X, y = self.training_input(X, y, ensure_all_finite=False)
        self._check_parameters()
        groups = None if groups is None else gf.per_sample("groups", groups, len(X))
        with gf.Threads(self.n_jobs) as threads:
            scorer = self._scorer(X, gf.class_codes(y)[1], Budget(X, features, self.max_genes), groups, threads)
            records = search(scorer, self.max_features, self.floating, progress)
        self.subsets_ = [sorted(record.subset) for record in records]
        self.scores_ = np.array([record.score for record in records]).reshape(-1, 2)
        best = best_of([*records])
        self.support_ = np.zeros(X.shape[1], bool)
        # If nothing varies, the next step still needs a column.
        self.support_[list(best.subset) if best else 0] = True
        return self

    @property
    def _criterion(self) -> str:
        """The criterion that was given, or else the default one."""
        if self.criterion:
            return self.criterion
        return "shrunken" if self.estimator is None else "lexicographic"

    def _check_parameters(self) -> None:
        gf.check_choice("criterion", self._criterion, CRITERIA)
        if self.estimator is not None and self._criterion not in RULES:
            raise gf.GenoframeError(
                f"iffs: the criterion 'shrunken' takes no estimator. Leave it out, or use one of: {gf.listing(RULES)}."
            )
        gf.check_number("max_features", self.max_features, 1, whole=True)
        gf.check_number("shrinkage", self.shrinkage or 0, 0, 1)
        gf.check_number("alpha", self.alpha, 0, 1)
        # Below this, the exponential rule overflows.
        gf.check_number("eta", self.eta, 0.2)
        if self.max_genes is not None:
            gf.check_number("max_genes", self.max_genes, 1, whole=True)
        if isinstance(self.cv, Integral):
            gf.check_number("cv", self.cv, 2, whole=True)

    def _scorer(
        self, X: gf.Array, codes: gf.Array, budget: Budget, groups: gf.Array | None, threads: gf.Threads
    ) -> Scorer:
        """The scorer that suits the criterion, the estimator and the number of samples."""
        splits = [] if self._criterion == "shrunken" else self._splits(X, codes, groups)
        # LdaScorer finds missing values as it loads, which spares it a pass over the matrix.
        if not splits or self.estimator is not None:
            assert_all_finite(X, input_name="X")
        # With too few samples to cross-validate, only the shrunken score can be had.
        if not splits:
            return ShrunkenScorer(X, codes, 0.8 if self.shrinkage is None else self.shrinkage, budget)
        rule = Rule(self._criterion, self.eta, self.alpha, sum(len(test) for _, test in splits))
        if self.estimator is not None:
            return EstimatorScorer(X, codes, splits, rule, self.estimator, budget, groups)
        if codes.max() > 1:
            raise gf.GenoframeError(
                f"iffs: the {self._criterion} rule takes two classes, not {codes.max() + 1}. Put it inside a coder "
                "such as oaa-paa, or use the shrunken score."
            )
        if any(not np.array_equal(np.sort(np.concatenate(split)), np.arange(len(X))) for split in splits):
            raise gf.GenoframeError("iffs: each split of cv must train on exactly the samples that it does not test.")
        return LdaScorer(X, codes, splits, rule, self.shrinkage or 0.0, budget, threads)

    def _splits(self, X: gf.Array, codes: gf.Array, groups: gf.Array | None) -> list[gf.Split]:
        """The folds of Bosio's rules, less any that would train on fewer than two classes."""
        if isinstance(self.cv, Integral):
            seed = gf.draw_seed(self.random_state)
            n_folds = min(int(self.cv), max(2, len(X) // 4))
            splits = gf.kfold(codes, groups, n_folds, seed)
        else:
            splits = [
                (np.asarray(train), np.asarray(test)) for train, test in check_cv(self.cv).split(X, codes, groups)
            ]
            if groups is not None and any(np.isin(groups[test], groups[train]).any() for train, test in splits):
                raise gf.GenoframeError(
                    "iffs: cv puts samples of one group on both sides of a split. "
                    "Give cv a number of folds, or a splitter that keeps groups together."
                )
        return [(train, test) for train, test in splits if len(train) and np.ptp(codes[train])]

    def outputs(self) -> Iterator[gf.Output]:
        if len(self.scores_) < 2:
            return
        counts_errors = self._criterion == "lexicographic"

        def draw(figure: Any) -> None:
            axes = figure.subplots()
            axes.plot(np.arange(len(self.scores_)) + 1, self.scores_[:, 0 if counts_errors else 1], marker="o")
            axes.axvline(self.support_.sum(), color="grey", linestyle=":")
            axes.xaxis.get_major_locator().set_params(integer=True)
            axes.set(xlabel="Features", ylabel="Errors" if counts_errors else f"{self._criterion.capitalize()} score")

        yield gf.Figure(
            "search",
            "Search score against signature size",
            draw,
            "The score that the search optimised on the training samples. It is not an estimate of accuracy.",
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=self._criterion == "shrunken" or self.estimator is not None)
        return tags
