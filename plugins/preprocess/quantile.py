"""Quantile normalisation, frozen on the training set."""

from typing import Any

import numpy as np

import genoframe as gf

from . import _ranks
from .base import LINEAR, Preprocessor, without_gaps
from .likeness import Ratios, typical_likeness, unlike

SKETCH_POINTS = 8
FEWEST_FEATURES = 200


def _map_onto(values: gf.Array, reference: gf.Array, out: gf.Array, scratch: gf.Array) -> None:
    """Write the reference value of each value's rank."""
    if values.dtype == np.float32:
        _ranks.argsort(values, order := scratch[0], scratch[1])
    else:
        order = np.argsort(values)
    _ranks.assign(values, order, reference, out)


class Quantile(Preprocessor):
    """Maps each sample, by its ranks, onto the mean quantiles of the training samples.

    A sample that lacks some features is mapped onto the quantiles that the features it has took in training. For that,
    `owners_` records whose values lie where: it has `SKETCH_POINTS` features for each entry of `reference_`.
    """

    reads_whole_sample = True

    state_version = 2

    @classmethod
    def upgrade_state(cls, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
        """Version 1 did not tell intensities from ratios, and compared linear profiles as they were."""
        if state is not None:
            state.update(ratios_=None, floor_=None)

    def _learn(self, X: gf.Array) -> None:
        n_features, filled = X.shape[1], without_gaps(X)
        self.reference_ = np.sort(filled, axis=1).mean(axis=0, dtype=np.float64)
        # A few dozen samples are enough to sketch each feature's range.
        some = self._apply(raw := filled[:: max(1, len(X) // 24)])
        points = ((np.arange(SKETCH_POINTS) + 0.5) * len(some) / SKETCH_POINTS).astype(int)
        sketch = np.sort(some, axis=0)[points]
        self.owners_ = (np.argsort(sketch, axis=None) % n_features).astype(np.int32)
        # On a linear scale, a few bright genes would decide whether two profiles are alike.
        is_linear = gf.detect_scale(raw) in LINEAR and (self.reference_ > 0).any()
        self.floor_ = float(np.quantile(self.reference_[self.reference_ > 0], 0.1)) if is_linear else None
        some = self._comparable(some)
        self.profile_ = some.mean(axis=0)
        self.likeness_ = typical_likeness(some, self.profile_)
        ratios = Ratios.of(raw, some)
        self.ratios_ = ratios and ratios._asdict()

    def _comparable(self, mapped: gf.Array) -> gf.Array:
        return mapped if self.floor_ is None else np.asarray(np.log2(np.maximum(mapped, self.floor_)))

    def _reference_for(self, known: gf.Array) -> gf.Array:
        places = np.flatnonzero(known[self.owners_]) // SKETCH_POINTS
        reference: gf.Array = self.reference_[places].reshape(-1, SKETCH_POINTS).mean(axis=1)
        return reference

    def _apply(self, X: gf.Array) -> gf.Array:
        mapped, scratch = np.empty(X.shape, X.dtype), np.empty((2, X.shape[1]), np.int64)
        for row, result in zip(X, mapped, strict=True):
            known = ~np.isnan(row)
            if known.all():
                _map_onto(np.ascontiguousarray(row), self.reference_, result, scratch)
                continue
            result[:] = np.nan
            if len(values := row[known]):
                _map_onto(values, self._reference_for(known), part := np.empty_like(values), scratch)
                result[known] = part
        return mapped

    def screen(self, X: gf.Array) -> list[str | None]:
        return [self._objection(raw, mapped) for raw, mapped in zip(X, self._comparable(self._apply(X)), strict=True)]

    def _objection(self, raw: gf.Array, mapped: gf.Array) -> str | None:
        known = ~np.isnan(raw)
        needed = min(FEWEST_FEATURES, (len(raw) + 1) // 2)
        if known.sum() < needed:
            return (
                f"normalisation needs {needed} of the model's features and it has {known.sum()}; "
                "for a small assay, train with --panel"
            )
        if raw[known].min() == raw[known].max():
            return "all its values are equal"
        return unlike(raw, mapped, self.profile_, self.likeness_, self.ratios_)
