"""How often the sample with the earlier event has the higher risk score."""

import numpy as np

import genoframe as gf

from . import _concordance


def concordant_share(keys: gf.Array, scores: gf.Array, cases: gf.Array, controls: gf.Array) -> gf.Array:
    """Of the pairs of a case and a control with a higher key, the share in which the case has the higher score."""
    order = np.argsort(-keys, kind="stable")
    ranks = np.unique(scores, return_inverse=True)[1][order]
    closes = np.diff(keys[order], append=-1) != 0  # The last sample of each run of equal keys.
    weights = (np.ascontiguousarray(part[:, order], float) for part in (cases, controls))
    concordant, total = _concordance.concordance(ranks.astype(np.int64), closes.astype(np.uint8), *weights)
    return np.asarray(np.divide(concordant, total, out=np.full(len(total), np.nan), where=total > 1e-12))


def order_in_time(y: gf.Array) -> gf.Array:
    """Integer keys that order the samples by time. One who is censored at the time of an event has outlived it."""
    return np.asarray(2 * np.unique(y["time"], return_inverse=True)[1] + ~y["event"])


def harrell(y: gf.Array, prediction: gf.Prediction, weights: gf.Array) -> gf.Array:
    """Harrell's C under each row of weights."""
    return concordant_share(order_in_time(y), prediction.scores, weights * y["event"], weights)
