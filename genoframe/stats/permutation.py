"""Shuffles the outcome among exchangeable units."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array


@dataclass(frozen=True)
class PermutationTest:
    """The whole pipeline, validated once on the true outcome and once on each shuffled one."""

    metric: str
    observed: float
    shuffled: Array
    direction: int = 1
    """-1 if lower is better."""

    @property
    def p_value(self) -> float:
        """The true outcome counts as one of the arrangements, so this is never 0."""
        # A shuffle that cannot be scored counts against the model.
        worse = self.direction * (self.shuffled - self.observed) < -1e-12
        return (1 + int(np.sum(~worse))) / (1 + len(self.shuffled))


def donors(y: Array, groups: Array | None, batch: Array | None, rng: np.random.Generator) -> Array:
    """For each sample, the one whose outcome it gets.

    Groups with one outcome trade it as wholes. Others trade with groups of their size, and shuffle within.

    With batches, groups trade only within their batch, so that a batch effect alone cannot pass the test.
    """
    units = np.arange(len(y)) if groups is None else groups
    order = np.argsort(units, kind="stable")
    peers = defaultdict(list)
    for rows in np.split(order, np.flatnonzero(np.diff(units[order])) + 1):
        size = 0 if len(rows) == 1 or (y[rows] == y[rows[0]]).all() else len(rows)
        peers[size, 0 if batch is None else batch[rows[0]]].append(rows)
    result = np.arange(len(y))
    for (size, _), members in peers.items():
        for rows, donor in zip(members, rng.permutation(len(members)), strict=True):
            result[rows] = rng.permutation(members[donor]) if size else members[donor][0]
    return result
