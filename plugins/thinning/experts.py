"""Single-feature classifiers, the order in which thinning removes them, and their vote.

It follows Banfield et al. (2003), Kuncheva (2004) and Bosio (2014). A sample is uncertain if the share of experts that
get it right is from 0.1 to 0.9 (`kuncheva`), or from m d + (1 - d) / C to 0.9 d + m (1 - d) (`aid`). There m is their
mean accuracy, C the number of classes, and d the share that is uncertain by the first rule. `aid` sets aside the
samples that most experts get wrong, and so tends to favour the larger class.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import genoframe as gf

from . import _rounds

WORK_PER_CALL = 1 << 33
"""Rounds times experts between returns to Python."""


class Experts(NamedTuple):
    """Expert e reads `columns[e]`, and scores class c as `slopes[c, e] * (x - origins[e]) + intercepts[c, e]`."""

    columns: gf.Array
    origins: gf.Array
    slopes: gf.Array
    intercepts: gf.Array

    def take(self, places: gf.Array | slice) -> "Experts":
        return Experts(*(values[..., places].copy() for values in self))

    def support(self, X: gf.Array, sizes: gf.Array) -> gf.Array:
        """Each class's share of the votes of the first experts, shape (n_samples, n_sizes, n_classes).

        The mean decision value adds less than half a vote either way, so it breaks ties and nothing else.
        """
        sizes = np.minimum(sizes, len(self.columns))
        n_classes = len(self.slopes)
        known = np.isfinite(self.intercepts[:, 0])
        support = np.empty((len(X), len(sizes), n_classes))
        for rows in gf.blocks(len(X), self.slopes.size):
            scores = (X[rows][:, self.columns] - self.origins)[:, :, None] * self.slopes.T + self.intercepts.T
            is_chosen = scores.argmax(axis=2)[:, :, None] == np.arange(n_classes)
            votes = is_chosen.cumsum(axis=1)[:, sizes - 1]
            means = scores.cumsum(axis=1)[:, sizes - 1] / sizes[:, None]
            means -= means[:, :, known].mean(axis=2, keepdims=True)
            support[rows] = (votes + 0.3 * np.arctan(means)) / sizes[:, None]
        return support


def removal_order(
    errors: gf.Array, experts: gf.Array, rule: str, n_classes: int, tick: Callable[[], None] = lambda: None
) -> gf.Array:
    """All of `experts` (rows of `errors`), from the first removed to the last left. Of equals, the earlier goes."""
    removed = []
    while len(experts):
        # Starting afresh packs the survivors together, which shortens every round.
        n_rounds = len(experts)
        if len(experts) > 1024:
            n_rounds = min(len(experts) // 3, WORK_PER_CALL // len(experts))
        places = _rounds.remove(errors, experts, n_rounds, rule == "aid", n_classes)
        removed.append(experts[places])
        experts = np.delete(experts, places)
        tick()
    return np.concatenate(removed)


def ranked_experts(
    X: gf.Array,
    rows: gf.Array,
    labels: gf.Array,
    heights: gf.Array,
    rule: str,
    tick: Callable[[], None],
) -> Experts:
    """The experts that the samples `rows` give, from the last left to the first removed."""
    n_classes = int(labels.max()) + 1
    origins, slopes, intercepts, errors, varies = _rounds.fit_experts(X, rows, labels[rows], n_classes)
    # If no feature ever changes its vote, any one of them names the commonest class.
    columns = np.flatnonzero(varies) if varies.any() else np.zeros(1, np.intp)
    highest_first = columns[np.lexsort((-columns, -heights[columns]))]
    order = removal_order(errors, highest_first, rule, n_classes, tick)
    return Experts(np.arange(X.shape[1]), origins, slopes, intercepts).take(order[::-1])
