"""Metrics that compare samples only with others of their own cohort."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np

from ..base.arrays import Array
from .metrics import Metric, ratio
from .prediction import HeldOut
from .scores import Scores

SUFFIX = " within cohorts"


@dataclass(frozen=True, kw_only=True)
class WithinCohorts(Metric):
    """The mean of a metric over the cohorts in which it is defined, weighted by their numbers of samples."""

    members: tuple[Array, ...]
    """For each cohort, a mask of the study's samples."""

    def under(self, held_out: HeldOut, weightings: Array) -> Array:
        total, size = np.zeros((2, len(weightings)))
        for members in self.members:
            if (own := members[held_out.rows]).any():
                values = Metric.under(self, held_out.take(own), weightings[:, own])
                count = len(np.unique(held_out.rows[own])) * ~np.isnan(values)
                total, size = total + count * np.nan_to_num(values), size + count
        return ratio(total, size)


def stratified(scores: Scores, cohort: Array) -> Scores | None:
    """The scores' ranking metrics, computed within each `cohort`. None if the headline is defined in none."""
    masks = [cohort == name for name in np.unique(cohort)]
    within = [scores.among(np.flatnonzero(mask)) for mask in masks]
    members = tuple(
        mask for mask, one in zip(masks, within, strict=True) if one and scores.headline.name in one.metrics
    )
    if not members:
        return None
    definitions, sampling = dict[str, Metric](), scores.sampling
    for name, metric in ranking_metrics(scores.usual).items():
        own = {field.name: getattr(metric, field.name) for field in fields(Metric)}
        own["title"] = metric.title.removesuffix(SUFFIX) + SUFFIX
        definitions[name] = WithinCohorts(**own, members=members)

    def extremes(held_out: HeldOut) -> HeldOut | None:
        """Pseudo-observations count only in a cohort that does, so they join the largest."""
        own = max((mask[held_out.rows] for mask in members), key=np.sum)
        return sampling.extremes(held_out.take(own) if own.any() else held_out)

    return Scores(scores.rounds, definitions, replace(sampling, extremes=extremes))


def ranking_metrics(definitions: dict[str, Metric]) -> dict[str, Metric]:
    """The metrics that are computed from the scores alone, and have a known value for chance."""
    return {name: one for name, one in definitions.items() if one.needs == "scores" and one.chance is not None}
