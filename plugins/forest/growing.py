"""Draws the bags, grows the trees on threads, and gathers what they say about the samples that they did not see.

A node takes the split that most lowers the sum of squares or the Gini index, and draws twice as many features if none
can split it. Residuals are rounded to 22 bits of their absolute sum, so any order of summing gives the same tree.
Missing values are tried on each side, and on a side of their own. Importance is the rise in a tree's out-of-bag error
when a feature is permuted. It can be negative, and SNPs in linkage share it.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import genoframe as gf

from ._grow import Grower
from .encoding import Encoded
from .trees import Trees

CELLS_PER_TASK = 2_000_000
MOST_TREES_PER_TASK = 10


class Bags:
    """Bootstrap samples. Weights are chances of being drawn, and a group is in or out of a bag as a whole."""

    def __init__(self, weights: gf.Array, groups: gf.Array | None) -> None:
        self.weights = weights
        self.eligible = np.flatnonzero(weights)
        self.chances = None if np.ptp(weights[self.eligible]) == 0 else weights[self.eligible]
        self.units = None if groups is None else np.unique(groups[self.eligible], return_inverse=True)[1]
        self.n_units = len(self.eligible) if self.units is None else int(self.units.max()) + 1

    def draw(self, rng: np.random.Generator) -> tuple[gf.Array, gf.Array]:
        """How often each sample is drawn, and the samples that are out of the bag, shuffled."""
        size = len(self.eligible)
        if self.units is None:
            counts = self._resample(rng, self.chances)
            is_out = counts == 0
        else:
            group_counts = np.bincount(rng.integers(self.n_units, size=self.n_units), minlength=self.n_units)
            counts = group_counts[self.units]
            is_out = counts == 0
            if self.chances is not None or self.n_units == 1:
                counts = self._resample(rng, counts * self.weights[self.eligible])
        draws = counts.astype(np.int64, copy=False)
        if size < len(self.weights):
            draws = np.zeros(len(self.weights), np.int64)
            draws[self.eligible] = counts
        return draws, rng.permutation(self.eligible[is_out]).astype(np.int64, copy=False)

    def _resample(self, rng: np.random.Generator, chances: gf.Array | None) -> gf.Array:
        """How often each eligible sample is drawn in one bootstrap. Without `chances`, all are equally likely."""
        size = len(self.eligible)
        drawn = rng.integers(size, size=size) if chances is None else rng.choice(size, size, p=chances / chances.sum())
        return np.bincount(drawn, minlength=size)


@dataclass(frozen=True)
class Settings:
    """A forest's checked parameters, with shares turned into counts."""

    n_trees: int
    max_features: int
    min_split: int
    min_leaf: int
    max_depth: int
    importance: bool
    seed: int


@dataclass(frozen=True)
class Grown:
    """A forest, with its out-of-bag results."""

    trees: Trees
    oob_values: gf.Array
    """Shape (n_samples, n_values): the mean over the trees that did not see a sample, or NaN if all did."""
    tree_errors: gf.Array
    importances: gf.Array
    """Shape (n_features + n_covariates,)."""


@dataclass(frozen=True)
class _Batch:
    """The trees of one task, with out-of-bag sums that are added up over the batches."""

    trees: Trees
    oob_sums: gf.Array
    oob_counts: gf.Array
    tree_errors: gf.Array
    split_features: gf.Array
    added_errors: gf.Array
    """For each split, its part in the rise of its tree's error when its feature is permuted."""


def grow(
    encoded: Encoded,
    y: gf.Array,
    n_classes: int,
    bags: Bags,
    settings: Settings,
    n_jobs: int | None,
    count_trees: Callable[[int], None],
) -> Grown:
    """Grow a forest. Each tree has a random stream of its own, and the batches do not depend on the threads."""
    per_thread = threading.local()

    def grow_batch(numbers: slice) -> _Batch:
        if not hasattr(per_thread, "grower"):
            limits = settings.max_features, settings.min_split, settings.min_leaf, settings.max_depth
            per_thread.grower = Grower(encoded, y, n_classes, *limits)
        batch = _grow_batch(per_thread.grower, encoded, bags, settings, range(numbers.start, numbers.stop))
        count_trees(len(batch.tree_errors))
        return batch

    cells = max(len(y) * settings.max_features, CELLS_PER_TASK // MOST_TREES_PER_TASK)
    batches = gf.thread_map(grow_batch, gf.blocks(settings.n_trees, cells, CELLS_PER_TASK), n_jobs)
    trees = Trees.join([batch.trees for batch in batches])
    counts = np.sum([batch.oob_counts for batch in batches], axis=0)
    oob_values = np.sum([batch.oob_sums for batch in batches], axis=0) / np.where(counts, counts, np.nan)[:, None]
    tree_errors = np.concatenate([batch.tree_errors for batch in batches])
    split_features = np.concatenate([batch.split_features for batch in batches])
    added = np.bincount(split_features, np.concatenate([batch.added_errors for batch in batches]), len(encoded.origins))
    return Grown(trees, oob_values, tree_errors, added / max(1, np.isfinite(tree_errors).sum()))


def _grow_batch(grower: Grower, encoded: Encoded, bags: Bags, settings: Settings, numbers: range) -> _Batch:
    """Grow the trees with these numbers, and score each on the samples that are out of its bag.

    Threads take turns outside the kernels, so the trees' results are worked on together and not one by one.
    """
    drawn = []
    for number in numbers:
        rng = np.random.default_rng([settings.seed, number])
        drawn.append((bags.draw(rng), rng.bit_generator.random_raw(2).tolist()))
    results = []
    for (draws, out_of_bag), (seed, permutation_seed) in drawn:
        tree = grower.grow(draws, seed)
        scored = grower.score(out_of_bag, bags.weights, permutation_seed, settings.importance)
        results.append((*tree, out_of_bag, *scored))
    columns = list(zip(*results, strict=True))
    nodes, leaf_values, rows, leaves, losses, split_features, added = map(np.concatenate, columns)
    n_nodes, n_leaves, n_rows = (np.array([len(array) for array in column], np.int32) for column in columns[:3])
    roots, first_leaves = (np.cumsum(counts, dtype=np.int32) - counts for counts in (n_nodes, n_leaves))

    features = nodes["feature"]
    # Each tree numbers its nodes and leaves from 0. A leaf's child is its row of the leaf values.
    children = nodes["child"] + np.where(features < 0, first_leaves.repeat(n_nodes), roots.repeat(n_nodes))
    trees = Trees(
        roots, features, encoded.thresholds(features, nodes["bin"]), children, nodes["missing_second"], leaf_values
    )
    n_samples = len(bags.weights)
    values = leaf_values[leaves + first_leaves.repeat(n_rows)]
    tree_of_row = np.arange(len(numbers)).repeat(n_rows)
    weights = bags.weights[rows]
    totals = np.bincount(tree_of_row, weights, len(numbers))
    return _Batch(
        trees,
        oob_sums=np.column_stack([np.bincount(rows, column, n_samples) for column in values.T]),
        oob_counts=np.bincount(rows, minlength=n_samples),
        tree_errors=np.bincount(tree_of_row, weights * losses, len(numbers)) / np.where(totals, totals, np.nan),
        split_features=split_features,
        added_errors=added / np.where(totals, totals, 1).repeat(n_leaves - 1),
    )
