"""A model's scores, calibration and operating points in each subgroup, with a test of their difference.

The main metric, calibration, sensitivity and specificity are each tested by Welch's analysis of variance, with Holm's
adjustment within a column. A subgroup's variance is that of a jackknife over its groups, but never less than one of its
size would have if all were alike. So the test is cautious with small ones.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import is_number
from ..base.errors import GenoframeError
from ..outcomes.protocol import Outcome
from ..stats.heterogeneity import Estimate, estimate_in, holm, p_of_difference
from ..stats.metrics import Metric
from ..stats.prediction import HeldOut, Prediction
from ..stats.scores import Scores
from ..stats.utility import log_odds_ratio
from ..study.roles import labels_in
from ..study.study import Study

MOST_LEVELS = 30
NO_VALUE = "(no value)"
OPERATING_POINT = ("sensitivity", "specificity")
"""Tested beside the headline and calibration. Other metrics, such as accuracy, differ with the mix of outcomes."""
SLOPE = "calibration_slope"
FEWEST_FOR_SLOPE = 10
"""The samples of each class that a subgroup needs for a calibration slope."""
Figures = tuple[float, float, float]
"""An estimate and its 95% limits."""


class Measure(NamedTuple):
    title: str
    form: str = "z.2f"


class Subgroup(NamedTuple):
    n_samples: int
    counts: dict[str, int]
    figures: dict[str, Figures]
    """By the measure's name. One that is not defined here is absent."""


@dataclass(frozen=True)
class Subgroups:
    """The results by the values of one column."""

    column: str
    levels: dict[str, Subgroup]
    measures: dict[str, Measure]
    p_values: dict[str, float]
    """For each measure that could be tested, adjusted for their number."""

    @property
    def p_value(self) -> float | None:
        """The p-value of the test that no measure differs. None if under two subgroups are large enough."""
        return min(self.p_values.values(), default=None)

    @property
    def table(self) -> pa.Table:
        """A row for each subgroup and measure."""
        rows = [
            (self.column, level, one.n_samples, name, *figures, self.p_values.get(name))
            for level, one in self.levels.items()
            for name, figures in one.figures.items()
        ]
        names = ("column", "subgroup", "samples", "measure", "estimate", "low", "high", "p_value")
        types = [pa.string(), pa.string(), pa.int64(), pa.string(), *[pa.float64()] * 4]
        return pa.Table.from_pylist(
            [dict(zip(names, row, strict=True)) for row in rows], pa.schema(zip(names, types, strict=True))
        )

    def as_json(self) -> dict[str, Any]:
        levels = {
            level: {
                "samples": one.n_samples,
                "classes": one.counts,
                "metrics": {name: figures[0] for name, figures in one.figures.items()},
                "intervals": {name: list(figures[1:]) for name, figures in one.figures.items()},
            }
            for level, one in self.levels.items()
        }
        return {"levels": levels, "p_value": self.p_value, "p_values": self.p_values}


def subgroup_labels(samples: pa.Table, column: str) -> Array:
    """Each sample's subgroup, or "". A column that makes none is refused."""
    labels = labels_in(samples, column)
    if (count := len(set(labels) - {""})) < 2:
        raise GenoframeError(f"The samples do not differ in '{column}', so it makes no subgroups. Leave it out.")
    if count > min(MOST_LEVELS, max(2, len(labels) / 2)):
        raise GenoframeError(
            f"'{column}' has {count:,} values in {len(labels):,} samples, too many for subgroups. "
            "Give a column of a few categories, such as age bands."
        )
    return labels


def _gap(outcome: Outcome, part: str, column: int, y: Array, prediction: Prediction, weights: Array) -> float:
    """The observed share, mean or survival less the mean prediction. The null model gives the observed one."""
    observed, expected = (np.c_[one.arrays()[part]][:, column] for one in (outcome.null(y, weights), prediction))
    return float(observed[0] - np.average(expected, weights=weights))


def calibration_metrics(outcome: Outcome, prediction: Prediction) -> Iterator[Metric]:
    """Calibration in the large, for each probability or number that is predicted."""
    if prediction.probabilities is not None:
        part, names = "probabilities", list(outcome.table(prediction))[-prediction.probabilities.shape[1] :]
    elif outcome.is_quantity and prediction.values is not None:
        part, names = "values", list(outcome.columns)
    else:
        return
    # Of two classes, only the positive one is given.
    first = 1 if outcome.positive else 0
    for column, name in enumerate(names[first:], first):
        own = name.removeprefix("probability_")
        key = "calibration" if len(names) - first == 1 else f"calibration_{own}"
        noun = f"share of {own}" if outcome.labels else own.replace("survival_", "survival at ")
        title = f"Observed minus predicted {noun}"
        form = "z.2f" if part == "probabilities" else "z.3g"
        yield Metric(key, title, partial(_gap, outcome, part, column), needs=part, best=inf, form=form)


def _slope(held_out: HeldOut, units: Array) -> Figures:
    """The calibration slope of two classes: that of the outcome on the predicted log odds, ideally 1."""
    assert held_out.prediction.probabilities is not None
    chances = held_out.prediction.probabilities[:, 1].clip(1e-9, 1 - 1e-9)
    odds = np.log(chances / (1 - chances))
    # A sample counts once, however often it was held out.
    rows, first, place = np.unique(held_out.rows, return_index=True, return_inverse=True)
    odds = np.bincount(place, odds) / np.bincount(place)
    slope, error = log_odds_ratio(odds[:, None], held_out.observed[first] == 1, held_out.weights[first], units[rows])
    return slope, slope - 1.96 * error, slope + 1.96 * error


def _in_order(labels: Array) -> list[str]:
    """The distinct labels other than the empty one, sorted as numbers if they all are."""
    found = sorted(set(labels.tolist()) - {""})
    return sorted(found, key=float) if all(map(is_number, found)) else found


def differences(
    scores: Scores, outcome: Outcome, y: Array, labels: Array, calibration: list[Metric]
) -> dict[str, float]:
    """For each measure that two subgroups have, the p-value of their difference, after Holm's adjustment."""
    held_out, units, strata = HeldOut.joined(scores.rounds), scores.sampling.units, outcome.strata(y)
    rates = [scores.usual[name] for name in OPERATING_POINT if name in scores.usual]
    found: dict[str, list[Estimate | None]] = defaultdict(list)
    for level in _in_order(labels):
        members = labels == level
        n_own, n_strata = len(np.unique(strata[members])), len(np.unique(strata))
        # A mean over other classes is another measure.
        has_all = not outcome.labels or n_own == n_strata
        metrics = [scores.headline, *rates] if has_all else rates
        for metric in metrics:
            found[metric.name].append(estimate_in(metric, held_out, members, units, strata))
        # A subgroup of one class may have been chosen by its outcome, which no prediction can be calibrated to.
        if n_own > 1 or n_strata == 1:
            for metric in calibration:
                found[metric.name].append(estimate_in(metric, held_out, members, units, 0 * strata))
    defined = {name: list(filter(None, estimates)) for name, estimates in found.items()}
    tested = {name: estimates for name, estimates in defined.items() if len(estimates) > 1}
    return dict(zip(tested, holm([*map(p_of_difference, tested.values())]).tolist(), strict=True))


def subgroups_of(scores: Scores, study: Study, column: str, is_calibrated: bool = True) -> Subgroups:
    """Score each subgroup from the predictions already made. A score not `is_calibrated` is judged as a ranking."""
    outcome = study.outcome
    labels = subgroup_labels(study.samples, column)
    held_out = HeldOut.joined(scores.rounds)
    units, strata = scores.sampling.units, outcome.strata(study.y)
    calibration = list(calibration_metrics(outcome, held_out.prediction)) if is_calibrated else []
    is_tested, levels = np.isin(np.arange(len(labels)), held_out.rows), {}
    for level in [*_in_order(labels[is_tested]), ""]:
        members = (labels == level) & is_tested
        if not members.any():
            continue
        figures = _scores_among(scores, members)
        for metric in calibration:
            if found := estimate_in(metric, held_out, members, units, 0 * strata):
                figures[metric.name] = found.value, *found.limits
        if calibration and outcome.positive and np.bincount(strata[members], minlength=2).min() >= FEWEST_FOR_SLOPE:
            figures[SLOPE] = _slope(held_out.take(members[held_out.rows]), units)
        levels[level or NO_VALUE] = Subgroup(int(members.sum()), outcome.counts(study.y[members]), figures)
    measures = {metric.name: Measure(metric.title, metric.form) for metric in (*scores.usual.values(), *calibration)}
    measures[SLOPE] = Measure("Calibration slope")
    shown = {name: one for name, one in measures.items() if any(name in level.figures for level in levels.values())}
    p_values = differences(scores, outcome, study.y, np.where(is_tested, labels, ""), calibration)
    return Subgroups(column, levels, shown, {name: p_values[name] for name in shown if name in p_values})


def _scores_among(scores: Scores, members: Array) -> dict[str, Figures]:
    """Each metric and its limits among the `members`. Unlike those of `Scores.among`, they allow for training too."""
    rounds: Sequence[HeldOut] = [one.take(members[one.rows]) for one in scores.rounds]
    if not (rounds := [one for one in rounds if len(one.rows) > 1]):
        return {}
    own = Scores(rounds, scores.usual, scores.sampling)
    return {name: (value, *own.intervals[name]) for name, value in own.metrics.items()}
