"""A metric: a function of the outcomes, the predictions and the samples' weights."""

import numpy as np

import genoframe as gf


def concordance(observed: gf.Array, prediction: gf.Prediction, weights: gf.Array) -> float:
    """Of the pairs of samples that differ in outcome, the share that the scores put in the right order."""
    if prediction.scores.ndim > 1:
        raise gf.GenoframeError("concordance needs one score per sample. Give --outcome ordered.")
    pairs = np.outer(weights, weights) * (observed[:, None] > observed)
    right = (np.sign(prediction.scores[:, None] - prediction.scores) + 1) / 2
    return float((pairs * right).sum() / pairs.sum()) if pairs.any() else np.nan


CONCORDANCE = gf.Metric("concordance", "Concordance", concordance, needs="scores", best=1, worst=0, chance=0.5)
