"""Nearest shrunken centroids (Tibshirani, Hastie, Narasimhan and Chu 2002).

A class's distance from the overall mean is d = (class mean - mean) / (m s), where s is the feature's deviation
within classes plus the median of those, and m = sqrt(1 / class size - 1 / n). Each d moves `threshold` towards 0.
The means and deviations are found once for all thresholds.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

import genoframe as gf

from .grids import grid
from .tuning import Classifier, Linear, Setting, Training, Walk

THRESHOLD_FRACTIONS = np.linspace(0, 0.9, 19)


class ShrunkenCentroids(Classifier, Linear):
    """Nearest shrunken centroids (PAM), with the shrinkage chosen on inner folds.

    Probabilities are calibrated on the inner folds. A feature whose class centroids all shrink to the overall mean
    leaves the model.

    Parameters
    ----------
    threshold : float or list of float, optional
        How far each centroid moves towards the overall mean, in standard errors, or a list to choose from. By default,
        19 values from 0 to 0.9 of the smallest threshold that drops every feature.
    cv : int, default 5
        The number of inner folds. With 0, the middle of each grid is used, and probabilities are not calibrated.
    n_jobs : int, optional
        The number of threads: None is one, and -1 is all cores. Results do not depend on it.
    random_state : int, optional
        Seeds the inner folds.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    best_params_ : dict
        The chosen value of each tuned parameter.
    tuning_ : dict of list
        The settings that were tried, with their `inner_loss`. It is empty if nothing was tuned.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The calibrated coefficients, in log odds; one row for two classes.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The calibrated intercepts.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> classifier = gf.create("shrunken-centroids", random_state=0).fit(data.X[:40], data.samples["label"][:40])
    >>> classifier.predict(data.X[40:44]).tolist()
    ['A', 'B', 'B', 'B']
    """

    # The loss can dip twice, for a few strong features and for many weak ones, and each step is cheap.
    _rises_to_stop = None

    def __init__(self, threshold: Any = None, cv: int = 5, n_jobs: int | None = None, random_state: Any = None) -> None:
        self.threshold = threshold
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _paths(self, data: gf.Array, training: Training) -> list[list[Setting]]:
        farthest = np.abs(_Centroids(data, training).distances).max()
        thresholds = grid("threshold", self.threshold, farthest * THRESHOLD_FRACTIONS)
        return [[{"threshold": threshold} for threshold in thresholds[::-1]]]

    def _walk(self, data: gf.Array, training: Training, test: gf.Array, path: Sequence[Setting]) -> Walk:
        centroids = _Centroids(data, training)
        held_out = data[test].astype(float)
        for setting in path:
            weights, biases = centroids.discriminants(setting["threshold"])
            yield held_out @ weights + biases, (weights, biases)


class _Centroids:
    """The statistics of one training set, which every threshold shares."""

    def __init__(self, X: gf.Array, training: Training) -> None:
        y, weights = training.y, training.weights
        membership = np.eye(training.n_classes)[y].T * weights
        sizes = membership.sum(axis=1)
        means, squares = np.empty((len(sizes), X.shape[1])), np.empty(X.shape[1])
        for columns in gf.blocks(X.shape[1], len(y)):
            # Measuring from the first sample makes a constant feature exactly 0.
            block = X[training.rows, columns].astype(float) - X[training.rows[0], columns]
            means[:, columns] = membership @ block / sizes[:, None]
            squares[columns] = weights @ (block - means[y, columns]) ** 2
        deviations = np.sqrt(squares / max(1, len(y) - len(sizes)))
        varying = deviations[deviations > 0]
        self.scales = deviations + (np.median(varying) if len(varying) else 1.0)
        self.priors = sizes / sizes.sum()
        self.centre = self.priors @ means + X[training.rows[0]]
        self.errors = np.sqrt(1 / sizes - 1 / sizes.sum())[:, None]
        self.distances = (means - self.priors @ means) / (self.errors * self.scales)

    def discriminants(self, threshold: float) -> tuple[gf.Array, gf.Array]:
        """log prior - |(x - centroid) / s|^2 / 2, less what all classes share, as weights and biases."""
        shifts = self.errors * (self.distances - np.clip(self.distances, -threshold, threshold))
        weights = (shifts / self.scales).T
        biases = np.log(self.priors) - (shifts**2).sum(axis=1) / 2 - self.centre @ weights
        return (np.diff(weights), np.diff(biases)) if len(biases) == 2 else (weights, biases)
