"""Selectors that look at features singly or in pairs. They take genotypes and gaps, and keep at least one feature."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.special import fdtrc
from scipy.stats import rankdata

import genoframe as gf

CORRELATION_BLOCK = 512


class Filter(gf.Selector):
    label_free = True
    takes_genotypes = True
    takes_gaps = True


def _column_blocks(X: gf.Array) -> Iterator[tuple[slice, gf.Array]]:
    return ((columns, gf.as_floats(X[:, columns])) for columns in gf.blocks(X.shape[1], len(X), 1 << 20))


def _centred(block: gf.Array) -> gf.Array:
    """Columns less their means, in float64, with 0 in the gaps and in constant columns."""
    shifted = block.astype(float) - np.fmin.reduce(block, axis=0)
    return gf.centred(shifted, gf.column_means(shifted))


class VariableGenes(Filter):
    """Keeps the `max_features` most variable genes, but every marker that varies.

    A marker's variance tells only how common its alleles are, so a limit would drop markers almost at random.
    """

    def __init__(self, max_features: int | None = 1000) -> None:
        self.max_features = max_features

    def fit(self, X: Any, y: Any = None) -> Self:
        X = self.training_input(X)
        limit = None if gf.is_genotypes(X) else self.max_features
        self.support_ = gf.create("variance-filter", max_features=limit).fit(X).get_support()
        return self

    def method(self) -> gf.Method:
        kept = int(self.support_.sum())
        return gf.Method("" if self.support_.all() else f"The {kept:,} most variable features were kept.")


class NearZeroVariance(Filter):
    """Drops constant features, and those that are both lopsided and coarse.

    Lopsided: the commonest value is over `frequency_ratio` times as common as the next. Coarse: the distinct values
    number at most `unique_fraction` of the known ones.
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
    runs = starts.cumsum(axis=1) + width * np.arange(n_columns)[:, None]
    counts = np.bincount(runs[known], minlength=n_columns * width).reshape(n_columns, width)
    counts.sort(axis=1)
    return np.array([counts[:, -1], counts[:, -2], starts.sum(axis=1), known.sum(axis=1)])


class CorrelationFilter(Filter):
    """Takes features from the most variable down, and drops any with |r| above `threshold` to one already kept."""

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
            units = _centred(gf.as_floats(X[:, columns])).T / np.where(lengths[columns], lengths[columns], 1)[:, None]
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
    """Keeps the `max_features` with the highest F statistic: between classes, or of a line if `y` holds floats.

    With `ranks`, values and a numeric outcome are replaced by their ranks, which orders the features as the
    Kruskal-Wallis test and Spearman's correlation do. `scores_` and `pvalues_` cover every feature.
    """

    label_free = False

    def __init__(self, max_features: int = 100, ranks: bool = False) -> None:
        self.max_features = max_features
        self.ranks = ranks

    def fit(self, X: Any, y: Any) -> Self:
        count = gf.check_number("max_features", self.max_features, 1, whole=True)
        X, y = self.training_input(X, y, ensure_min_samples=2)
        if y.dtype.kind == "f":
            design, n_effects = _centred((rankdata(y) if self.ranks else y)[:, None]), 1
        else:
            classes, codes = gf.class_codes(y)
            design, n_effects = np.eye(len(classes))[codes], len(classes) - 1
        design /= np.maximum(np.linalg.norm(design, axis=0), np.finfo(float).tiny)
        explained, known = np.empty(X.shape[1]), np.empty(X.shape[1])
        for columns, block in _column_blocks(X):
            known[columns] = (~np.isnan(block)).sum(axis=0)
            centred = _centred(rankdata(block, axis=0, nan_policy="omit") if self.ranks else block)
            total = (centred**2).sum(axis=0)
            explained[columns] = ((design.T @ centred) ** 2).sum(axis=0) / np.where(total, total, 1)
        freedom = np.maximum(known - n_effects - 1, 1)
        self.scores_ = explained / np.maximum(1 - explained, 1e-12) * freedom / n_effects
        self.pvalues_ = fdtrc(n_effects, freedom, self.scores_)
        self.support_ = np.zeros(X.shape[1], bool)
        # Rounded, so that features that tie, such as a marker and its mirror image, stay in their order.
        self.support_[np.argsort(-self.scores_.astype(np.float32), kind="stable")[:count]] = True
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
