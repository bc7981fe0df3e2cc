"""Turns held-out scores into probabilities that hold, after Platt (1999): one slope, and an offset for each class.

Scores have one column per class, or for two classes one column, which speaks for the second.
"""

from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, class_scores

# Scores are roughly log odds. These priors keep a few samples from saying otherwise.
SLOPE_PRIOR_SD = 3.0
OFFSET_PRIOR_SD = 3.0
# Scores that say nothing still rank the samples, and are never turned upside down.
LEAST_SLOPE = 1e-3
# Platt has 1, which left models too unsure: the final one has more samples than those of the inner folds.
PSEUDO_COUNT = 0.2


class Calibration(NamedTuple):
    """The logits are `slope * scores + offsets + covariates @ effects`."""

    slope: float
    offsets: Array
    """Shape (n_columns,)."""
    effects: Array
    """Shape (n_covariates, n_columns)."""
    probabilities: Array
    """What it makes of the held-out scores, shape (n_samples, n_classes)."""


def log_probabilities(scores: Array) -> Array:
    """The log of the softmax, shape (n_samples, n_classes)."""
    logits = class_scores(scores)
    logits = logits - logits.max(axis=1, keepdims=True)
    logs: Array = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return logs


def prevalence(y: Array, n_classes: int, weights: Array | None = None) -> Array:
    """Each class code's share of the samples, or of their weight."""
    counts = np.bincount(y, weights, n_classes)
    return np.asarray(counts / counts.sum())


def discrimination(probabilities: Array, y: Array, weights: Array | None = None) -> float:
    """Tjur's coefficient, from 0 to 1: for two classes, how far their mean probabilities lie apart.

    With more, it is averaged over the classes, by their variances. Rows of NaN are left out.
    """
    known = ~np.isnan(probabilities).any(axis=1)
    members, shares = np.eye(probabilities.shape[1])[y], known * (1.0 if weights is None else weights)
    deviations = members - shares @ members / max(shares.sum(), np.finfo(float).tiny)
    variance = shares @ (deviations**2).sum(axis=1)
    covariance = shares @ (deviations * np.nan_to_num(probabilities)).sum(axis=1)
    return float(np.clip(covariance / variance, 0, 1)) if variance > 1e-12 else 0.0


def calibrate(
    scores: Array, y: Array, shares: Array, weights: Array | None = None, covariates: Array | None = None
) -> Calibration:
    """The calibration under which held-out `scores` best foretell the class codes `y`.

    The mean probabilities of these samples come out as `shares`, the prevalence among all the training samples.
    Any `covariates` get effects of their own. With no samples, the scores are taken to be log
    likelihood ratios.
    """
    scores = scores[:, None] if scores.ndim == 1 else scores
    (n_samples, n_columns), n_classes = scores.shape, len(shares)
    covariates = np.empty((n_samples, 0)) if covariates is None else covariates
    log_shares = np.log(shares[1:] / shares[0] if n_columns == 1 else shares)
    if not n_samples:
        return Calibration(1.0, log_shares, np.zeros((covariates.shape[1], n_columns)), np.empty((0, n_classes)))
    weights = np.ones(n_samples) if weights is None else weights / weights.mean()
    means, spreads = covariates.mean(axis=0), np.where(np.ptp(covariates, axis=0), covariates.std(axis=0), np.inf)
    terms = np.c_[np.ones(n_samples), (covariates - means) / spreads]
    # Softened labels, as Platt's, keep a faultless score from becoming a certain one.
    doubt = PSEUDO_COUNT / (np.bincount(y, minlength=n_classes)[y, None] + 2 * PSEUDO_COUNT)
    targets = np.where(y[:, None] == np.arange(n_classes), 1 - doubt, doubt / (n_classes - 1))
    middle, indicators = weights @ scores / n_samples, class_scores(np.eye(n_columns)).T
    by_term = np.einsum("it,cj->ictj", terms, indicators).reshape(n_samples, n_classes, -1)
    design = np.dstack([class_scores(scores - middle), by_term])
    centre = np.r_[1.0, log_shares, np.zeros(by_term.shape[2] - n_columns)]
    precision = np.r_[SLOPE_PRIOR_SD, np.full(by_term.shape[2], OFFSET_PRIOR_SD)] ** -2.0
    found = _newton(design, 0.0, targets, weights, centre, precision, np.r_[0.0, centre[1:]])
    if found[0] < LEAST_SLOPE / (size := max(1.0, float(np.abs(scores - middle).max()))):
        others = _newton(by_term, 0.0, targets, weights, centre[1:], precision[1:], centre[1:])
        found = np.r_[LEAST_SLOPE / size, others]
    # The softened targets and the priors leave the mean probabilities a little off.
    nothing = np.zeros(n_columns)
    shift = _newton(by_term[:, :, :n_columns], design @ found, shares, weights, nothing, nothing + 1e-6, nothing)
    offsets, effects = found[1 : 1 + n_columns], found[1 + n_columns :].reshape(-1, n_columns) / spreads[:, None]
    fitted = np.exp(log_probabilities(design @ found + indicators @ shift))
    return Calibration(float(found[0]), offsets + shift - found[0] * middle - means @ effects, effects, fitted)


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
