"""Features that need no transformation."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

import genoframe as gf

from ..shared.measurements.ids import MatchedById, evidence_for


class Generic(MatchedById):
    """Cytometry, mutations, copy numbers, scores and whatever else is to be used as it is.

    Values are neither transformed nor normalised between samples, and features are matched by id alone. Of such data,
    only calls are recognised: 0 or 1, and -2 to 2. A model can be adapted to another laboratory.

    Attributes
    ----------
    reference_, laboratory_ : dict or None
        As for `expression`.
    """

    may_be_flat = True

    @classmethod
    def recognises(cls, data: gf.Dataset) -> str:
        values = gf.sample_values(data.X[:50])
        if len(values) < 100 or not np.isin(values, (-2, -1, 0, 1, 2)).all():
            return ""
        if values.min() < 0:
            return evidence_for("generic", data, "the values are whole, from -2 to 2, as calls of copy number are")
        # Shallow counts have a tail, which the first samples may lack.
        if np.nanmax(data.X) == 1:
            return evidence_for("generic", data, "the values are all 0 or 1, as calls of mutations are")
        return ""

    def scale(self, data: gf.Dataset) -> str:
        return gf.Assay.scale(self, data)

    def transformer(self) -> Any:
        return gf.create("as-measured")

    def profiles(self, matrix: gf.Matrix, count: int, cohorts: Collection[gf.Array], scale: str | None) -> gf.Array:
        values = gf.Assay.profiles(self, matrix, count, cohorts, scale)
        if all(len(np.unique(column)) <= len(column) / 4 for column in values.T[:50]):
            # Unrelated samples often share their calls, as do all tumours that have no mutation.
            return values[:, :0]
        # The features may each have a unit of their own.
        return np.asarray(values / np.sqrt(gf.column_means(values**2)), np.float32)

    def donors(self, profiles: gf.Array) -> None:
        """None, since clusters of unknown features may as well be biology."""

    def technical_measures(self, values: gf.Array, scale: str | None) -> Iterable[tuple[str, gf.Array, bool]]:
        return ()
