"""Splits of the samples that keep groups whole and classes in proportion.

scikit-learn's splitters warn or refuse when a class is smaller than the number of folds, and its grouped ones barely
change between repeats when groups differ in size.
"""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np

from ..base.arrays import Array

Split: TypeAlias = tuple[Array, Array]
"""A pair of arrays: the positions of the training samples, and those of the test samples."""

grouped_splitter: ContextVar[Callable[[Array, int, Any], list[Split]] | None] = ContextVar(
    "grouped_splitter", default=None
)
"""Makes grouped folds for `kfold` while another library's estimator, which passes no groups on, fits one of ours."""


def _class_counts(y: Array, groups: Array | None) -> tuple[Array, Array]:
    """Each sample's unit (its group, or itself), and each unit's count of each class. Floats are one class."""
    # The first field of a structured outcome, such as the event, is what folds are stratified by.
    y = y[y.dtype.names[0]] if y.dtype.names else y
    strata = np.zeros(len(y), int) if y.dtype.kind == "f" else np.unique(y, return_inverse=True)[1]
    units = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    counts = np.zeros((units.max() + 1, strata.max() + 1))
    np.add.at(counts, (units, strata), 1)
    return units, counts


def _deal(counts: Array, shares: Array, rng: np.random.Generator) -> Array:
    """Deal units to parts of the given shares, each to the part that most lacks the unit's classes."""
    order = rng.permutation(len(counts))
    # Large units go first, so that small ones can even things out; like sizes stay in random order.
    order = order[np.argsort(-np.floor(np.log2(counts[order].sum(axis=1))), kind="stable")]
    if counts.sum() == len(counts) and np.ptp(shares) == 0:
        return _deal_singly(counts, order, len(shares))
    scaled = counts / counts.sum(axis=0) ** 2
    held, sizes = np.zeros((len(shares), counts.shape[1])), np.zeros(len(shares))
    parts, halves, totals = np.empty(len(counts), int), counts / 2, counts.sum(axis=1)
    for unit in order.tolist():
        # The part with least of the unit's classes for its share gets it; of equals, the emptiest.
        fullness = (held + halves[unit]) @ scaled[unit] / shares
        part = parts[unit] = np.lexsort((sizes / shares, fullness))[0]
        held[part] += counts[unit]
        sizes[part] += totals[unit]
    return parts


def _deal_singly(counts: Array, order: Array, n_parts: int) -> Array:
    """Deal single samples to equal parts as `_deal` does, in plain Python to avoid NumPy's cost per call."""
    held, sizes = [[0] * n_parts for _ in counts.T], [0] * n_parts
    parts, strata = [0] * len(counts), counts.argmax(axis=1).tolist()
    for unit in order.tolist():
        part = parts[unit] = min(zip(held[strata[unit]], sizes, range(n_parts), strict=True))[2]
        held[strata[unit]][part] += 1
        sizes[part] += 1
    return np.array(parts)


def kfold(y: Any, groups: Any = None, folds: int = 5, seed: Any = 0) -> list[Split]:
    """Split samples into shuffled, stratified folds that keep groups whole.

    Unlike scikit-learn's splitters, it accepts a class that has fewer samples than there are folds.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The classes to stratify by. Floats are not stratified, and a structured array is stratified by its first field.
    groups : array-like of shape (n_samples,), optional
        Each sample's group, such as its patient. By default each sample is its own.
    folds : int, default=5
        The number of folds. There are fewer if there are fewer groups, and none if there is only one.
    seed : int or sequence of int, default=0
        The seed of the shuffle, or anything else that `numpy.random.default_rng` takes.

    Returns
    -------
    list of Split
        For each fold, the positions of the training samples and of the test samples.

    Examples
    --------
    >>> folds = gf.kfold([0, 0, 1, 1, 0, 0, 1, 1], groups=list("aabbccdd"), folds=2)
    >>> [test.tolist() for train, test in folds]
    [[2, 3, 4, 5], [0, 1, 6, 7]]
    """
    if groups is None and (splitter := grouped_splitter.get()):
        return splitter(np.asarray(y), folds, seed)
    units, counts = _class_counts(np.asarray(y), groups)
    folds = min(folds, len(counts))
    if folds < 2:
        return []
    parts = _deal(counts, np.ones(folds), np.random.default_rng(seed))[units]
    return [(np.flatnonzero(parts != fold), np.flatnonzero(parts == fold)) for fold in range(folds)]


def holdout(y: Any, groups: Any = None, test_size: float = 0.3, seed: Any = 0) -> Split:
    """Make one random, stratified split that keeps groups whole.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The classes to stratify by, as in `kfold`.
    groups : array-like of shape (n_samples,), optional
        Each sample's group. By default each sample is its own. There must be at least two.
    test_size : float, default=0.3
        About what fraction of the samples to hold out. Each side gets at least one group.
    seed : int or sequence of int, default=0
        The seed of the shuffle, or anything else that `numpy.random.default_rng` takes.

    Returns
    -------
    Split
        The positions of the training samples and of the test samples.
    """
    units, counts = _class_counts(np.asarray(y), groups)
    rng = np.random.default_rng(seed)
    parts = _deal(counts, np.array([1 - test_size, test_size]), rng)
    if parts.min() == parts.max():
        parts[rng.integers(len(parts))] ^= 1
    return np.flatnonzero(parts[units] == 0), np.flatnonzero(parts[units] == 1)
