"""The check of scale in models stored with version 1 of `auto-normalize`, which cannot correct a change of scale."""

from typing import NamedTuple

import numpy as np

import genoframe as gf

MOST_DEVIATIONS = 4.5


class Envelope(NamedTuple):
    """Each feature's mean and the range that it may take, and how far a sample's overall level may stray."""

    means: gf.Array
    lows: gf.Array
    highs: gf.Array
    most_shift: float
    noise: float

    def holds(self, values: gf.Array) -> bool:
        """Whether a sample's values are on the training scale: half or more in range, and at the usual level."""
        known = ~np.isnan(values)
        if np.sum((values < self.lows) | (values > self.highs)) > known.sum() / 2:
            return False
        # A few genes, such as a signature's, shift together for reasons of biology.
        if known.mean() < 0.5:
            return True
        by_chance = MOST_DEVIATIONS * self.noise * np.sqrt((1 - known.mean()) / known.sum())
        return bool(abs((values - self.means)[known].mean()) <= np.hypot(self.most_shift, by_chance))
