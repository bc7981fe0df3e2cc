"""IFFS as a scikit-learn selector."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.model_selection import check_cv
from sklearn.utils import ClassifierTags, assert_all_finite

import genoframe as gf

from ..discriminant.candidates import Budget
from .search import Scorer, best_of, search
from .shrunken import ShrunkenScorer
from .validated import RULES, EstimatorScorer, LdaScorer, Rule

CRITERIA = ("shrunken", *RULES)


class IFFS(gf.Selector):
    """Improved forward floating selection: add, remove and swap features while the score rises.

    Parameters
    ----------
    max_features : the largest subset tried. The best subset of any size is kept.
    criterion : "shrunken", or Bosio's "lexicographic", "exponential" or "linear". None is "shrunken", or
        "lexicographic" with an `estimator`.
    shrinkage : from 0 to 1. None is 0.8 for the shrunken score and 0 for Bosio's rules.
    cv : for Bosio's rules, the number of folds (lowered until each tests four samples), a splitter or a list of splits.
    estimator : a classifier to use in place of LDA. It is refitted for every candidate, so this is far slower.
    max_genes : a limit on the genes in the subset, those inside metagenes counted.
    floating : False gives plain forward selection.
    eta, alpha : the constants of the exponential and the linear rule.

    `subsets_` and `scores_` hold the record of each size; a score is (errors, value).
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
        return self.criterion or ("shrunken" if self.estimator is None else "lexicographic")

    def _check_parameters(self) -> None:
        gf.check_choice("criterion", self._criterion, CRITERIA)
        if self.estimator is not None and self._criterion not in RULES:
            raise gf.GenoframeError(f"The shrunken score takes no estimator. Use one of: {gf.listing(RULES)}.")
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
        splits = [] if self._criterion == "shrunken" else self._splits(X, codes, groups)
        # LdaScorer finds gaps as it loads, which spares it a pass over the matrix.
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
        if isinstance(self.cv, Integral):
            seed = gf.draw_seed(self.random_state)
            splits = gf.kfold(codes, groups, min(int(self.cv), max(2, len(X) // 4)), seed)
        else:
            splits = [
                (np.asarray(train), np.asarray(test)) for train, test in check_cv(self.cv).split(X, codes, groups)
            ]
            if groups is not None and any(np.isin(groups[test], groups[train]).any() for train, test in splits):
                raise gf.GenoframeError("iffs: cv puts a group on both sides of a split. Give a number of folds.")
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
            "The score that the search maximised, on the training samples. It is no estimate of accuracy.",
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=self._criterion == "shrunken" or self.estimator is not None)
        return tags
