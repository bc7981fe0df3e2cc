"""A fitted forest as six plain arrays.

Node i reads the column `features[i]`, or is a leaf if that is -1. A value above `thresholds[i]` goes to `children[i] +
1`, any other to `children[i]`, and a missing one to `children[i] + missing_second[i]`. In a leaf, `children[i]` is its
row of `leaf_values`. `roots` has each tree's first node, and covariates follow the features.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

import genoframe as gf

from ._predict import sum_leaves
from .encoding import as_numbers

ROWS_PER_TASK = 128


class Trees(NamedTuple):
    """Nodes are numbered through the whole forest, and children come after their parents."""

    roots: gf.Array
    """Shape (n_trees,): each tree's first node."""
    features: gf.Array
    """Shape (n_nodes,): the column that a node reads, or -1 in a leaf. Covariates are numbered after the features."""
    thresholds: gf.Array
    """A value above the threshold goes to the second child."""
    children: gf.Array
    """The first child, which the second follows; in a leaf, its row of `leaf_values`."""
    missing_second: gf.Array
    """1 where a missing value goes to the second child."""
    leaf_values: gf.Array
    """Shape (n_leaves, 1) of means, or (n_leaves, n_classes) of shares."""

    @classmethod
    def join(cls, parts: Sequence[Trees]) -> Trees:
        """One forest from several, with the nodes and leaves renumbered."""
        shifted = []
        n_nodes = n_leaves = 0
        for part in parts:
            shift = np.where(part.features < 0, np.int32(n_leaves), np.int32(n_nodes))
            shifted.append(part._replace(roots=part.roots + n_nodes, children=part.children + shift))
            n_nodes += len(part.features)
            n_leaves += len(part.leaf_values)
        return cls(*map(np.concatenate, zip(*shifted, strict=True)))

    def is_sound(self, n_columns: int, n_values: int) -> bool:
        """Whether every walk stays within the arrays and ends."""
        types = (np.int32, np.int32, np.float64, np.int32, np.uint8, np.float64)
        if not all(isinstance(array, np.ndarray) and array.dtype == t for array, t in zip(self, types, strict=True)):
            return False
        n_nodes = self.features.size
        if {array.shape for array in self[1:5]} != {(n_nodes,)} or self.leaf_values.shape[1:] != (n_values,):
            return False
        is_leaf = self.features < 0
        lowest = np.where(is_leaf, 0, np.arange(n_nodes) + 1)
        limit = np.where(is_leaf, len(self.leaf_values), n_nodes - 1)
        return bool(
            self.roots.ndim == 1
            and self.roots.size
            and ((self.roots >= 0) & (self.roots < n_nodes)).all()
            and ((self.children >= lowest) & (self.children < limit)).all()
            and (self.features < n_columns).all()
            and (self.missing_second <= 1).all()
        )

    def average(self, X: gf.Array, covariates: gf.Array, n_jobs: int | None) -> gf.Array:
        """The mean over the trees of each sample's leaf values."""
        sums = gf.thread_map(
            lambda rows: sum_leaves(as_numbers(X[rows]), covariates[rows], *self),
            gf.blocks(len(X), 1, ROWS_PER_TASK),
            n_jobs,
        )
        return np.asarray(np.concatenate(sums) / len(self.roots))
