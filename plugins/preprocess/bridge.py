"""Corrects a sample's overall level and spread, where there are too few features for quantile normalisation.

This is called bridging. A sample whose level and spread are like those of the training samples is left as it is, since
with few features they may be the signal. The correction is phased in between three and five standard deviations away.

Logarithms are taken or not, whichever fits the training profile, which needs five features. Log ratios and z-scores
cannot be bridged to intensities, or the reverse, since they lack the profile of high and low genes.
"""

from typing import Any, NamedTuple

import numpy as np

import genoframe as gf

from .base import mean_imputed
from .profile_check import Ratios, correlation, typical_likeness, unlike

LARGEST_LOG = 40.0
# With fewer, a change of level or scale cannot be told from a change in the features themselves.
FEWEST_FEATURES = 5
TYPICAL_LOG_SCALE = 0.3
ONSET, FULL = 3.0, 5.0
# A few genes' spread has long tails, and a panel must keep to its formula for any sample like training's.
PANEL_ONSET = 4.0


def _own_logs(values: gf.Array) -> gf.Array:
    """The logarithms of one sample's linear values. Values of 0 or less count as its smallest positive value."""
    return np.asarray(np.log2(np.maximum(values, values[values > 0].min(initial=np.inf))))


def _skew(values: gf.Array) -> Any:
    """The skewness of one sample's values, or of each row's."""
    deviations = values - values.mean(axis=-1, keepdims=True)
    squares = deviations**2
    return (squares * deviations).mean(axis=-1) / np.maximum(squares.mean(axis=-1) ** 1.5, 1e-300)


def _onset(deviations: float, start: float = ONSET) -> float:
    """How much of the correction applies at this many standard deviations, from 0 to 1."""
    return float(np.clip((abs(deviations) - start) / (FULL - start), 0, 1))


class Bridge(NamedTuple):
    """Each feature's mean and variance in the training samples' logs, and how much a sample's summaries vary."""

    means: gf.Array
    variances: gf.Array
    level_sd: float
    log_spread_sd: float
    skew: float
    likeness: float
    ratios: dict[str, Any] | None

    @classmethod
    def of(cls, logs: gf.Array, pooled: bool) -> "Bridge":
        """For `pooled` cohorts, which have no common profile, no sample is refused."""
        logs = mean_imputed(logs).astype(np.float64)
        means = logs.mean(axis=0)
        some = logs[:: 1 + len(logs) // 200]
        inflation = 1 + 5 / len(logs)
        level_sd = logs.mean(axis=1).std()
        log_spread_sd = np.log(np.maximum(logs.std(axis=1), 1e-12)).std()
        likeness = 0.0 if pooled else typical_likeness(some, means)
        ratios = None if pooled or len(means) < 50 else Ratios.of(some, some)
        skew = float(np.median(_skew(some)))
        return cls(
            means,
            logs.var(axis=0),
            float(level_sd * inflation),
            float(log_spread_sd * inflation),
            skew,
            likeness,
            ratios and ratios._asdict(),
        )

    def _departures(self, values: gf.Array, known: gf.Array) -> gf.Array:
        """A sample's level and log spread, less those expected, and the standard deviation of each; or each row's."""
        count = np.maximum(known.sum(axis=-1, keepdims=True), 1)

        def mean(terms: gf.Array) -> gf.Array:
            return np.asarray(np.where(known, terms, 0).sum(axis=-1, dtype=float, keepdims=True) / count)

        level, usual_level, noise = mean(values), mean(self.means), mean(self.variances)
        variance, profile = mean((values - level) ** 2), mean((self.means - usual_level) ** 2)
        # The mean of a subset of the features varies more than that of all, and a signature's genes move together.
        part = 2 * (1 - count / len(self.means)) / count
        level_sd = np.sqrt(self.level_sd**2 + part * noise)
        spread_sd = np.sqrt(
            self.log_spread_sd**2 + part * (profile * noise + noise**2 / 2) / np.maximum(profile + noise, 1e-150) ** 2
        )
        expected = profile + np.maximum(noise - self.level_sd**2, 0) * (1 - 1 / count)
        spread = (np.log(np.maximum(variance, 1e-300)) - np.log(np.maximum(expected, 1e-300))) / 2
        level_sd, spread_sd = np.maximum([level_sd, spread_sd], 1e-12)
        return np.array(np.broadcast_arrays(level - usual_level, spread, level_sd, spread_sd))[..., 0]

    def check(self, has_references: bool) -> str:
        """When a sample is left as it is: the tests of `_one` on its `_departures`, as a formula for `gf.Units`."""
        part = f"2*(1-measured/{len(self.means)})/measured"
        level_sd = f"SQRT({self.level_sd**2!r}+{part}*noise)"
        spread_sd = f"SQRT({self.log_spread_sd**2!r}+{part}*(profile*noise+noise^2/2)/(profile+noise)^2)"
        expected = f"(profile+MAX(noise-{self.level_sd**2!r},0)*(1-1/measured))"
        is_level = f"ABS(level)<={ONSET:g}*{level_sd}"
        # Reference genes remove any level exactly.
        limit = f"IF({is_level},{PANEL_ONSET:g},{ONSET:g})" if has_references else f"{ONSET:g}"
        is_spread = f"ABS(LN(spread/{expected})/2)<={limit}*{spread_sd}"
        is_usual = is_spread if has_references else f"AND({is_level},{is_spread})"
        return f"IF(measured<{FEWEST_FEATURES},TRUE,{is_usual})"

    def _misfit(self, values: gf.Array, known: gf.Array) -> float:
        """How unlike the training samples' the shape of these values is, whatever their level and scale."""
        profile, noise = self.means[known].var(), self.variances[known].mean()
        reliability = profile / max(profile + noise, 1e-300)
        skew = self.skew if known.mean() > 0.5 else _skew(self.means[known]) * reliability**1.5
        return float(reliability * (1 - correlation(values, self.means[known])) + (_skew(values) - skew) ** 2 / 20)

    def apply(
        self, raw: gf.Array, usual: gf.Array, is_linear: bool, has_references: bool
    ) -> tuple[gf.Array, list[str | None]]:
        """The samples on the training scale, and any reason to refuse each. `usual` is after the training steps."""
        # Most samples need no correction, which one vectorised pass shows.
        known = ~np.isnan(raw)
        # Complete samples share one mask, and so what is expected of them.
        masks = known[:1] if known.all() else known
        levels, spreads, level_sds, spread_sds = self._departures(usual, masks)
        are_usual = (np.abs(levels) <= ONSET * level_sds) & (np.abs(spreads) <= ONSET * spread_sds)
        are_usual &= known.sum(axis=1) >= min(FEWEST_FEATURES, len(self.means))
        bridged, reasons = usual.copy(), list[str | None]([None] * len(raw))
        for row in np.flatnonzero(~are_usual):
            bridged[row], reasons[row] = self._one(raw[row], usual[row], is_linear, has_references)
        return bridged, reasons

    def _one(
        self, raw: gf.Array, usual: gf.Array, is_linear: bool, has_references: bool
    ) -> tuple[gf.Array, str | None]:
        """One sample on the training scale, and any reason to refuse it."""
        known = ~np.isnan(raw)
        if known.sum() < FEWEST_FEATURES or np.ptp(raw[known]) == 0:
            return usual, self._far_off(usual, known)
        values = usual[known].astype(np.float64)
        level, spread, level_sd, spread_sd = self._departures(usual, known)
        if max(_onset(level / level_sd), _onset(spread / spread_sd)) == 0:
            return usual, None
        given = raw[known].astype(np.float64)
        if is_linear or np.mean(given < 0) < 0.1:
            other = given if is_linear else _own_logs(given)
            # The size of the values suggests a linear or a log scale. To overrule that, their shape must be clear.
            size_suggests_other = (given.max() > LARGEST_LOG) != is_linear
            strict_margin = 0.5 if known.sum() >= 20 else 0.0
            margin = 1.0 if size_suggests_other else strict_margin
            if self._misfit(other, known) < margin * self._misfit(values, known) or (is_linear and np.ptp(values) == 0):
                values, whole = other, np.zeros(len(known))
                whole[known] = other
                level, spread, level_sd, spread_sd = self._departures(whole, known)
        moved = _onset(level / level_sd)
        # A sample at another level may well be on another scale too. Reference genes must remove any level exactly.
        likely = 0 if has_references else moved * TYPICAL_LOG_SCALE**2 / (TYPICAL_LOG_SCALE**2 + spread_sd**2)
        onset = PANEL_ONSET if has_references and not moved else ONSET
        scaled = max(_onset(spread / spread_sd, onset), likely)
        bridged = usual.copy()
        bridged[known] = values.mean() - moved * level + (values - values.mean()) * np.exp(-scaled * spread)
        if max(moved, scaled) < 1:
            return bridged, None
        return bridged, unlike(raw, bridged, self.means, self.likeness, self.ratios)

    def _far_off(self, values: gf.Array, known: gf.Array) -> str | None:
        """Any reason to refuse a sample that cannot be bridged, since its values are too few or all equal."""
        outside = np.abs(values - self.means)[known] > 8 * np.sqrt(self.variances[known] + np.median(self.variances))
        if known.sum() >= FEWEST_FEATURES:
            return "all its values are equal" if outside.any() or known.sum() >= 50 else None
        if outside.sum() > known.sum() / 2:
            return gf.Unbridged("its values lie far outside the training data's, and are too few to be rescaled")
        return None
