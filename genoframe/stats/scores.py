"""The metrics of some held-out predictions, as every kind of validation gives them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from .intervals import Sampling
from .metrics import Metric
from .prediction import HeldOut


class Scores:
    """`metrics` maps names to numbers, and `intervals` the same names to 95% limits.

    `rounds` holds the predictions of each repeat, and `definitions` each Metric by name, with the headline first.
    """

    def __init__(
        self,
        rounds: list[HeldOut],
        definitions: dict[str, Metric],
        sampling: Sampling,
        further: Iterable[tuple[Metric, list[HeldOut]]] = (),
    ) -> None:
        """`further` metrics come with rounds of their own, such as those of deviations from family means."""
        self.rounds, self.sampling = rounds, sampling
        self.further = {metric.name: (metric, own) for metric, own in further if metric.name not in definitions}
        self.definitions = definitions | {name: metric for name, (metric, _) in self.further.items()}
        values = {name: metric.measure(self.basis(name)[1]) for name, metric in self.definitions.items()}
        self.metrics = {name: value for name, value in values.items() if not np.isnan(value)}

    @property
    def usual(self) -> dict[str, Metric]:
        """The definitions that are measured on `rounds`."""
        return {name: metric for name, metric in self.definitions.items() if name not in self.further}

    def basis(self, name: str) -> tuple[Sampling, list[HeldOut]]:
        """What a metric is measured on."""
        if name not in self.further:
            return self.sampling, self.rounds
        return replace(self.sampling, extremes=lambda _: None), self.further[name][1]

    @property
    def headline(self) -> Metric:
        """The metric that the verdict rests on. It needs no threshold."""
        return next(iter(self.definitions.values()))

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        bases = {name: self.basis(name) for name in self.metrics}
        return {name: sampling.interval(self.definitions[name], rounds) for name, (sampling, rounds) in bases.items()}

    @property
    def is_above_chance(self) -> bool:
        """Whether the headline's whole interval is better than chance."""
        metric = self.headline
        limits = self.intervals.get(metric.name, ())
        return bool(limits) and all(metric.direction * (limit - (metric.chance or 0)) > 0 for limit in limits)

    def among(self, rows: Array) -> Scores | None:
        """The scores of some of the samples, for the models that predicted them. None if fewer than two were tested."""
        rounds = [part for one in self.rounds if len((part := one.take(np.isin(one.rows, rows))).rows) > 1]
        return Scores(rounds, self.usual, Sampling(self.sampling.units, self.sampling.extremes)) if rounds else None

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
