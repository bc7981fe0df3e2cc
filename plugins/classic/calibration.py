"""Turns a learner's scores into probabilities, with one slope and an offset for each class.

Scores have one column per class, or for two classes one column, which speaks for the second.
"""

import numpy as np

import genoframe as gf

# Every learner's scores are roughly log odds. These priors keep a few samples from saying otherwise.
SLOPE_PRIOR_SD = 3.0
OFFSET_PRIOR_SD = 3.0
# Scores that say nothing still rank the samples, and are never turned upside down.
LEAST_SLOPE = 1e-3


def log_probabilities(scores: gf.Array) -> gf.Array:
    """Shape (n_samples, n_classes)."""
    logits = gf.class_scores(scores)
    logits = logits - logits.max(axis=1, keepdims=True)
    logs: gf.Array = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return logs


def calibrate(scores: gf.Array, y: gf.Array, weights: gf.Array) -> tuple[float, gf.Array]:
    """The slope and offsets under which held-out `scores` best foretell the class codes `y`."""
    n_samples, n_columns = scores.shape
    n_classes = max(2, n_columns)
    counts = np.bincount(y, minlength=n_classes)
    # Platt's targets: m samples of a class justify a probability of (m + 1) / (m + 2), not of 1.
    doubt = 1 / (counts[y, None] + 2)
    targets = np.where(y[:, None] == np.arange(n_classes), 1 - doubt, doubt / (n_classes - 1))
    # A class that was never held out would only be pushed down, so then no offsets are fitted.
    indicators = gf.class_scores(np.eye(n_columns)).T * counts.all()
    design = np.dstack([gf.class_scores(scores), np.broadcast_to(indicators, (n_samples, n_classes, n_columns))])
    centre = np.r_[1.0, np.zeros(n_columns)]
    precision = np.r_[SLOPE_PRIOR_SD, np.full(n_columns, OFFSET_PRIOR_SD)] ** -2.0
    found = _newton(design, targets, weights, centre, precision)
    if found[0] >= LEAST_SLOPE:
        return float(found[0]), found[1:]
    least = LEAST_SLOPE / max(1.0, float(np.abs(scores).max()))
    return least, _newton(design[:, :, 1:], targets, weights, centre[1:], precision[1:])


def _newton(design: gf.Array, targets: gf.Array, weights: gf.Array, centre: gf.Array, precision: gf.Array) -> gf.Array:
    """Minimise the cross-entropy of softmax(design @ theta), under a normal prior on theta."""

    def evaluate(theta: gf.Array) -> tuple[float, gf.Array]:
        logs = log_probabilities(design @ theta)
        return float(precision @ (theta - centre) ** 2 / 2 - weights @ (targets * logs).sum(axis=1)), np.exp(logs)

    flat = design.reshape(-1, len(centre))
    theta = np.zeros(len(centre))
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
