"""What a model says about some samples, alone and beside their true outcomes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array


@dataclass(frozen=True)
class Prediction:
    """Each array has a row per sample. An outcome gives those that it has."""

    scores: Array
    """Ranks the samples with no threshold: the log odds of the positive class, or a column of them for each of several
    classes, or the predicted number. In validation they may have been shifted, so that folds compare."""
    values: Array | None = None
    """The answer, coded like the outcome: the class that the decision rule calls, or the number."""
    probabilities: Array | None = None
    """Shape (n_samples, n_classes)."""

    def __len__(self) -> int:
        return len(self.scores)

    def arrays(self) -> dict[str, Array]:
        """Those that it has, by name."""
        return {name: array for name, array in vars(self).items() if array is not None}

    def take(self, rows: Array) -> Prediction:
        """Some of the samples, by positions or by a mask."""
        return Prediction(**{name: array[rows] for name, array in self.arrays().items()})

    def where(self, kept: Array, other: Prediction) -> Prediction:
        """With the one row of `other` in place of the samples that are not `kept`."""
        if kept.all():
            return self
        return Prediction.joined([self, other]).take(np.where(kept, np.arange(len(self)), len(self)))

    @classmethod
    def joined(cls, parts: Sequence[Prediction]) -> Prediction:
        """The samples of all the parts, in order."""
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in parts[0].arrays()})


@dataclass(frozen=True)
class HeldOut:
    """Predictions for samples that the model did not see. A sample may appear more than once."""

    rows: Array
    """The samples' positions in the study."""
    observed: Array
    prediction: Prediction
    weights: Array
    folds: Array
    """A number for the model that made each prediction."""

    def take(self, rows: Array) -> HeldOut:
        """Some of the predictions, by positions or by a mask."""
        return HeldOut(
            self.rows[rows], self.observed[rows], self.prediction.take(rows), self.weights[rows], self.folds[rows]
        )

    @classmethod
    def joined(cls, parts: Sequence[HeldOut]) -> HeldOut:
        """The predictions of all the parts, in order."""
        arrays = {
            name: np.concatenate([vars(part)[name] for part in parts])
            for name in vars(parts[0])
            if name != "prediction"
        }
        return cls(prediction=Prediction.joined([part.prediction for part in parts]), **arrays)
