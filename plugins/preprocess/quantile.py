"""Quantile normalisation, frozen on the training set."""

import numpy as np

import genoframe as gf

from .base import Preprocessor

SKETCH_POINTS = 8
FEWEST_FEATURES = 200
# Between laboratories and platforms, profiles keep more than this share of their likeness; ratios and z-scores do not.
LEAST_LIKENESS = 0.3
TELLING_LIKENESS = 0.5


def _order(values: gf.Array) -> gf.Array:
    """`argsort`. For float32, sorting each value's bits with its position attached is twice as fast."""
    if values.dtype != np.float32:
        return np.argsort(values)
    bits = values.view(np.int32)
    keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32
    keys |= np.arange(len(values))
    keys.sort()
    return np.asarray(keys & 0xFFFFFFFF)


def _onto(values: gf.Array, reference: gf.Array) -> gf.Array:
    """Each value replaced by the reference value of its rank. Ties share the mean of theirs."""
    order = _order(values)
    ranked, targets = values.take(order), reference.astype(values.dtype)
    repeats = np.zeros(len(values) + 1, bool)
    repeats[1:-1] = ranked[1:] == ranked[:-1]
    if len(tied := np.flatnonzero(repeats[1:] | repeats[:-1])):
        starts = np.flatnonzero(~repeats[tied])
        sizes = np.diff(starts, append=len(tied))
        shared = np.add.reduceat(reference[tied], starts) / sizes
        if tied[0] == 0:
            # Ties at the bottom mean "not detected", however many they are.
            shared[0] = reference[0]
        targets[tied] = np.repeat(shared, sizes)
    mapped = np.empty_like(values)
    mapped[order] = targets
    return mapped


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
        some = np.array([_onto(row, self.reference_) for row in filled[:: max(1, len(X) // 24)]])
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
        mapped = np.full(X.shape, np.nan, X.dtype)
        for row, result in zip(X, mapped, strict=True):
            known = ~np.isnan(row)
            if known.all():
                result[:] = _onto(row, self.reference_)
            elif known.any():
                result[known] = _onto(row[known], self._reference_for(known))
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
