"""Ranks pipelines that were validated on the same splits, and takes the optimism out of the winner's scores.

The method is the bootstrap of held-out predictions of Tsamardinos, Greasidou and Borboudakis (2018), so it fits
nothing. Each resample of the independent units picks a winner, which is then scored on the units that it left out.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..base.arrays import Array, blocks
from ..stats.metrics import Metric, mean_where_defined
from ..stats.number_metrics import R
from ..stats.prediction import HeldOut
from ..stats.scores import Scores
from ..study.confounding import Confounder
from .baselines import cohort_labels, net_of, within_cohorts
from .design import Design
from .evaluation import Evaluation
from .selection import WITHIN

TAKE_THE_WINNER = "take the winner"
RESAMPLES = 200
TRAINING_LUCK = 0.5
"""The part of a winner's luck that no resample shows, relative to the part that it does.

The units that a resample leaves out trained the models that predicted the others, so they had a say in the pick. With
0, as published, the winner among recipes of pure noise keeps about a third of its optimism.
"""

Estimate = tuple[float, float, float]


def _criteria(evaluation: Evaluation) -> list[tuple[Metric, list[HeldOut]]]:
    """What ranks recipes: any r within families that was asked for, then the outcome's first two metrics."""
    criteria = [(metric, evaluation.rounds) for metric in evaluation.study.outcome.metrics[:2]]
    if evaluation.study.is_within and WITHIN.name in evaluation.further:
        criteria.insert(0, evaluation.further[WITHIN.name])
    return criteria


def _under(metric: Metric, rounds: Sequence[HeldOut], weightings: Array, units: Array) -> Array:
    """The metric's mean over the rounds, for each row of weights of the units."""
    if not rounds:
        return np.full(len(weightings), np.nan)
    parts = list(blocks(len(weightings), len(units)))
    by_round = []
    for one in rounds:
        values = [metric.under(one, weightings[part][:, units[one.rows]]) for part in parts]
        by_round.append(np.concatenate(values))
    return mean_where_defined(by_round)


def _orders(rivals: Sequence[Evaluation], weightings: Array, units: Array) -> Array:
    """The rivals' positions from the best to the worst, in a column for each weighting. Equals keep their order."""
    by_rival = [
        [metric.direction * _under(metric, own, weightings, units) for metric, own in _criteria(one)] for one in rivals
    ]
    # A rival for which r within families is not defined lacks that first criterion.
    depth, undefined = max(map(len, by_rival)), np.full(len(weightings), np.nan)
    merits = np.array([[undefined] * (depth - len(own)) + own for own in by_rival])
    # The last key of lexsort decides first, and NaN sorts last.
    return np.asarray(np.lexsort(-merits.transpose(1, 0, 2)[::-1], axis=0))


def ranked(rivals: Sequence[Evaluation]) -> list[Evaluation]:
    """The rivals in order of merit on all the samples, the best first."""
    everyone = np.zeros(len(rivals[0].study.y), int)
    return [rivals[place] for place in _orders(rivals, np.ones((1, 1)), everyone)[:, 0]]


def _mutual_share(plan: Design, n_samples: int) -> float:
    """Where one sample trains the model for another, how often the reverse holds: 1 in k-fold, 0 in a single split."""
    trained, tested = np.zeros((2, len(plan.splits), n_samples), np.float32)
    for number, (train, test) in enumerate(plan.splits):
        trained[number, train] = tested[number, test] = 1
    crossed = trained @ tested.T
    return float((crossed * crossed.T).sum() / ((trained @ trained.T) * (tested @ tested.T)).sum())


class Bootstrap:
    """Resamples of the tested units, and the position among the `rivals` of the winner of each."""

    def __init__(self, rivals: Sequence[Evaluation]) -> None:
        study, plan = rivals[0].study, rivals[0].design
        tested = np.unique(np.concatenate([test for _, test in plan.splits]))
        units = study.roles.units
        # A single group has no variation to show, so its samples are the units.
        tested_units = units[tested] if np.ptp(units[tested]) else tested
        distinct, codes = np.unique(tested_units, return_inverse=True)
        n_units = len(distinct)
        self.units = np.zeros(len(units), int)
        self.units[tested] = codes
        rng = np.random.default_rng((study.seed, 2**32, 1))
        draws = (rng.integers(n_units, size=n_units) for _ in range(RESAMPLES))
        self.counts = np.array([np.bincount(row, minlength=n_units) for row in draws], np.uint8)
        self.picks = _orders(rivals, self.counts, self.units)[0]
        self.stretch = 1 + TRAINING_LUCK * _mutual_share(plan, len(units))

    def optimism(self, metric: Metric, rounds: Sequence[Sequence[HeldOut]]) -> float:
        """The first rival's score, less that to expect of a winner. `rounds` has each rival's predictions."""
        expected = np.full(RESAMPLES, np.nan)
        for pick in np.unique(self.picks).tolist():
            left_out = _under(metric, rounds[pick], self.counts == 0, self.units)
            has_won = self.picks == pick
            # Measured from the rival's mean over all resamples, the fall is exactly 0 for one that always wins.
            falls = np.nan_to_num(mean_where_defined(left_out) - left_out[has_won])
            expected[has_won] = _score(metric, rounds[pick]) - self.stretch * falls
        low, high = sorted((metric.best, metric.worst))
        expected_of_winner = mean_where_defined(expected).clip(low, high)
        optimism = _score(metric, rounds[0]) - expected_of_winner
        return float(np.nan_to_num(optimism).round(12))

    def corrected(self, estimate: Estimate, metric: Metric, rounds: Sequence[Sequence[HeldOut]]) -> Estimate:
        """The first rival's score and its limits, all moved by the optimism."""
        low, high = sorted((metric.best, metric.worst))
        moved = np.clip(np.array(estimate) - self.optimism(metric, rounds), low, high)
        return float(moved[0]), float(moved[1]), float(moved[2])

    def correct(self, scores: Scores, rivals: Sequence[Scores]) -> None:
        """Give `scores` the metrics and the intervals of the first rival, without their optimism."""
        own = {name: value for name, value in rivals[0].metrics.items() if name in scores.metrics}
        scores.metrics, scores._limits = {}, {}
        for name, value in own.items():
            rounds = [one.basis(name)[1] if name in one.metrics else [] for one in rivals]
            value, low, high = self.corrected((value, *rivals[0].intervals[name]), rivals[0].definitions[name], rounds)
            scores.metrics[name], scores._limits[name] = value, (low, high)


def _score(metric: Metric, rounds: Sequence[HeldOut]) -> float:
    return metric.measure(rounds) if rounds else np.nan


class Winner(Evaluation):
    """The first of the ranked `rivals`, with each estimate and interval corrected for its having been picked.

    The predictions, and the tables and figures of them, are the winner's own.
    """

    def __init__(self, name: str, rivals: Sequence[Evaluation], bootstrap: Bootstrap) -> None:
        self.rivals, self.bootstrap, best = rivals, bootstrap, rivals[0]
        super().__init__(name, best.study, best.design, best.results, best.usual, best.top_fraction)
        bootstrap.correct(self, rivals)

    def alongside(self, name: str, results: Any) -> Any:
        return self.rivals[0].alongside(name, results)

    @cached_property
    def adapted(self) -> Winner | None:
        if (best := self.rivals[0].adapted) is None:
            return None
        return Winner(f"{self.name}, adapted", [best, *(one.adapted or one for one in self.rivals[1:])], self.bootstrap)

    def among(self, rows: Array) -> Scores | None:
        if scores := super().among(rows):
            self.bootstrap.correct(scores, [own for one in self.rivals if (own := one.among(rows))])
        return scores

    def difference(self, other: Evaluation, metric: Metric) -> Estimate:
        if other is self:
            return 0.0, 0.0, 0.0
        best = self.rivals[0]
        shift = self.metrics.get(metric.name, np.nan) - best.metrics.get(metric.name, np.nan)
        estimate, low, high = best.difference(other, metric)
        return estimate + shift, low + shift, high + shift

    @cached_property
    def r_within_cohorts(self) -> Estimate | None:
        if (estimate := self.rivals[0].r_within_cohorts) is None:
            return None
        labels = np.asarray(cohort_labels(self.study))
        return self.bootstrap.corrected(
            estimate, R, [within_cohorts(self.study, one.rounds, labels) for one in self.rivals]
        )

    def r_net_of(self, confounders: Sequence[Confounder]) -> Estimate | None:
        if (estimate := self.rivals[0].r_net_of(confounders)) is None:
            return None
        rounds = [net_of(self.study, self.design, one.results, confounders) for one in self.rivals]
        return self.bootstrap.corrected(estimate, R, rounds)
