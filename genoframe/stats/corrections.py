"""Fits the slope and offsets by which adapting corrects a classifier's scores."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from ..base.arrays import Array
from .recalibration import Correction


def with_mean(scores: Array, slope: float, shares: Array) -> Correction:
    """This slope, and the offsets at which the mean probabilities are `shares`."""
    start = Correction(np.array(slope), np.log(shares) - slope * scores.mean(axis=0))
    return closest_correction(scores, np.tile(shares, (len(scores), 1)), start, keeps_slope=True)


def closest_correction(scores: Array, targets: Array, start: Correction, keeps_slope: bool = False) -> Correction:
    """The correction whose probabilities best fit `targets`, which holds each sample's weight for each class."""
    centre = scores.mean(axis=0)
    size = max(float((scores - centre).std()), 1e-12)
    standard, first = (scores - centre) / size, np.r_[start.slope * size, start.numbers(centre)]

    def loss(theta: Array) -> tuple[float, Array]:
        logs = log_softmax(theta[0] * standard + theta[1:], axis=1)
        misses = np.exp(logs) * targets.sum(axis=1, keepdims=True) - targets
        gradient = np.r_[(misses * standard).sum(), misses.sum(axis=0)]
        # A slight pull toward the start keeps the answer finite where the classes are wholly apart.
        pull = 0.01 * (theta - first)
        return float(pull @ (theta - first) / 2 - (targets * logs).sum()), gradient + pull

    bounds = [(first[0], first[0]) if keeps_slope else (1e-3, None)] + [(None, None)] * len(centre)
    theta = minimize(loss, first, jac=True, bounds=bounds, method="L-BFGS-B", tol=1e-12).x
    return Correction(np.array(theta[0] / size), theta[1:] - theta[0] * centre / size)
