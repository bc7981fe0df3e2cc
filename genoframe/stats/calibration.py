"""Turns held-out scores into calibrated probabilities, after Platt (1999): one slope, and an offset for each class.

Scores have one column per class, or for two classes one column, which is the score of the second.
"""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, class_scores

# Scores are roughly log odds. These priors keep a few samples from saying otherwise.
SLOPE_PRIOR_SD = 3.0
OFFSET_PRIOR_SD = 3.0
# The slope stays positive, so that uninformative scores still rank the samples, and are never reversed.
LEAST_SLOPE = 1e-3
# Platt has 1, which leaves models underconfident: the final one has more samples than those of the inner folds.
PSEUDO_COUNT = 0.2


class Calibration(NamedTuple):
    """The result of `calibrate`. The calibrated logits are `slope * scores + offsets + covariates @ effects`.

    Parameters
    ----------
    slope : float
        The factor of the scores, which is always above 0.
    offsets : ndarray of shape (n_columns,)
        The intercept of each column of scores. A single score has one column.
    effects : ndarray of shape (n_covariates, n_columns)
        The coefficients of the covariates, in their own units.
    probabilities : ndarray of shape (n_samples, n_classes)
        The calibrated probabilities of the samples that it was fitted to.
    """

    slope: float
    offsets: Array
    effects: Array
    probabilities: Array


def log_probabilities(scores: Array) -> Array:
    """Turn logits into log probabilities, by a softmax that does not overflow.

    Parameters
    ----------
    scores : ndarray of shape (n_samples,), (n_samples, 1) or (n_samples, n_classes)
        The logits. A single one is the log odds of the second of two classes.

    Returns
    -------
    ndarray of shape (n_samples, n_classes)
        The natural logarithm of each class's probability.
    """
    logits = class_scores(scores)
    logits = logits - logits.max(axis=1, keepdims=True)
    logs: Array = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return logs


def prevalence(y: Array, n_classes: int, weights: Array | None = None) -> Array:
    """Work out each class's share of the samples.

    Parameters
    ----------
    y : ndarray of int of shape (n_samples,)
        Class codes, from 0.
    n_classes : int
        The number of classes, including any that `y` lacks.
    weights : ndarray of shape (n_samples,), optional
        Sample weights. By default all samples count alike.

    Returns
    -------
    ndarray of shape (n_classes,)
        Shares that sum to 1.
    """
    counts = np.bincount(y, weights, n_classes)
    return np.asarray(counts / counts.sum())


def discrimination(probabilities: Array, y: Array, weights: Array | None = None) -> float:
    """Tjur's coefficient, from 0 to 1: for two classes, how far their mean probabilities lie apart.

    With more, it is averaged over the classes, by their variances. Rows of NaN are left out.
    """
    known = ~np.isnan(probabilities).any(axis=1)
    members = np.eye(probabilities.shape[1])[y]
    shares = known * (1.0 if weights is None else weights)
    deviations = members - shares @ members / max(shares.sum(), np.finfo(float).tiny)
    variance = shares @ (deviations**2).sum(axis=1)
    covariance = shares @ (deviations * np.nan_to_num(probabilities)).sum(axis=1)
    return float(np.clip(covariance / variance, 0, 1)) if variance > 1e-12 else 0.0


def calibrate(
    scores: Array, y: Array, shares: Array, weights: Array | None = None, covariates: Array | None = None
) -> Calibration:
    """Fit the logistic regression that turns held-out scores into calibrated probabilities (Platt scaling).

    It has one slope, an offset for each class and an effect for each covariate, all with weak priors. The slope stays
    positive, so the scores are never reversed. With no samples, the scores are taken as log likelihood ratios.

    Parameters
    ----------
    scores : ndarray of shape (n_samples,) or (n_samples, n_classes)
        Scores, roughly on the scale of log odds, from fits that did not see these samples. A single score is that of
        the second of two classes.
    y : ndarray of int of shape (n_samples,)
        The true class codes, from 0.
    shares : ndarray of shape (n_classes,)
        The `prevalence` among all the training samples. The mean calibrated probabilities are made to equal it.
    weights : ndarray of shape (n_samples,), optional
        Sample weights, of which only the ratios matter.
    covariates : ndarray of shape (n_samples, n_covariates), optional
        Further predictors, which get effects of their own.

    Returns
    -------
    Calibration
        The coefficients, and the calibrated probabilities of these samples.

    Examples
    --------
    >>> import numpy as np
    >>> scores, y = np.array([-9.0, -4.0, 2.0, -1.0, 5.0, 8.0]), np.array([0, 0, 0, 1, 1, 1])
    >>> found = gf.calibrate(scores, y, gf.prevalence(y, 2))
    >>> 0 < found.slope < 1  # the scores were overconfident
    True
    >>> found.probabilities.mean(axis=0).round(2).tolist()
    [0.5, 0.5]
    """
    scores = scores[:, None] if scores.ndim == 1 else scores
    (n_samples, n_columns), n_classes = scores.shape, len(shares)
    covariates = np.empty((n_samples, 0)) if covariates is None else covariates
    log_shares = np.log(shares[1:] / shares[0] if n_columns == 1 else shares)
    if not n_samples:
        return Calibration(1.0, log_shares, np.zeros((covariates.shape[1], n_columns)), np.empty((0, n_classes)))
    weights = np.ones(n_samples) if weights is None else weights / weights.mean()
    means = covariates.mean(axis=0)
    # An infinite spread gives a constant covariate no effect.
    spreads = np.where(np.ptp(covariates, axis=0), covariates.std(axis=0), np.inf)
    terms = np.c_[np.ones(n_samples), (covariates - means) / spreads]
    # Labels smoothed by pseudo-counts, as Platt's are, keep perfect separation from giving probabilities of 0 and 1.
    smoothing = PSEUDO_COUNT / (np.bincount(y, minlength=n_classes)[y, None] + 2 * PSEUDO_COUNT)
    targets = np.where(y[:, None] == np.arange(n_classes), 1 - smoothing, smoothing / (n_classes - 1))
    middle = weights @ scores / n_samples
    indicators = class_scores(np.eye(n_columns)).T
    by_term = np.einsum("it,cj->ictj", terms, indicators).reshape(n_samples, n_classes, -1)
    design = np.dstack([class_scores(scores - middle), by_term])
    # The parameters are the slope, then the offsets, then the covariates' effects.
    centre = np.r_[1.0, log_shares, np.zeros(by_term.shape[2] - n_columns)]
    precision = np.r_[SLOPE_PRIOR_SD, np.full(by_term.shape[2], OFFSET_PRIOR_SD)] ** -2.0
    theta = _newton(design, 0.0, targets, weights, centre, precision, np.r_[0.0, centre[1:]])
    size = max(1.0, float(np.abs(scores - middle).max()))
    if theta[0] < LEAST_SLOPE / size:
        others = _newton(by_term, 0.0, targets, weights, centre[1:], precision[1:], centre[1:])
        theta = np.r_[LEAST_SLOPE / size, others]
    # The smoothed targets and the priors leave the mean probabilities a little off.
    zeros = np.zeros(n_columns)
    shift = _newton(by_term[:, :, :n_columns], design @ theta, shares, weights, zeros, zeros + 1e-6, zeros)
    offsets = theta[1 : 1 + n_columns]
    effects = theta[1 + n_columns :].reshape(-1, n_columns) / spreads[:, None]
    fitted = np.exp(log_probabilities(design @ theta + indicators @ shift))
    return Calibration(float(theta[0]), offsets + shift - theta[0] * middle - means @ effects, effects, fitted)


def _newton(
    design: Array, fixed: Array | float, targets: Array, weights: Array, centre: Array, precision: Array, theta: Array
) -> Array:
    """Minimise the cross-entropy of softmax(fixed + design @ theta), under a normal prior, starting from `theta`."""

    def evaluate(theta: Array) -> tuple[float, Array]:
        logs = log_probabilities(fixed + design @ theta)
        return float(precision @ (theta - centre) ** 2 / 2 - weights @ (targets * logs).sum(axis=1)), np.exp(logs)

    flat = design.reshape(-1, len(centre))
    loss, fitted = evaluate(theta)
    for _ in range(50):
        gradient = (weights[:, None] * (fitted - targets)).ravel() @ flat + precision * (theta - centre)
        spread = (design - fitted[:, None] @ design).reshape(flat.shape)
        hessian = (spread.T * (weights[:, None] * fitted).ravel()) @ spread + np.diag(precision)
        step = np.linalg.solve(hessian, gradient)
        if step @ gradient < 1e-6:
            return np.asarray(theta - step)
        for _ in range(30):
            trial, fitted = evaluate(theta - step)
            if trial <= loss:
                break
            step /= 2
        theta, loss = theta - step, trial
    return theta
