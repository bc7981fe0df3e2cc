"""Metrics of survival. Each takes many weightings at once, and estimates the censoring afresh under each.

Uno's C, and the AUC and Brier score at the horizon, weigh an event by the Kaplan-Meier curve of censoring just before
its time, as R's `survival` does. scikit-survival takes it at that time, so its values differ where events tie with
censorings.
"""

from functools import cache, partial
from typing import Any

import numpy as np

import genoframe as gf

from ..shared.survival.concordance import concordant_share, harrell, order_in_time
from ..shared.survival.likelihood import Likelihood
from .curves import log_rank, share, still_followed


def _uno(y: gf.Array, prediction: gf.Prediction, weights: gf.Array) -> gf.Array:
    """Uno's C: concordance with each event weighted by 1 / G(T-)^2, where G is the chance of still being followed."""
    cases = share(weights * y["event"], still_followed(y, weights).before(y["time"]) ** 2)
    return concordant_share(order_in_time(y), prediction.scores, cases, weights)


def _at_horizon(horizon: float, y: gf.Array, weights: gf.Array) -> tuple[gf.Array, gf.Array]:
    """The inverse-probability-of-censoring weights of those with the event by then, and of those who outlived it.

    An event at T is seen unless follow-up ended before T, so its weight is 1 / G(T-).
    """
    followed = still_followed(y, weights)
    is_later = y["time"] > horizon
    cases = share(weights * (y["event"] & ~is_later), followed.before(y["time"]))
    return cases, share(weights * is_later, followed.at([horizon]))


def _auc(horizon: float, y: gf.Array, prediction: gf.Prediction, weights: gf.Array) -> gf.Array:
    """The AUC of the samples with the event by the horizon, against those who outlived it."""
    cases, controls = _at_horizon(horizon, y, weights)
    return concordant_share((y["time"] > horizon).astype(int), prediction.scores, cases, controls)


def _brier(horizon: float, y: gf.Array, prediction: Any, weights: gf.Array) -> gf.Array:
    """The Brier score of the predicted survival at the horizon, or NaN if nobody outlived it."""
    cases, controls = _at_horizon(horizon, y, weights)
    predicted = prediction.probabilities[:, 0]
    errors = share(cases @ predicted**2 + controls @ (1 - predicted) ** 2, weights.sum(axis=1), np.nan)
    return np.where(controls.any(axis=1), np.minimum(errors, 1), np.nan)


def _log_rank(y: gf.Array, prediction: Any, weights: gf.Array) -> float:
    """The risk groups' log-rank statistic, signed: cross-validated groups of noise tend to differ the wrong way."""
    groups = prediction.values
    sign = float(np.sign(Likelihood(y, weights).terms(0.0 * groups).gradient @ groups))
    return sign * log_rank(y, groups, weights / weights.mean())[0]


_metric = partial(gf.Metric, estimator_type="survival", batched=True)
C_INDEX = _metric("c_index", "Harrell's C", harrell, needs="scores", worst=0, chance=0.5)
UNO_C = _metric("uno_c", "Uno's C", _uno, needs="scores", worst=0, chance=0.5)
LOG_RANK = gf.Metric("log_rank", "Log-rank statistic", _log_rank, best=np.inf, estimator_type="survival")


@cache
def at_horizon(horizon: float) -> tuple[gf.Metric, gf.Metric]:
    """The Brier score and the cumulative, dynamic AUC."""
    return (
        _metric(
            "brier",
            f"Brier score at {horizon:g}",
            partial(_brier, horizon),
            needs="probabilities",
            best=0,
            worst=1,
            form=".3f",
        ),
        _metric("auc", f"AUC at {horizon:g}", partial(_auc, horizon), needs="scores", worst=0, chance=0.5),
    )
