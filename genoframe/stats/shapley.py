"""Shapley values against one reference sample: what each column adds on the way from that to another sample."""

from collections.abc import Callable
from math import comb
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array

N_ORDERS = 3


class Forest(NamedTuple):
    """Binary trees whose leaves add up to a predictor's scores, in the form needed for exact Shapley values.

    A predictor's `forest()` returns it. Nodes are numbered through all the trees.

    Parameters
    ----------
    roots : ndarray of int of shape (n_trees,)
        The first node of each tree.
    features : ndarray of int of shape (n_nodes,)
        The column that each node splits on, or -1 for a leaf.
    values : ndarray of shape (n_nodes, n_scores)
        What each leaf adds to each score. The rows of other nodes are not read.
    turns : callable
        A function of one sample's values, which returns for every node the child that the sample would go to.
    """

    roots: Array
    features: Array
    values: Array
    turns: Callable[[Array], Array]


def of_trees(forest: Forest, X: Array, reference: Array, scores: Array) -> Array:
    """Exact values (Lundberg et al. 2020) for each sample's own one of the `scores`, with the shape of `X`."""
    features = forest.features.tolist()
    usual = forest.turns(reference).tolist()
    contributions = np.zeros(X.shape)
    for sample, score, sums in zip(X, scores, contributions, strict=True):
        own, values = forest.turns(sample).tolist(), forest.values[:, score]
        # With each node, the columns that were taken from the sample to reach it, and those from the reference.
        waiting: list[tuple[int, tuple[int, ...], tuple[int, ...]]] = [(root, (), ()) for root in forest.roots.tolist()]
        while waiting:
            node, taken, kept = waiting.pop()
            while (column := features[node]) >= 0:
                if own[node] != usual[node] and column not in taken and column not in kept:
                    waiting.append((usual[node], taken, (*kept, column)))
                    taken = (*taken, column)
                node = usual[node] if column in kept else own[node]
            share = values[node] / comb(len(taken) + len(kept), len(taken))
            for side, sign in ((taken, 1), (kept, -1)):
                for column in side:
                    sums[column] += sign * share / len(side)
    return contributions


def by_orders(score: Callable[[Array], Array], sample: Array, reference: Array) -> Array:
    """Estimates for any function, from a few fixed orders of the columns and their reverses. They sum exactly."""
    rng, contributions = np.random.default_rng(0), np.zeros(len(sample))
    for _ in range(N_ORDERS):
        order = rng.permutation(len(sample))
        for places in (order, len(sample) - 1 - order):
            walk = np.where(places < np.arange(len(sample) + 1)[:, None], sample, reference)
            contributions += np.diff(score(walk))[places]
    return contributions / (2 * N_ORDERS)
