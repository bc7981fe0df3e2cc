"""The measures by which breeders judge a ranking of candidates.

The interval of the accuracy takes the heritability as known. No accuracy is given if the heritability is under 0.05, or
if the accuracy would exceed 1.
"""

from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

import numpy as np

import genoframe as gf

R, SLOPE = (gf.current_registry().get(name, "metric").load() for name in ("r", "slope"))
LEAST_HERITABILITY = 0.05
"""Dividing by less would mostly show the error of that estimate."""


def _ratio(top: gf.Array, bottom: gf.Array) -> gf.Array:
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))


def _bias(observed: gf.Array, prediction: Any, weights: gf.Array) -> gf.Array:
    return _ratio(weights @ (prediction.values - observed), weights.sum(axis=1))


def _accuracy(heritability: float, observed: gf.Array, prediction: gf.Prediction, weights: gf.Array) -> gf.Array:
    return np.asarray(np.clip(R.function(observed, prediction, weights) / heritability**0.5, -1, 1))


def _in_top(values: gf.Array, weights: gf.Array, fraction: float) -> gf.Array:
    """For each weighting, the part of each sample that is in the top. Equal values share what room is left."""
    codes = np.unique(-values, return_inverse=True)[1]
    sizes = np.asarray(weights @ gf.indicators(codes))
    room = fraction * weights.sum(axis=1, keepdims=True) - (sizes.cumsum(axis=1) - sizes)
    return np.nan_to_num(_ratio(room, sizes)).clip(0, 1)[:, codes]


def _top_overlap(fraction: float, observed: gf.Array, prediction: gf.Prediction, weights: gf.Array) -> gf.Array:
    both = _in_top(observed, weights, fraction) * _in_top(prediction.scores, weights, fraction)
    return _ratio((both * weights).sum(axis=1), fraction * weights.sum(axis=1))


def breeders_measures(
    rounds: list[gf.HeldOut], net: list[gf.HeldOut], heritability: float, fraction: float
) -> list[tuple[gf.Metric, list[gf.HeldOut]]]:
    """The breeders' metrics that apply, each with the rounds that it is measured on."""
    measures = [(replace(R, name="predictive_ability", title="Predictive ability"), net)]
    abilities = [R.function(one.observed, one.prediction, one.weights[None]) for one in net]
    # More than the heritability allows is not all genetic.
    if heritability >= max(LEAST_HERITABILITY, float(np.mean(abilities or [0])) ** 2):
        measures.append((replace(R, name="accuracy", title="Accuracy", function=partial(_accuracy, heritability)), net))
    title, function = f"Overlap of the top {100 * fraction:g}%", partial(_top_overlap, fraction)
    return [
        *measures,
        (gf.Metric("bias", "Bias", _bias, best=inf, batched=True, form="z.3g"), rounds),
        (replace(SLOPE, name="dispersion", title="Dispersion"), net),
        (replace(R, name="top_overlap", title=title, function=function, worst=0, chance=fraction), net),
    ]
