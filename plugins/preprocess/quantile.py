"""Quantile normalisation, frozen on the training set."""

import numpy as np

import genoframe as gf

from . import _ranks
from .base import Preprocessor

SKETCH_POINTS = 8
FEWEST_FEATURES = 200
# Between laboratories and platforms, profiles keep more than this share of their likeness; ratios and z-scores do not.
LEAST_LIKENESS = 0.3
TELLING_LIKENESS = 0.5


def _map_onto(values: gf.Array, reference: gf.Array, out: gf.Array, scratch: gf.Array) -> None:
    """Write the reference value of each value's rank."""
    if values.dtype == np.float32:
        _ranks.argsort(values, order := scratch[0], scratch[1])
    else:
        order = np.argsort(values)
    _ranks.assign(values, order, reference, out)


def _correlation(first: gf.Array, second: gf.Array) -> float:
    first, second = first - first.mean(), second - second.mean()
    size = np.linalg.norm(first) * np.linalg.norm(second)
    return float(first @ second / size) if size > 0 else 0.0


class Quantile(Preprocessor):
    """Maps each sample, by its ranks, onto the mean quantiles of the training samples.

    A sample that lacks some features is mapped onto the quantiles that the features it has took in training. For that,
    `owners_` records whose values lie where: it has `SKETCH_POINTS` features for each entry of `reference_`.
    """

    reads_whole_sample = True

    def _learn(self, X: gf.Array) -> None:
        n_features = X.shape[1]
        # The mean profile stands in for gaps, so that a sample's quantiles do not depend on what it lacks.
        gaps = np.isnan(X)
        filled = np.where(gaps, gf.column_means(X).astype(X.dtype), X) if gaps.any() else X
        self.reference_ = np.sort(filled, axis=1).mean(axis=0, dtype=np.float64)
        # A few dozen samples are enough to sketch each feature's range.
        some = self._apply(filled[:: max(1, len(X) // 24)])
        points = ((np.arange(SKETCH_POINTS) + 0.5) * len(some) / SKETCH_POINTS).astype(int)
        sketch = np.sort(some, axis=0)[points]
        self.owners_ = (np.argsort(sketch, axis=None) % n_features).astype(np.int32)
        self.profile_ = some.mean(axis=0)
        likeness = [_correlation(row, self.profile_) for row in some]
        # With a handful of samples, each resembles their mean merely by being part of it.
        self.likeness_ = float(np.quantile(likeness, 0.1)) if len(some) > 7 else 0.0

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
        return [self._objection(raw, mapped) for raw, mapped in zip(X, self._apply(X), strict=True)]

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
        likeness = _correlation(mapped[known], self.profile_[known])
        # What was measured may have a flatter profile than the whole array, and then no sample could match it.
        expected = self.likeness_ * min(1.0, self.profile_[known].std() / max(self.profile_.std(), 1e-12))
        if expected > TELLING_LIKENESS and likeness < LEAST_LIKENESS * expected:
            return (
                f"its profile is unlike the training samples' (r = {likeness:.2f}, against {self.likeness_:.2f}); "
                "it may hold ratios or z-scores, or its features may be mislabelled"
            )
        return None
