"""Fits the slope and offsets by which adapting corrects a classifier's scores."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..base.arrays import Array
from .recalibration import Correction


def closest_correction(scores: Array, targets: Array, start: Correction, keeps_slope: bool = False) -> Correction:
    """The correction whose probabilities best fit `targets`, which holds each sample's weight for each class.

    `start` is the centre of its prior. With `keeps_slope`, only the offsets move, under a prior of unit variance.
    Otherwise the prior is faint, and only keeps the answer finite where the classes are wholly apart.
    """
    centre = scores.mean(axis=0)
    size = max(float((scores - centre).std()), 1e-12)
    standard = (scores - centre) / size
    # The parameters are the slope on the standardised scores, and then the offsets.
    first = np.r_[start.slope * size, start.numbers(centre)]
    precision = 1.0 if keeps_slope else 0.01

    def loss(theta: Array) -> tuple[float, Array]:
        logs = log_softmax(theta[0] * standard + theta[1:], axis=1)
        misses = np.exp(logs) * targets.sum(axis=1, keepdims=True) - targets
        gradient = np.r_[(misses * standard).sum(), misses.sum(axis=0)]
        pull = precision * (theta - first)
        return float(pull @ (theta - first) / 2 - (targets * logs).sum()), gradient + pull

    bounds = [(first[0], first[0]) if keeps_slope else (1e-3, None)] + [(None, None)] * len(centre)
    theta = minimize(loss, first, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-12).x
    return Correction(np.array(theta[0] / size), theta[1:] - theta[0] * centre / size)
