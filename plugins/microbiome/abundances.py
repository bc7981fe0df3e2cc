"""Logarithms of relative abundances."""

from typing import Any, Self

import numpy as np
from sklearn.base import OneToOneFeatureMixin

import genoframe as gf

FLOOR = 1e-5
ABUNDANCES_ONLY = (
    "A microbiome is given as counts, fractions or percentages. To use transformed abundances, give --assay generic."
)


def shares_of(X: gf.Array) -> gf.Array:
    """Each value over its sample's total. Missing values count as 0, and a sample with no reads stays 0."""
    X = np.where(X > 0, X, 0).astype(np.float64)
    return np.asarray(X / np.maximum(X.sum(axis=1, keepdims=True), 1e-300))


class LogAbundances(OneToOneFeatureMixin, gf.Transformer):
    """Divides each sample by its total, and takes the logarithm of each share plus a floor.

    Counts, fractions and percentages give the same result. The total is over all the taxa that were seen in training,
    whichever of them later steps keep. A missing value is a zero.

    Parameters
    ----------
    floor : float, default 1e-5
        What is added to each share.

    Attributes
    ----------
    seen_ : ndarray of bool, shape (n_features,)
        Which taxa some training sample had.

    Examples
    --------
    >>> gf.create("log-abundances").fit_transform([[0.0, 10.0, 90.0], [0.1, 0.0, 0.9]]).round(2).tolist()
    [[-5.0, -1.0, -0.05], [-1.0, -5.0, -0.05]]
    """

    label_free = True
    takes_gaps = True
    reads_whole_sample = True
    levels_samples = True

    def __init__(self, floor: float = FLOOR) -> None:
        self.floor = floor

    def fit(self, X: Any, y: Any = None, scale: str | None = None) -> Self:
        gf.check_number("floor", self.floor, above=True)
        X = self.training_input(X)
        if scale not in (None, "counts", "linear"):
            raise gf.GenoframeError(f"The scale is given as {scale}. {ABUNDANCES_ONLY}")
        self.seen_ = (X > 0).any(axis=0)
        return self

    def transform(self, X: Any) -> gf.Array:
        X = self.new_input(X)
        return np.asarray(np.log10(shares_of(X * self.seen_) + self.floor), X.dtype)

    def screen(self, X: gf.Array) -> list[str | None]:
        return [self._objection(row) for row in np.asarray(X)]

    def _objection(self, row: gf.Array) -> str | None:
        if (row < 0).any():
            return "it has negative values, and the model needs counts, fractions or percentages"
        return None if (row[self.seen_] > 0).any() else "it has next to no reads in the taxa that the model knows"

    def method(self) -> gf.Method:
        return gf.Method(
            f"Abundances were divided by each sample's total, and transformed as log10(x + {self.floor:g})."
        )
