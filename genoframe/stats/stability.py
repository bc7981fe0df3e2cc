"""How much the list of genes changes with the samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array


@dataclass(frozen=True)
class Stability:
    """Counted on input features, so a metagene stands for its member genes."""

    frequencies: Array
    """For each of the study's features, the share of fits in which it carried weight."""
    mean_size: float
    index: float | None
    """Nogueira's: 1 for the same list every time, 0 for random lists. None with one fit, or if all are always used."""

    @classmethod
    def of(cls, selections: Sequence[Array], n_features: int) -> "Stability":
        n_fits = len(selections)
        frequencies = np.bincount(np.concatenate(selections), minlength=n_features) / n_fits
        share = float(frequencies.mean())
        index = None
        if n_fits > 1 and 0 < share < 1:
            variance = n_fits / (n_fits - 1) * np.mean(frequencies * (1 - frequencies))
            index = float(1 - variance / (share * (1 - share)))
        return cls(frequencies, share * n_features, index)
