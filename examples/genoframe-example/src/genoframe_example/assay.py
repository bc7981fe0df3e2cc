"""An assay, with the step that transforms its values."""

from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import OneToOneFeatureMixin

import genoframe as gf


class Cytometry(gf.Assay):
    """Percentages of cell populations, as gating software exports them.

    Examples
    --------
    >>> gf.Dataset([[41.5, 12.0]], features=["CD4 | Freq. of Parent", "CD8 | Freq. of Parent"]).assay
    'cytometry'
    """

    plural = "populations"

    @classmethod
    def recognises(cls, data: gf.Dataset) -> bool:
        """Know the data by the heading of every column."""
        return all("Freq. of" in name for name in data.features["feature_id"][:20].to_pylist() or [""])

    def scale(self, data: gf.Dataset) -> str:
        """Name the scale."""
        return "percentages"

    def transformer(self) -> Any:
        """Use the arcsine in place of logarithms and normalisation."""
        return gf.create("arcsine")

    def admit(self, matched: gf.Matched, features: pa.Table, weights: gf.Weights, shares: gf.Array) -> gf.Admission:
        """Refuse a sample that has a value which no percentage can be."""
        is_impossible = ((matched.X < 0) | (matched.X > 100))[:, weights.used].any(axis=1)
        return gf.Admission(matched.X, ["its values are not percentages" if one else None for one in is_impossible])


class Arcsine(OneToOneFeatureMixin, gf.Transformer):
    """The arcsine of the root of a percentage, which makes its noise alike at every size."""

    label_free = True
    takes_gaps = True

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep what a formula needs."""
        moments = gf.as_matrix(_arcsine(self.training_input(X))).moments()
        self.means_, self.variances_ = moments.means, moments.variances
        return self

    def transform(self, X: Any) -> gf.Array:
        """Transform each value."""
        return _arcsine(self.new_input(X))

    def units(self) -> gf.Units:
        """Say the same as a spreadsheet would, so that a linear model can be published."""
        return gf.Units("ASIN(SQRT(value/100))", self.means_, self.variances_)


def _arcsine(percentages: gf.Array) -> gf.Array:
    return np.asarray(np.arcsin(np.sqrt(percentages.clip(0, 100) / 100)))
