"""Tells whether a sample is the same kind of measurement as the training samples, whatever its level and scale."""

from typing import Any, NamedTuple

import numpy as np

import genoframe as gf

# A sample's likeness is its correlation with the mean training profile. Samples from other laboratories and platforms
# keep more than this fraction of the usual likeness; ratios and z-scores do not.
LEAST_LIKENESS = 0.3
INFORMATIVE_LIKENESS = 0.5
# Standard deviations within this factor of each other are alike.
LIKE_SPREAD = 1.3
# Below this likeness, the training samples' absolute deviations have no pattern to compare a sample with.
LEAST_PATTERN = 0.15


def correlation(first: gf.Array, second: gf.Array) -> float:
    """Pearson's correlation, or 0 if either vector is constant."""
    first, second = first - first.mean(), second - second.mean()
    size = np.linalg.norm(first) * np.linalg.norm(second)
    return float(first @ second / size) if size > 0 else 0.0


def typical_likeness(X: gf.Array, profile: gf.Array) -> float:
    """The correlation with `profile` that nine of ten rows exceed."""
    # With a handful of samples, each resembles their mean merely by being part of it.
    if len(X) <= 7:
        return 0.0
    return float(np.quantile([correlation(row, profile) for row in X], 0.1))


def unlike(
    raw: gf.Array, values: gf.Array, profile: gf.Array, typical: float, ratios: dict[str, Any] | None
) -> gf.Unbridged | None:
    """The reason to refuse a sample that is another kind of measurement. `values` are on the scale of `profile`."""
    known = ~np.isnan(raw)
    likeness = correlation(values[known], profile[known])
    if ratios and likeness < max(INFORMATIVE_LIKENESS, 0.7 * typical):
        objection = Ratios(**ratios).objection(raw, np.abs(values - profile), known)
        if objection:
            return objection
    # What was measured may have a flatter profile than the whole array, and then no sample could match it.
    expected = typical * min(1.0, profile[known].std() / max(profile.std(), 1e-12))
    if expected <= INFORMATIVE_LIKENESS or likeness >= LEAST_LIKENESS * expected:
        return None
    return gf.Unbridged(
        f"its profile is unlike the training samples' (r = {likeness:.2f}, against {typical:.2f}); "
        "it may hold ratios or z-scores, or its features may be mislabelled"
    )


class Ratios(NamedTuple):
    """Detects intensities given to a model of ratios or z-scores, whose mean profile is too flat to do that.

    `deviations` are the features' standard deviations after normalisation. `likeness` is how well a training sample's
    absolute deviations correlate with those. `spread` is a typical sample's standard deviation before normalisation.
    """

    deviations: gf.Array
    likeness: float
    spread: float

    @classmethod
    def of(cls, raw: gf.Array, normalised: gf.Array) -> "Ratios | None":
        """None if the samples, which have no missing values, are not ratios."""
        if np.mean(raw < 0) <= 0.25:
            return None
        deviations = normalised.std(axis=0)
        sizes = np.abs(normalised - normalised.mean(axis=0))
        return cls(deviations, typical_likeness(sizes, deviations), float(np.median(raw.std(axis=1))))

    def objection(self, raw: gf.Array, sizes: gf.Array, known: gf.Array) -> gf.Unbridged | None:
        """The reason to refuse a sample that does not seem to hold ratios, or None.

        `sizes` are the sample's distances from the training means, after normalisation.
        """
        raw = raw[known]
        if self.likeness > LEAST_PATTERN:
            is_like_ratios = correlation(sizes[known], self.deviations[known]) > 0.7 * self.likeness
        else:
            spreads = [raw.std()]
            if raw.min() > 0:
                spreads.append(np.log2(raw).std())
            is_like_ratios = any(1 / LIKE_SPREAD < spread / self.spread < LIKE_SPREAD for spread in spreads)
        has_negatives = np.mean(raw < 0) > 0.02
        if has_negatives or is_like_ratios:
            return None
        return gf.Unbridged("it seems to hold intensities or counts, and the model was trained on ratios or z-scores")
