"""What each of several assays gives alone, and what it adds to the others."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array
from ..data.multi_assay import assay_columns
from ..stats.intervals import Sampling
from ..stats.metrics import Metric
from ..stats.prediction import HeldOut, Prediction
from ..study.parts import availability
from ..study.study import Study
from .design import Design
from .folds import Result, held_out

Estimate = tuple[float, float, float]
"""A value, and its 95% limits."""
UNDEFINED: Estimate = (np.nan, np.nan, np.nan)


class Contribution(NamedTuple):
    """The held-out scores of the samples that have an assay. A gain is positive if it is for the better."""

    n_samples: int
    n_features: int
    together: Estimate
    """With all that those samples have."""
    alone: Estimate
    gain_over_alone: Estimate
    """What the other assays add to this one."""
    gain_over_others: Estimate
    """What this one adds to the others."""


def contributions(
    study: Study, plan: Design, results: list[Result], metric: Metric, sampling: Sampling
) -> dict[str, Contribution]:
    """The Contribution of each assay, by its name. Empty unless the study has several."""
    assays = assay_columns(study.features)
    if len(assays) < 2 or not any(len(result.assay_scores) for result in results):
        return {}
    has_assay = availability(study.view(), assays)
    by_assay = {}
    together, *reduced = _rounds(study, plan, results, 2 * len(assays))

    def score(rounds: list[HeldOut]) -> Estimate:
        estimate = metric.measure(rounds)
        return UNDEFINED if np.isnan(estimate) else (estimate, *sampling.interval(metric, rounds))

    def gain(rounds: list[HeldOut], rivals: list[HeldOut]) -> Estimate:
        estimate = metric.measure(rounds) - metric.measure(rivals)
        if np.isnan(estimate):
            return UNDEFINED
        low, high = sorted(metric.direction * limit for limit in sampling.difference(metric, rounds, rivals))
        return metric.direction * estimate, low, high

    for number, (name, columns) in enumerate(assays.items()):
        # A sample that has this assay only has no prediction without it.
        own = has_assay[:, number]
        shared = own & (has_assay.sum(axis=1) > 1)
        if not any(own[train].any() and own[test].any() for train, test in plan.splits):
            # Only one cohort has it, so no model that learned from it was tested on it.
            by_assay[name] = Contribution(int(own.sum()), len(columns), UNDEFINED, UNDEFINED, UNDEFINED, UNDEFINED)
            continue
        alone, without = reduced[2 * number : 2 * number + 2]
        by_assay[name] = Contribution(
            int(own.sum()),
            len(columns),
            score(_among(together, own)),
            score(_among(alone, own)),
            gain(_among(together, own), _among(alone, own)),
            gain(_among(together, shared), _among(without, shared)),
        )
    return by_assay


def _rounds(study: Study, plan: Design, results: list[Result], count: int) -> Iterator[list[HeldOut]]:
    """The held-out rounds of the scores with all assays, and then of each of `count` rows of `assay_scores`."""
    for row in (None, *range(count)):
        scores = [
            one.prediction.scores if row is None or not len(one.assay_scores) else one.assay_scores[row]
            for one in results
        ]
        reduced = [
            replace(one, prediction=Prediction(own), shift=one.shift[:0])
            for one, own in zip(results, scores, strict=True)
        ]
        yield held_out(study, plan, study.y, reduced)


def _among(rounds: list[HeldOut], is_wanted: Array) -> list[HeldOut]:
    """The rounds, cut down to the samples in the mask `is_wanted`."""
    return [one.take(is_wanted[one.rows]) for one in rounds]
