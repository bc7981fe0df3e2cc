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
    """Averages over the `n_neighbors` closest training samples, and any that tie with the last of them."""

    keeps_samples = True
    # The loss is ragged in k, and each step is cheap.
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
    """The neighbours' mean, or the logs of their votes, with half a vote added to every class."""
    last = min(k, distances.shape[1]) - 1
    near = (distances <= np.partition(distances, last, axis=1)[:, last, None] + TIE) * weights
    if n_classes == 0:
        return np.asarray(near @ y / near.sum(axis=1))[:, None]
    logs: gf.Array = np.log(near @ np.eye(n_classes)[y] + 0.5)
    return np.diff(logs) if n_classes == 2 else logs


class KnnClassifier(Classifier, Knn):
    """The calibrated vote of the nearest training samples."""


class KnnRegressor(Regressor, Knn):
    """The mean outcome of the nearest training samples."""
