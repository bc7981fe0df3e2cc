"""Metrics of classification. Each takes many weightings at once, which scikit-learn's functions cannot."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..base.arrays import Array
from .metrics import Metric, mean_where_defined, ratio, sum_by
from .prediction import HeldOut, Prediction


def confusion(observed: Array, prediction: Any, weights: Array) -> Array:
    """Confusion matrices of shape (n_weightings, observed, predicted), without the indeterminate results."""
    n_classes = prediction.probabilities.shape[1]
    # An indeterminate result is coded after the last class.
    counts = sum_by(observed * (n_classes + 1) + prediction.values, n_classes * (n_classes + 1), weights)
    return counts.reshape(-1, n_classes, n_classes + 1)[..., :n_classes]


def _recalls(observed: Array, prediction: Prediction, weights: Array) -> Array:
    """The share of each class that is predicted rightly, of shape (n_classes, n_weightings)."""
    counts = confusion(observed, prediction, weights)
    return ratio(np.einsum("bii->bi", counts), counts.sum(axis=2)).T


def _recall(code: int, observed: Array, prediction: Prediction, weights: Array) -> Array:
    recalls = _recalls(observed, prediction, weights)
    return recalls[code] if len(recalls) == 2 else np.full(len(weights), np.nan)


def _balanced_accuracy(observed: Array, prediction: Prediction, weights: Array) -> Array:
    return mean_where_defined(_recalls(observed, prediction, weights))


def _accuracy(observed: Array, prediction: Prediction, weights: Array) -> Array:
    return ratio(weights @ (observed == prediction.values), weights.sum(axis=1))


def _mcc(observed: Array, prediction: Prediction, weights: Array) -> Array:
    counts = confusion(observed, prediction, weights)
    true, predicted = counts.sum(axis=2), counts.sum(axis=1)
    total = true.sum(axis=1)
    covariance = np.einsum("bii->b", counts) * total - (true * predicted).sum(axis=1)
    spreads = [
        np.maximum((sums * (sums.sum(axis=1, keepdims=True) - sums)).sum(axis=1), 0) for sums in (true, predicted)
    ]
    return np.where(spreads[0] > 0, ratio(covariance, np.sqrt(spreads[0] * spreads[1]), 0.0), np.nan)


def _area(is_case: Array, scores: Array, weights: Array) -> Array:
    """The area under the ROC curve for each weighting: how often a case outranks a non-case, with ties as half."""
    levels, ranks = np.unique(scores, return_inverse=True)
    cases, others = (sum_by(ranks[side], len(levels), weights[:, side]) for side in (is_case, ~is_case))
    wins = (cases * (others.cumsum(axis=1) - others / 2)).sum(axis=1)
    return ratio(wins, cases.sum(axis=1) * others.sum(axis=1))


def _auc(observed: Array, prediction: Prediction, weights: Array) -> Array:
    """The AUC. Of several classes, the mean of each against the rest or, with one score, of each cut in their order."""
    scores, codes = prediction.scores, np.unique(observed)
    if len(codes) < 2:
        return np.full(len(weights), np.nan)
    if scores.ndim == 1:
        return mean_where_defined([_area(observed >= code, scores, weights) for code in codes[1:]])
    return mean_where_defined([_area(observed == code, scores[:, code], weights) for code in codes])


def _allow_for_luck(rounds: Sequence[HeldOut], low: float, high: float) -> tuple[float, float]:
    """Widen the AUC's limits to hold 0.5 wherever the variance of the AUC of noise (Mann and Whitney's) would.

    A few cases that all rank high by luck look alike, so the jackknife finds too little variance just then.
    """
    tested = HeldOut.joined(rounds)
    first_places = np.unique(tested.rows, return_index=True)[1]
    sizes = np.unique(tested.observed[first_places], return_counts=True)[1]
    if len(sizes) != 2:
        return low, high
    margin = 1.96 * np.sqrt((1 + AUC.training_variance) * (sizes.sum() + 1) / (12 * sizes.prod()))
    return (min(low, 0.5), high) if AUC.measure(rounds) - margin <= 0.5 else (low, high)


def _brier(observed: Array, prediction: Any, weights: Array) -> Array:
    """Half the summed squared error of the probabilities: from 0 to 1, and the usual score for two classes."""
    errors = prediction.probabilities - (observed[:, None] == np.arange(prediction.probabilities.shape[1]))
    return ratio(weights @ (errors**2).sum(axis=1), 2 * weights.sum(axis=1))


_metric = partial(Metric, estimator_type="classifier", batched=True)
AUC = _metric("auc", "AUC", _auc, needs="scores", worst=0, chance=0.5, widen=_allow_for_luck)
BRIER = _metric("brier", "Brier score", _brier, needs="probabilities", best=0, worst=1, form=".3f")
_of_calls = partial(_metric, training_variance=0)
MCC = _of_calls("mcc", "MCC", _mcc, worst=-1, chance=0)
BALANCED_ACCURACY = _of_calls("balanced_accuracy", "Balanced accuracy", _balanced_accuracy, worst=0)
ACCURACY = _of_calls("accuracy", "Accuracy", _accuracy, worst=0)
SENSITIVITY = _of_calls("sensitivity", "Sensitivity", partial(_recall, 1), worst=0)
SPECIFICITY = _of_calls("specificity", "Specificity", partial(_recall, 0), worst=0)
