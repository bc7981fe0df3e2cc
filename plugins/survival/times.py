"""Checks of the times: their unit, those that are missing, and those of the events in a column of their own.

Times may be tied or 0, but not negative. A run stops if the events, or the censored, have a time under 0.85 as often as
the others (Fisher's p < 0.01), since leaving them out would bias the result. It also stops if the target is named as a
last follow-up, and a column that only the events have holds later times.
"""

import re
import shlex
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

import genoframe as gf

UNIT_RATIO = 5
"""Weeks and days differ sevenfold and years and months twelvefold, and two studies of a disease seldom threefold."""
TRUE_RATIO, LOG_SPREAD = 3, 1.3
"""Among few times, the ratio must also exceed threefold by two standard errors, for logarithms of this deviation."""
FEWEST_TIMES = 5
_LAST_CONTACT = re.compile(r"(?i)follow|contact|last.*alive")


class Pace(NamedTuple):
    """How long a cohort's times are. A 0 stands for what is not known."""

    median: float
    per_event: float
    n_times: float = np.inf

    @classmethod
    def of(cls, y: gf.Array) -> Self:
        times = y["time"][y["time"] > 0]
        return cls(float(np.median(times)), float(times.sum() / max(y["event"].sum(), 1)), len(times))

    @classmethod
    def to_compare(cls, y: gf.Array) -> Self:
        """The pace of `y`, or an unknown one if there are too few times to judge by."""
        return cls.of(y) if (y["time"] > 0).sum() >= FEWEST_TIMES else cls(0.0, 0.0)

    def unit_ratio(self, usual: Self) -> float:
        """How many times as long these times are, or 1 if the unit may well be the same."""
        if not (self.median and usual.median):
            return 1.0
        ratio = self.median / usual.median
        if usual.per_event:
            # A unit changes both measures, and a shorter follow-up only the median. So take their geometric mean,
            # but bound the time per event, which is huge in any unit if events are rare.
            ratio *= float(np.clip(self.per_event / usual.per_event / ratio, 1 / 4, 4)) ** 0.5
        error = LOG_SPREAD * (1 / self.n_times + 1 / usual.n_times) ** 0.5
        bound = max(UNIT_RATIO, TRUE_RATIO * np.exp(2 * error))
        return 1.0 if 1 / bound < ratio < bound else ratio


def _times_of_only(samples: pa.Table, target: str, group: gf.Array, others: gf.Array) -> list[str]:
    """The other columns of numbers that most samples of the mask `group` have, and under half of the `others`."""
    names = []
    for name in samples.column_names[1:]:
        if name == target or not group.any():
            continue
        try:
            is_filled = np.isfinite(gf.column_numbers(samples, name))
        except gf.GenoframeError:
            continue
        if is_filled[group].mean() > 0.5 and is_filled[others].sum() < others.sum() / 2:
            names.append(name)
    return names


def bias_of_untimed(
    samples: pa.Table, target: str, known: gf.Array, is_event: gf.Array, is_censored: gf.Array
) -> str | None:
    """The objection to leaving out the samples with no time, if whether they have one depends on the event."""
    from scipy.stats import fisher_exact

    for group, others in ((is_event, is_censored), (is_censored, is_event)):
        if not (group.any() and others.any() and known[group].mean() < 0.85 * known[others].mean()):
            continue
        counts = [[(rows & known).sum(), (rows & ~known).sum()] for rows in (group, others)]
        if fisher_exact(counts).pvalue >= 0.01:
            continue
        if group is is_event:
            which = "with"
            remedy = "If another column has the times of the events, name it with --event-time COLUMN."
            candidates = _times_of_only(samples, target, group & ~known, others & known)
            if candidates:
                remedy += f" These are filled in for the events only: {gf.listing(candidates)}."
        else:
            which = "without"
            remedy = (
                f"Give the last follow-up as the target, and the events' times as --event-time {shlex.quote(target)}."
            )
        return (
            f"{counts[0][1]:,} of the {group.sum():,} samples {which} the event have no '{target}', and leaving them "
            f"out would bias the survival. {remedy}"
        )
    return None


def refuse_unused_event_times(samples: pa.Table, target: str, is_event: gf.Array, is_censored: gf.Array) -> None:
    """Refuse a last follow-up as the target, if another column seems to hold the later times of the events."""
    if not _LAST_CONTACT.search(target):
        return
    times = gf.column_numbers(samples, target)
    words = set(re.findall(r"[a-z]{3,}", target.lower()))
    for name in _times_of_only(samples, target, is_event, is_censored):
        # A shared word, such as "days", sets a time apart from an age or a year.
        if words.isdisjoint(re.findall(r"[a-z]{3,}", name.lower())):
            continue
        is_later = gf.column_numbers(samples, name) > times
        n_later = int(is_later[is_event].sum())
        if n_later >= FEWEST_TIMES:
            raise gf.GenoframeError(
                f"For {n_later:,} samples with the event, '{name}' is later than '{target}'. If it is the time of the "
                f"event, give --event-time {shlex.quote(name)}; if not, give --event-time {shlex.quote(target)}."
            )
