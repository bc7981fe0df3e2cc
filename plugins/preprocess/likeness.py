"""Tells whether a sample is the same kind of measurement as the training samples, whatever its level and scale."""

from typing import Any, NamedTuple

import numpy as np

import genoframe as gf

# Between laboratories and platforms, profiles keep more than this share of their likeness; ratios and z-scores do not.
LEAST_LIKENESS = 0.3
TELLING_LIKENESS = 0.5
LIKE_SPREAD = 1.3


def correlation(first: gf.Array, second: gf.Array) -> float:
    first, second = first - first.mean(), second - second.mean()
    size = np.linalg.norm(first) * np.linalg.norm(second)
    return float(first @ second / size) if size > 0 else 0.0


def typical_likeness(X: gf.Array, profile: gf.Array) -> float:
    """The correlation with `profile` that nine of ten rows exceed."""
    # With a handful of samples, each resembles their mean merely by being part of it.
    return float(np.quantile([correlation(row, profile) for row in X], 0.1)) if len(X) > 7 else 0.0


def unlike(
    raw: gf.Array, values: gf.Array, profile: gf.Array, typical: float, ratios: dict[str, Any] | None
) -> gf.Unbridged | None:
    """An objection to a sample of another kind than the training samples. `values` are on the scale of `profile`."""
    known = ~np.isnan(raw)
    likeness = correlation(values[known], profile[known])
    is_doubtful = ratios and likeness < max(TELLING_LIKENESS, 0.7 * typical)
    if is_doubtful and (objection := Ratios(**ratios or {}).objection(raw, np.abs(values - profile), known)):
        return objection
    # What was measured may have a flatter profile than the whole array, and then no sample could match it.
    expected = typical * min(1.0, profile[known].std() / max(profile.std(), 1e-12))
    if expected <= TELLING_LIKENESS or likeness >= LEAST_LIKENESS * expected:
        return None
    return gf.Unbridged(
        f"its profile is unlike the training samples' (r = {likeness:.2f}, against {typical:.2f}); "
        "it may hold ratios or z-scores, or its features may be mislabelled"
    )


class Ratios(NamedTuple):
    """For a model of ratios or z-scores, which have little profile by which intensities would stand out."""

    deviations: gf.Array
    """Each feature's, after normalisation."""
    likeness: float
    """How well the sizes of a training sample's values follow those."""
    spread: float
    """Of a typical sample's values, before normalisation."""

    @classmethod
    def of(cls, raw: gf.Array, normalised: gf.Array) -> "Ratios | None":
        """None if the samples, which have no missing values, are not ratios."""
        if np.mean(raw < 0) <= 0.25:
            return None
        deviations = normalised.std(axis=0)
        sizes = np.abs(normalised - normalised.mean(axis=0))
        return cls(deviations, typical_likeness(sizes, deviations), float(np.median(raw.std(axis=1))))

    def objection(self, raw: gf.Array, sizes: gf.Array, known: gf.Array) -> gf.Unbridged | None:
        """`sizes` are the sample's distances from the training means, after normalisation."""
        raw = raw[known]
        spreads = [raw.std(), np.log2(raw).std()] if raw.min() > 0 else [raw.std()]
        is_moved = any(1 / LIKE_SPREAD < spread / self.spread < LIKE_SPREAD for spread in spreads)
        follows = self.likeness > 0.15 and correlation(sizes[known], self.deviations[known]) > 0.7 * self.likeness
        if np.mean(raw < 0) > 0.02 or (follows if self.likeness > 0.15 else is_moved):
            return None
        return gf.Unbridged("it seems to hold intensities or counts, and the model was trained on ratios or z-scores")
