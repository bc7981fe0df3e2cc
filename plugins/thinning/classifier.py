"""Ensemble thinning as a scikit-learn classifier."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

import genoframe as gf

from .experts import Experts, ranked_experts

if TYPE_CHECKING:
    import matplotlib.figure

RULES = ("kuncheva", "aid")
DEFAULT_SHARPNESS = 2.0
"""Without inner folds, the log odds of a unanimous vote."""
SIZE_RATIO = 1.25
"""Each number of experts that is tried is about this many times the one before."""


class Thinning(ClassifierMixin, gf.Step):
    """Ensemble thinning: a majority vote of a few single-feature classifiers.

    Every feature gets a one-dimensional LDA, called an expert. The expert with the most errors on the uncertain
    samples, those on which the experts disagree, is removed again and again, and the last few vote. One feature seldom
    separates more than two classes, so wrap it in a coder if there are more.

    Parameters
    ----------
    rule : {"kuncheva", "aid"}, default "kuncheva"
        Which samples are uncertain. `"kuncheva"` takes those that 10% to 90% of the experts get right. `"aid"`
        (accuracy in diversity) adapts these bounds to the experts' mean accuracy.
    n_experts : int, optional
        The number of experts that vote. By default, it is chosen on inner folds.
    max_experts : int or None, default 51
        The largest number that the inner folds may choose. None sets no limit.
    cv : int, default 5
        The number of inner folds, at least 2.
    n_jobs : int, optional
        The number of threads: None is one, and -1 is all cores. Results do not depend on it.
    random_state : int, optional
        Seeds the inner folds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    columns_ : ndarray of int
        The positions of the features that vote, starting with the last that would be removed.
    sizes_ : ndarray of int
        The numbers of experts that were tried.
    errors_ : ndarray of float
        The error rate of each of those sizes on the inner folds, or NaN if there were none.
    sharpness_ : float
        The slope of the softmax that turns shares of the vote into probabilities.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> vote = gf.create("thinning", n_experts=3, random_state=0).fit(data.X, data.samples["label"])
    >>> sorted(vote.columns_.tolist())
    [0, 1, 4]
    """

    def __init__(
        self,
        rule: str = "kuncheva",
        n_experts: int | None = None,
        max_experts: int | None = 51,
        cv: int = 5,
        n_jobs: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.rule = rule
        self.n_experts = n_experts
        self.max_experts = max_experts
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        features: pa.Table | None = None,
        groups: gf.Array | None = None,
        progress: gf.Progress | None = None,
    ) -> Self:
        self._check_parameters()
        X, y = self.training_input(X, y, order="C")
        self.classes_, labels = gf.class_codes(y)
        heights = np.zeros(X.shape[1])
        if features is not None and "height" in features.column_names:
            heights = features["height"].fill_null(0).to_numpy()
        folds = gf.inner_folds(labels, groups, self.cv, gf.draw_seed(self.random_state))
        largest = self.n_experts or self.max_experts or X.shape[1]
        with gf.tally(progress, "Thinning the experts", len(folds) + 1) as count:

            def thin(rows: gf.Array) -> Experts:
                experts = ranked_experts(X, rows, labels, heights, self.rule, lambda: count(0)).take(slice(largest))
                count(1)
                return experts

            experts, *inner = gf.thread_map(thin, [np.arange(len(X)), *(train for train, _ in folds)], self.n_jobs)
        largest = len(experts.columns)
        self.sizes_ = np.array([largest]) if self.n_experts else _odd_sizes(largest)
        size = self.sizes_[-1]
        self.errors_ = np.full(len(self.sizes_), np.nan)
        self.sharpness_ = DEFAULT_SHARPNESS
        self._held_out = np.full((len(X), len(self.classes_)), np.nan)
        if folds:
            tests = [test for _, test in folds]
            support = np.vstack([fold.support(X[test], self.sizes_) for fold, test in zip(inner, tests, strict=True)])
            rows = np.concatenate(tests)
            best = self._tune(support, labels[rows])
            size = self.sizes_[best]
            self._held_out[rows] = softmax(self.sharpness_ * support[:, best], axis=1)
        self.columns_, self.origins_, self.slopes_, self.intercepts_ = experts.take(slice(size))
        return self

    def _check_parameters(self) -> None:
        gf.check_choice("rule", self.rule, RULES)
        for name, least in (("n_experts", 1), ("max_experts", 1), ("cv", 2)):
            value = getattr(self, name)
            if value is not None:
                gf.check_number(name, value, least, whole=True)

    def _tune(self, support: gf.Array, labels: gf.Array) -> int:
        """From held-out votes, choose the position of the best size, and fit the softmax's slope for it."""
        n_samples, _, n_classes = support.shape
        truth = np.eye(n_classes)[labels]
        self.errors_ = (support.argmax(axis=2) != labels[:, None]).mean(axis=0)
        squared_errors = ((support.clip(0, 1) - truth[:, None]) ** 2).sum(axis=(0, 2))
        best = np.lexsort((squared_errors, self.errors_))[0]
        # As in Platt's scaling, smoothed labels keep a vote with no errors from getting a probability of 1.
        targets = (n_samples * truth + 1) / (n_samples + n_classes)
        fit = minimize_scalar(
            lambda sharpness: -(targets * log_softmax(sharpness * support[:, best], axis=1)).sum(), bounds=(0.05, 30)
        )
        self.sharpness_ = float(fit.x)
        return int(best)

    def held_out_probabilities(self) -> gf.Array | None:
        """The inner folds' held-out probabilities, from which a run calibrates the vote. They are not saved."""
        return getattr(self, "_held_out", None)

    def predict_proba(self, X: Any) -> gf.Array:
        X = self.new_input(X)
        experts = Experts(self.columns_, self.origins_, self.slopes_, self.intercepts_)
        support = experts.support(X, np.array([len(self.columns_)]))[:, 0]
        return np.asarray(softmax(self.sharpness_ * support, axis=1))

    def predict(self, X: Any) -> gf.Array:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def get_support(self) -> gf.Array:
        """A mask of the features that vote."""
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.columns_)

    def weigh(self) -> gf.Weights:
        """Every expert has one vote. The sign is positive if a high value favours the class."""
        slopes = self.slopes_ - self.slopes_.mean(axis=0)
        values = np.zeros((len(slopes), self.n_features_in_))
        values[:, self.columns_] = slopes / np.maximum(np.abs(slopes).max(axis=0), 1e-300) / len(self.columns_)
        return gf.Weights(values[1:] if len(values) == 2 else values, self.get_support())

    def outputs(self, features: pa.Table | None = None) -> Iterator[gf.Output]:
        features = gf.feature_table(features, self.n_features_in_)
        shown = features.select(
            [name for name in ("feature_id", "symbol", "n_members") if name in features.column_names]
        )
        table = shown.take(self.columns_).add_column(0, "rank", pa.array(range(1, len(self.columns_) + 1)))
        caption = "Each expert is a classifier on one feature. Rank 1 would be the last to be removed."
        yield gf.Table("experts", "The experts that vote", table, caption)
        if len(self.sizes_) > 1 and np.isfinite(self.errors_).all():
            caption = "Measured on inner folds. The size was chosen from this curve, so its minimum is optimistic."
            yield gf.Figure("thinning", "Error against the number of experts", self._draw, caption)

    def _draw(self, figure: matplotlib.figure.Figure) -> None:
        """Draw the inner error rate against the number of experts."""
        axes = figure.add_subplot()
        axes.semilogx(self.sizes_, self.errors_, marker="o")
        axes.axvline(len(self.columns_), color="grey", linestyle=":")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.tick_params(which="minor", labelbottom=False)
        axes.set(xlabel="Experts", ylabel="Error rate", ylim=(0, None))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        # One feature at a time cannot separate scikit-learn's three test classes in two dimensions.
        tags.classifier_tags.poor_score = True
        return tags


def _odd_sizes(largest: int) -> gf.Array:
    """The numbers of experts to try: odd ones from 1 to `largest`, in about geometric steps."""
    exponents = np.arange(np.log(largest) / np.log(SIZE_RATIO) + 2)
    sizes = (SIZE_RATIO**exponents).clip(max=largest)
    odd = (sizes - 1) // 2 * 2 + 1
    return np.asarray(np.unique(odd.astype(int)))
