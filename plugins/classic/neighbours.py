"""k nearest neighbours."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import genoframe as gf

from .geometry import Gram, distances_to
from .grids import grid
from .tuning import Classifier, Learner, Regressor, Setting, Training, Walk

NEIGHBOURS = (*range(1, 13), 15, 20, 30, 50)
# Distances closer than this are tied. Rounding must not choose among neighbours, and genotypes tie often.
TIE = 1e-9


class Knn(Learner):
    """What the classifier and the regressor share: the stored training samples, and the average over the nearest."""

    keeps_samples = True
    # The loss is not smooth in k, and each step is cheap, so every k is tried.
    _rises_to_stop = None

    def __init__(
        self, n_neighbors: Any = None, cv: int = 5, n_jobs: int | None = None, random_state: Any = None
    ) -> None:
        self.n_neighbors = n_neighbors
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _prepare(self, X: gf.Array) -> Gram:
        return Gram.of(X)

    def _paths(self, data: Gram, training: Training) -> list[list[Setting]]:
        default = [k for k in NEIGHBOURS if k <= max(1, len(training.y) // 2)]
        return [[{"n_neighbors": k} for k in grid("n_neighbors", self.n_neighbors, default, 1, whole=True)[::-1]]]

    def _walk(self, data: Gram, training: Training, test: gf.Array, path: Sequence[Setting]) -> Walk:
        distances = data.distances(test, training.rows)
        for setting in path:
            k = setting["n_neighbors"]
            yield _average(distances, k, training.y, training.weights, training.n_classes), training

    def _keep(self, X: gf.Array, data: Gram, solution: Training) -> None:
        self.samples_, self.centre_, self.spread_ = X.copy(), data.centre, data.spread
        self.outcomes_, self.sample_weights_ = solution.y, solution.weights

    def _scores(self, X: gf.Array) -> gf.Array:
        k, n_classes = self.best_params_["n_neighbors"], len(getattr(self, "classes_", ()))
        by_block = distances_to(X, self.samples_, self.centre_, self.spread_)
        return np.vstack([_average(block, k, self.outcomes_, self.sample_weights_, n_classes) for block in by_block])


def _average(distances: gf.Array, k: int, y: gf.Array, weights: gf.Array, n_classes: int) -> gf.Array:
    """The neighbours' mean, or the logs of their votes, with a pseudo-count of one half for every class."""
    last = min(k, distances.shape[1]) - 1
    kth_distances = np.partition(distances, last, axis=1)[:, last, None]
    near = (distances <= kth_distances + TIE) * weights
    if n_classes == 0:
        return np.asarray(near @ y / near.sum(axis=1))[:, None]
    logs: gf.Array = np.log(near @ np.eye(n_classes)[y] + 0.5)
    return np.diff(logs) if n_classes == 2 else logs


class KnnClassifier(Classifier, Knn):
    """k-nearest-neighbour classification, with k chosen on inner folds.

    The neighbours vote, with a pseudo-count of one half for every class. Probabilities are calibrated on the inner
    folds. Distance is Euclidean, and every training sample that ties with the last neighbour counts too. A stored model
    holds the training samples' values.

    Parameters
    ----------
    n_neighbors : int or list of int, optional
        The number of neighbours, or a list to choose from. By default, 1 to 12, 15, 20, 30 and 50, up to half the
        samples.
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
    samples_ : ndarray of shape (n_samples, n_features)
        The training samples.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> classifier = gf.create("knn", random_state=0).fit(data.X[:40], data.samples["label"][:40])
    >>> classifier.predict(data.X[40:44]).tolist()
    ['A', 'B', 'B', 'B']
    """


class KnnRegressor(Regressor, Knn):
    """k-nearest-neighbour regression, with k chosen on inner folds.

    The prediction is the neighbours' mean outcome. The outcome is standardised for fitting. Distance is Euclidean, and
    every training sample that ties with the last neighbour counts too. A stored model holds the training samples'
    values.

    Parameters
    ----------
    n_neighbors : int or list of int, optional
        The number of neighbours, or a list to choose from. By default, 1 to 12, 15, 20, 30 and 50, up to half the
        samples.
    cv : int, default 5
        The number of inner folds. With 0, the middle of each grid is used.
    n_jobs : int, optional
        The number of threads: None is one, and -1 is all cores. Results do not depend on it.
    random_state : int, optional
        Seeds the inner folds.

    Attributes
    ----------
    best_params_ : dict
        The chosen value of each tuned parameter.
    tuning_ : dict of list
        The settings that were tried, with their `inner_loss`. It is empty if nothing was tuned.
    samples_ : ndarray of shape (n_samples, n_features)
        The training samples.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> X, y = data.X, data.samples["value"]
    >>> gf.create("knn-regressor", random_state=0).fit(X[:36], y[:36]).score(X[36:], y[36:]) > 0.5
    True
    """
