"""Selectors that look at features singly or in pairs."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.special import fdtrc
from scipy.stats import rankdata

import genoframe as gf

CORRELATION_BLOCK = 512


class Filter(gf.Selector):
    """A selector that takes genotypes and missing values, and keeps at least one feature."""

    label_free = True
    takes_genotypes = True
    takes_gaps = True


def _column_blocks(X: gf.Array) -> Iterator[tuple[slice, gf.Array]]:
    """Blocks of about a million values: the slice of each block's columns, and its values as floats."""
    return ((columns, gf.as_floats(X[:, columns])) for columns in gf.blocks(X.shape[1], len(X), 1 << 20))


def _centred(block: gf.Array) -> gf.Array:
    """Columns less their means, in float64, with 0 for missing values and in constant columns."""
    shifted = block.astype(float) - np.fmin.reduce(block, axis=0)
    return gf.centred(shifted, gf.column_means(shifted))


class NearZeroVariance(Filter):
    """Drops constant features, and those that nearly always take one value, as caret's `nearZeroVar` does.

    A feature that is not constant is dropped only if it meets both conditions below.

    Parameters
    ----------
    frequency_ratio : float, default 19.0
        Its commonest value is more than this many times as common as the second commonest.
    unique_fraction : float, default 0.1
        The number of its distinct values is at most this fraction of the number of its known values.

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_features,)
        Which features are kept.

    Examples
    --------
    >>> X = [[row == 0, row % 2] for row in range(40)]
    >>> gf.create("near-zero-variance").fit(X).support_.tolist()
    [False, True]
    """

    def __init__(self, frequency_ratio: float = 19.0, unique_fraction: float = 0.1) -> None:
        self.frequency_ratio = frequency_ratio
        self.unique_fraction = unique_fraction

    def fit(self, X: Any, y: Any = None) -> Self:
        ratio = gf.check_number("frequency_ratio", self.frequency_ratio, 1)
        fraction = gf.check_number("unique_fraction", self.unique_fraction, 0, 1)
        X = self.training_input(X)
        first, second, distinct, known = np.hstack([_value_counts(block) for _, block in _column_blocks(X)])
        self.support_ = (distinct > 1) & ((first <= ratio * second) | (distinct > fraction * known))
        if not self.support_.any():
            self.support_[second.argmax()] = True
        return self


def _value_counts(block: gf.Array) -> gf.Array:
    """For each column: the counts of its two commonest values, of its distinct values and of its known ones."""
    ordered = np.sort(block.T, axis=1)
    known = ~np.isnan(ordered)
    starts = known.copy()
    starts[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
    n_columns, width = len(ordered), len(block) + 1
    # Number the runs of equal values, with a range of numbers for each column, so that one count serves them all.
    runs = starts.cumsum(axis=1) + width * np.arange(n_columns)[:, None]
    counts = np.bincount(runs[known], minlength=n_columns * width).reshape(n_columns, width)
    counts.sort(axis=1)
    return np.array([counts[:, -1], counts[:, -2], starts.sum(axis=1), known.sum(axis=1)])


class CorrelationFilter(Filter):
    """Drops features that are highly correlated with a more variable one that is kept.

    Features are taken from the most variable down. Time grows with the square of their number.

    Parameters
    ----------
    threshold : float, default 0.9
        The highest absolute Pearson correlation that two kept features may have.

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_features,)
        Which features are kept.

    Examples
    --------
    >>> X = [[1.0, 2.0, 5.0], [2.0, 4.0, 1.0], [3.0, 6.0, 4.0]]
    >>> gf.create("correlation-filter").fit(X).support_.tolist()
    [False, True, True]
    """

    def __init__(self, threshold: float = 0.9) -> None:
        self.threshold = threshold

    def fit(self, X: Any, y: Any = None) -> Self:
        # The margin keeps rounding from carrying a correlation of exactly the threshold over it.
        limit = gf.check_number("threshold", self.threshold, 0, 1) + 1e-9
        X = self.training_input(X)
        lengths = np.hstack([np.linalg.norm(_centred(block), axis=0) for _, block in _column_blocks(X)])
        # Rounded, so that features of one variance, as after scaling, stay in their order.
        order = np.argsort(-np.round(lengths / (lengths.max() or 1), 5), kind="stable")
        self.support_ = np.zeros(X.shape[1], bool)
        kept: list[gf.Array] = []
        for start in range(0, len(order), CORRELATION_BLOCK):
            columns = order[start : start + CORRELATION_BLOCK]
            divisors = np.where(lengths[columns], lengths[columns], 1)
            # For centred vectors of length 1, inner products are correlations.
            units = _centred(gf.as_floats(X[:, columns])).T / divisors[:, None]
            for earlier in kept:
                free = np.abs(units @ earlier.T).max(axis=1, initial=0) <= limit
                columns, units = columns[free], units[free]
            clashes = np.triu(np.abs(units @ units.T) > limit, 1)
            free = np.ones(len(columns), bool)
            for position in np.flatnonzero(clashes.any(axis=1)):
                if free[position]:
                    free &= ~clashes[position]
            self.support_[columns[free]] = True
            kept.append(units[free])
        return self


class UnivariateFilter(Filter):
    """Keeps the features with the highest F statistics against the outcome.

    The test is a one-way analysis of variance between classes or, if `y` holds floats, a simple linear regression.

    Parameters
    ----------
    max_features : int, default 100
        How many features are kept.
    ranks : bool, default False
        Replaces the values, and a numeric outcome, by their ranks. Features are then ordered as by the Kruskal-Wallis
        test or Spearman's correlation.

    Attributes
    ----------
    support_ : ndarray of bool, shape (n_features,)
        Which features are kept.
    scores_, pvalues_ : ndarray of shape (n_features,)
        Every feature's F statistic, and its p-value with no correction for multiple testing.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> selector = gf.create("univariate-filter", max_features=5).fit(data.X, data.samples["label"])
    >>> selector.get_support(indices=True).tolist()
    [0, 1, 2, 3, 4]
    """

    label_free = False

    def __init__(self, max_features: int = 100, ranks: bool = False) -> None:
        self.max_features = max_features
        self.ranks = ranks

    def fit(self, X: Any, y: Any) -> Self:
        count = gf.check_number("max_features", self.max_features, 1, whole=True)
        X, y = self.training_input(X, y, ensure_min_samples=2)
        if y.dtype.kind == "f":
            outcome = rankdata(y) if self.ranks else y
            design = _centred(outcome[:, None])
            n_effects = 1
        else:
            classes, codes = gf.class_codes(y)
            design = np.eye(len(classes))[codes]
            n_effects = len(classes) - 1
        design /= np.maximum(np.linalg.norm(design, axis=0), np.finfo(float).tiny)
        explained, known = np.empty(X.shape[1]), np.empty(X.shape[1])
        for columns, block in _column_blocks(X):
            known[columns] = (~np.isnan(block)).sum(axis=0)
            centred = _centred(rankdata(block, axis=0, nan_policy="omit") if self.ranks else block)
            total = (centred**2).sum(axis=0)
            explained[columns] = ((design.T @ centred) ** 2).sum(axis=0) / np.where(total, total, 1)
        residual_df = np.maximum(known - n_effects - 1, 1)
        self.scores_ = explained / np.maximum(1 - explained, 1e-12) * residual_df / n_effects
        self.pvalues_ = fdtrc(n_effects, residual_df, self.scores_)
        self.support_ = np.zeros(X.shape[1], bool)
        # Rounded, so that features that tie, such as one SNP coded by either allele, stay in their order.
        self.support_[np.argsort(-self.scores_.astype(np.float32), kind="stable")[:count]] = True
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
