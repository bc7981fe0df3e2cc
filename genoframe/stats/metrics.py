"""Metrics of predictions, for many weightings of the samples at once.

An estimate is the metric under equal weights, and an interval comes from random ones. scikit-learn's functions take
one weighting per call, which would make each interval cost seconds.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..base.arrays import Array

TITLES = {
    "mcc": "MCC",
    "balanced_accuracy": "Balanced accuracy",
    "accuracy": "Accuracy",
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "brier": "Brier score",
    "r": "r",
    "r2": "R squared",
    "rmse": "RMSE",
    "slope": "Slope of observed on predicted",
}


@dataclass(frozen=True)
class Predictions:
    """Held-out predictions. `rows` are positions in the study; a sample may appear more than once."""

    rows: Array
    observed: Array
    predicted: Array
    probabilities: Array
    """Shape (n, n_classes); no columns for a number."""
    levels: Array
    """For a number: the mean outcome of the samples that each prediction's model was trained on."""

    @classmethod
    def joined(cls, parts: "list[Predictions]") -> "Predictions":
        return cls(*(np.concatenate(arrays) for arrays in zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def n_classes(self) -> int:
        return int(self.probabilities.shape[1])

    def confusion(self, weights: Array) -> Array:
        """Shape (n_weightings, observed, predicted)."""
        cells = _sum_by(self.observed * self.n_classes + self.predicted, self.n_classes**2, weights)
        return cells.reshape(-1, self.n_classes, self.n_classes)


def headline(n_classes: int) -> str:
    """The metric that verdicts and rankings use. Chance is 0 for both."""
    return "mcc" if n_classes else "r"


def _sum_by(keys: Array, n_keys: int, weights: Array) -> Array:
    return np.asarray(
        weights @ sparse.csr_array((np.ones(len(keys)), keys, np.arange(len(keys) + 1)), (len(keys), n_keys))
    )


def _ratio(top: Array, bottom: Array, undefined: float = np.nan) -> Array:
    return np.asarray(np.divide(top, bottom, out=np.full(np.shape(top), undefined), where=bottom > 0))


def confusion_metrics(confusion: Array, present: Array) -> dict[str, Array]:
    """From confusion matrices. `present` marks the classes that occur among the observed."""
    observed, predicted = confusion.sum(axis=2), confusion.sum(axis=1)
    total, right = observed.sum(axis=1), np.einsum("bii->bi", confusion)
    covariance = right.sum(axis=1) * total - (observed * predicted).sum(axis=1)
    spreads = [np.maximum((counts * (total[:, None] - counts)).sum(axis=1), 0) for counts in (observed, predicted)]
    recall = np.where(present, _ratio(right, observed), np.nan)
    metrics = {
        "mcc": _ratio(covariance, np.sqrt(spreads[0] * spreads[1]), 0.0),
        "balanced_accuracy": recall[:, present].mean(axis=1),
        "accuracy": right.sum(axis=1) / total,
    }
    if present.sum() < 2:
        metrics["mcc"][:] = np.nan
    return metrics | ({"sensitivity": recall[:, 1], "specificity": recall[:, 0]} if len(present) == 2 else {})


def auc(held_out: Predictions, weights: Array) -> Array:
    """The mean, over the classes observed, of each against the rest."""
    areas = []
    classes = np.unique(held_out.observed)
    for code in classes[-1:] if held_out.n_classes == 2 else classes:
        levels, ranks = np.unique(held_out.probabilities[:, code], return_inverse=True)
        own = held_out.observed == code
        cases, others = (_sum_by(ranks[side], len(levels), weights[:, side]) for side in (own, ~own))
        wins = (cases * (others.cumsum(axis=1) - others / 2)).sum(axis=1)
        areas.append(_ratio(wins, cases.sum(axis=1) * others.sum(axis=1)))
    return np.asarray(np.mean(areas, axis=0))


def brier(held_out: Predictions, weights: Array) -> Array:
    """Half the summed squared error of the probabilities: from 0 to 1, and the usual score for two classes."""
    errors = held_out.probabilities - (held_out.observed[:, None] == np.arange(held_out.n_classes))
    return np.asarray(weights @ (errors**2).sum(axis=1) / (2 * weights.sum(axis=1)))


def number_metrics(held_out: Predictions, weights: Array) -> dict[str, Array]:
    shares = weights / weights.sum(axis=1, keepdims=True)
    # A fold's training mean runs against its held-out samples, which would pull the pooled r below the true one.
    observed, predicted = (values - values[0] for values in (held_out.observed, held_out.predicted - held_out.levels))
    mean_observed, mean_predicted = shares @ observed, shares @ predicted
    spread_observed = np.maximum(shares @ observed**2 - mean_observed**2, 0)
    spread_predicted = np.maximum(shares @ predicted**2 - mean_predicted**2, 0)
    spread_predicted[spread_predicted < 1e-10 * spread_observed] = 0
    covariance = shares @ (observed * predicted) - mean_observed * mean_predicted
    squared_error = shares @ (held_out.observed - held_out.predicted) ** 2
    return {
        "r": _ratio(covariance, np.sqrt(spread_observed * spread_predicted), 0.0),
        "r2": 1 - _ratio(squared_error, spread_observed),
        "rmse": np.sqrt(squared_error),
        "slope": _ratio(covariance, spread_predicted),
    }


def measure(rounds: list[Predictions]) -> dict[str, float]:
    """Each metric over a round's predictions, averaged over the rounds. One that is never defined is left out."""
    by_round = [_measure(held_out) for held_out in rounds]
    values = {name: np.concatenate([metrics[name] for metrics in by_round]) for name in TITLES if name in by_round[0]}
    return {name: float(np.nanmean(found)) for name, found in values.items() if not np.isnan(found).all()}


def _measure(held_out: Predictions) -> dict[str, Array]:
    weights = np.ones((1, len(held_out.rows)))
    if not held_out.n_classes:
        return number_metrics(held_out, weights)
    present = np.isin(np.arange(held_out.n_classes), held_out.observed)
    scores = {"auc": auc(held_out, weights), "brier": brier(held_out, weights)}
    return confusion_metrics(held_out.confusion(weights), present) | scores
