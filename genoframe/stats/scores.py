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
    """The metrics of some held-out predictions, with their 95% confidence intervals.

    Parameters
    ----------
    rounds : list of HeldOut
        The predictions of each repeat.
    definitions : dict of str to Metric
        The metrics to compute, by name, with the headline metric first.
    sampling : Sampling
        How the samples were grouped and held out, which the intervals allow for.
    further : iterable of (Metric, list of HeldOut), default=()
        More metrics, each with predictions of its own, such as deviations from family means.

    Attributes
    ----------
    metrics : dict of str to float
        Each metric's mean over the repeats. One that is not defined on these samples is left out.
    """

    def __init__(
        self,
        rounds: list[HeldOut],
        definitions: dict[str, Metric],
        sampling: Sampling,
        further: Iterable[tuple[Metric, list[HeldOut]]] = (),
    ) -> None:
        self.rounds, self.sampling = rounds, sampling
        self.further = {metric.name: (metric, own) for metric, own in further if metric.name not in definitions}
        self.definitions = definitions | {name: metric for name, (metric, _) in self.further.items()}
        self._limits: dict[str, tuple[float, float]] = {}
        values = {name: metric.measure(self.basis(name)[1]) for name, metric in self.definitions.items()}
        self.metrics = {name: value for name, value in values.items() if not np.isnan(value)}

    @property
    def usual(self) -> dict[str, Metric]:
        """The definitions of the metrics that are computed from `rounds`, and not from predictions of their own."""
        return {name: metric for name, metric in self.definitions.items() if name not in self.further}

    def basis(self, name: str) -> tuple[Sampling, list[HeldOut]]:
        """Get the predictions from which a metric is computed.

        Parameters
        ----------
        name : str
            The metric's name.

        Returns
        -------
        sampling : Sampling
            How those samples were grouped and held out.
        rounds : list of HeldOut
            The predictions of each repeat: `rounds`, unless the metric has its own.
        """
        if name not in self.further:
            return self.sampling, self.rounds
        return replace(self.sampling, extremes=lambda _: None), self.further[name][1]

    @property
    def headline(self) -> Metric:
        """The main metric, on which the verdict rests. It needs no decision threshold."""
        return next(iter(self.definitions.values()))

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """The lower and upper 95% confidence limits of each of `metrics`, by name. They are computed on first use."""
        return {name: self._interval(name) for name in self.metrics}

    def _interval(self, name: str) -> tuple[float, float]:
        if name not in self._limits:
            sampling, rounds = self.basis(name)
            self._limits[name] = sampling.interval(self.definitions[name], rounds)
        return self._limits[name]

    @property
    def lead(self) -> tuple[float, float]:
        """By how much the headline metric, and the worse of its limits, are better than chance. NaN if undefined."""
        metric = self.headline
        if metric.name not in self.metrics:
            return np.nan, np.nan
        figures = self.metrics[metric.name], *self._interval(metric.name)
        leads = [metric.direction * (figure - (metric.chance or 0)) for figure in figures]
        return leads[0], min(leads)

    @property
    def is_above_chance(self) -> bool:
        """Whether the whole confidence interval of the headline metric is better than chance."""
        return self.lead[1] > 0

    def among(self, rows: Array) -> Scores | None:
        """Score a subgroup of the samples, from the predictions that were already made.

        The intervals allow for which samples were tested, but not for which were trained on.

        Parameters
        ----------
        rows : ndarray of int
            The samples' positions in the study, as in `HeldOut.rows`.

        Returns
        -------
        Scores or None
            The `usual` metrics of those samples, or None if no repeat tested two of them.
        """
        parts = [one.take(np.isin(one.rows, rows)) for one in self.rounds]
        rounds = [part for part in parts if len(part.rows) > 1]
        return Scores(rounds, self.usual, Sampling(self.sampling.units, self.sampling.extremes)) if rounds else None

    def describe(self, metric: str) -> str:
        """Write a metric with its 95% confidence interval.

        Parameters
        ----------
        metric : str
            The metric's name, such as "auc".

        Returns
        -------
        str
            Text such as "0.81 (0.66 to 0.92)", or "not defined" if it is not among `metrics`.
        """
        if metric not in self.metrics:
            return "not defined"
        form, (low, high) = self.definitions[metric].form, self.intervals[metric]
        return f"{self.metrics[metric]:{form}} ({low:{form}} to {high:{form}})"

    def as_json(self) -> dict[str, object]:
        """Get the metrics and their intervals as plain values.

        Returns
        -------
        dict
            "metrics" maps names to numbers, and "intervals" maps them to lists of the two limits.
        """
        return {"metrics": self.metrics, "intervals": {name: list(limits) for name, limits in self.intervals.items()}}


class CohortScores(NamedTuple):
    """How a model did in one cohort: as it was trained (`locked`), and after adaptation to that cohort."""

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
