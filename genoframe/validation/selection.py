"""The measures by which breeders judge a ranking of candidates."""

from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..outcomes.regression import Regression
from ..stats.metrics import Metric, ratio, sum_by
from ..stats.number_metrics import SLOPE, R
from ..stats.prediction import HeldOut, Prediction
from ..study.study import Study
from .baselines import net_of
from .design import Design
from .folds import Result

WITHIN = replace(R, name="r_within", title="r within families")
LEAST_HERITABILITY = 0.05
"""Dividing by less would mostly show the error of that estimate."""


def _bias(observed: Array, prediction: Any, weights: Array) -> Array:
    return ratio(weights @ (prediction.values - observed), weights.sum(axis=1))


def _accuracy(heritability: float, observed: Array, prediction: Prediction, weights: Array) -> Array:
    return np.asarray(np.clip(R.function(observed, prediction, weights) / heritability**0.5, -1, 1))


def _in_top(values: Array, weights: Array, fraction: float) -> Array:
    """For each weighting, the part of each sample that is in the top. Equal values share what room is left."""
    codes = np.unique(-values, return_inverse=True)[1]
    sizes = sum_by(codes, codes.max() + 1, weights)
    room = fraction * weights.sum(axis=1, keepdims=True) - (sizes.cumsum(axis=1) - sizes)
    return ratio(room, sizes, 0.0).clip(0, 1)[:, codes]


def _top_overlap(fraction: float, observed: Array, prediction: Prediction, weights: Array) -> Array:
    both = _in_top(observed, weights, fraction) * _in_top(prediction.scores, weights, fraction)
    return ratio((both * weights).sum(axis=1), fraction * weights.sum(axis=1))


def within_rounds(study: Study, plan: Design, results: list[Result], trait: int | None = None) -> list[HeldOut]:
    """The outcome and the scores as deviations from their family's, net of covariates."""
    return net_of(study, plan, results, [one for one in study.confounders if one.kind == "families"], trait)


def selection_measures(
    study: Study, plan: Design, results: list[Result], rounds: list[HeldOut], fraction: float
) -> list[tuple[Metric, list[HeldOut]]]:
    """Those that apply, each with the rounds that it is measured on."""
    found, outcome = [], study.outcome
    if study.roles.families is not None:
        found.append((WITHIN, within_rounds(study, plan, results)))
        for trait, name in enumerate(outcome.columns if outcome.measured(study.y) is not None else ()):
            metric = replace(WITHIN, name=f"{WITHIN.name}_{name}", title=f"{WITHIN.title} of {name}")
            found.append((metric, within_rounds(study, plan, results, trait)))
    if study.kind != "genotypes" or not isinstance(outcome, Regression):
        return found
    net = rounds if study.roles.covariates is None and study.roles.periods is None else net_of(study, plan, results)
    found.append((replace(R, name="predictive_ability", title="Predictive ability"), net))
    abilities = [R.function(one.observed, one.prediction, one.weights[None]) for one in net]
    # More than the heritability allows is not all genetic.
    least = max(LEAST_HERITABILITY, float(np.mean(abilities or [0])) ** 2)
    if (heritability := float(np.mean([fit.heritability for fit in results]))) >= least:
        found.append((replace(R, name="accuracy", title="Accuracy", function=partial(_accuracy, heritability)), net))
    overlap = partial(_top_overlap, fraction)
    return [
        *found,
        (Metric("bias", "Bias", _bias, best=inf, batched=True, form="z.3g"), rounds),
        (replace(SLOPE, name="dispersion", title="Dispersion"), net),
        (
            replace(
                R,
                name="top_overlap",
                title=f"Overlap of the top {100 * fraction:g}%",
                function=overlap,
                worst=0,
                chance=fraction,
            ),
            net,
        ),
    ]
