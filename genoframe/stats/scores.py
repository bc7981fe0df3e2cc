"""The metrics of some held-out predictions, as every kind of validation gives them."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from .intervals import Sampling
from .metrics import Metric, measure
from .prediction import HeldOut


class Scores:
    """`metrics` maps names to numbers, and `intervals` the same names to 95% limits.

    `rounds` holds the predictions of each repeat, and `definitions` each Metric by name, with the headline first.
    """

    def __init__(self, rounds: list[HeldOut], definitions: dict[str, Metric], sampling: Sampling) -> None:
        self.rounds, self.definitions, self.sampling = rounds, definitions, sampling
        self.metrics = measure(definitions.values(), rounds)

    @property
    def headline(self) -> Metric:
        """The metric that the verdict rests on. It needs no threshold."""
        return next(iter(self.definitions.values()))

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        return {name: self.sampling.interval(self.definitions[name], self.rounds) for name in self.metrics}

    @property
    def is_above_chance(self) -> bool:
        """Whether the headline's whole interval is better than chance."""
        metric = self.headline
        limits = self.intervals.get(metric.name, ())
        return bool(limits) and all(metric.direction * (limit - (metric.chance or 0)) > 0 for limit in limits)

    def among(self, rows: Array) -> Scores | None:
        """The scores of some of the samples, for the models that predicted them. None if fewer than two were tested."""
        rounds = [part for one in self.rounds if len((part := one.take(np.isin(one.rows, rows))).rows) > 1]
        return (
            Scores(rounds, self.definitions, Sampling(self.sampling.units, self.sampling.extremes)) if rounds else None
        )

    def describe(self, metric: str) -> str:
        """A metric with its interval: "0.81 (0.66 to 0.92)"."""
        if metric not in self.metrics:
            return "not defined"
        form, (low, high) = self.definitions[metric].form, self.intervals[metric]
        return f"{self.metrics[metric]:{form}} ({low:{form}} to {high:{form}})"

    def as_json(self) -> dict[str, object]:
        return {"metrics": self.metrics, "intervals": {name: list(limits) for name, limits in self.intervals.items()}}


class CohortScores(NamedTuple):
    """How one cohort fared."""

    n_samples: int
    n_called: int
    locked: Scores | None
    adapted: Scores | None

    def as_json(self) -> dict[str, object]:
        locked = self.locked.as_json() if self.locked else {"metrics": {}, "intervals": {}}
        return {
            "samples": self.n_samples,
            "called": self.n_called,
            **locked,
            "adapted": self.adapted and self.adapted.as_json(),
        }
