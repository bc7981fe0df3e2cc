"""Support vector machines: libsvm, through scikit-learn, on a kernel that is computed once for all folds.

Several classes get one machine each, against the rest.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.svm import SVC, SVR

import genoframe as gf

from .geometry import Gram, distances_to
from .grids import grid
from .tuning import Classifier, Learner, Linear, Regressor, Setting, Training, Walk

COSTS = tuple(4.0**power for power in range(-1, 6))
GAMMAS = (0.125, 0.5, 2.0)
EPSILON = 0.1
ITERATIONS_PER_SAMPLE = 1000


def _walk_costs(kernel: gf.Array, test_kernel: gf.Array, training: Training, path: Sequence[Setting]) -> Walk:
    """The solutions are dual coefficients, shape (n_train, n_columns), and biases."""
    targets = training.targets
    limit = ITERATIONS_PER_SAMPLE * len(kernel)
    duals, biases = np.zeros(targets.shape), np.zeros(targets.shape[1])
    bounded = np.ones(targets.shape[1], bool)
    for setting in path:
        cost = setting["C"]
        duals, biases = duals.copy(), biases.copy()
        # Once no coefficient is held at its bound, a higher cost changes nothing.
        for column in np.flatnonzero(bounded):
            options = {"kernel": "precomputed", "C": cost, "max_iter": limit}
            machine = SVC(**options, random_state=0) if training.n_classes else SVR(**options, epsilon=EPSILON)
            machine.fit(kernel, targets[:, column], sample_weight=training.weights)
            duals[:, column] = 0
            duals[machine.support_, column], biases[column] = machine.dual_coef_[0], machine.intercept_[0]
            bounded[column] = (np.abs(duals[:, column]) >= 0.999 * cost * training.weights).any()
        yield test_kernel @ duals + biases, (duals, biases)


class LinearSvm(Linear):
    """`C` is the cost of a violated margin, for samples scaled to a mean squared length of 1."""

    def __init__(self, C: Any = None, cv: int = 5, n_jobs: int | None = None, random_state: Any = None) -> None:
        self.C = C
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _prepare(self, X: gf.Array) -> Gram:
        return Gram.of(X)

    def _paths(self, data: Gram, training: Training) -> list[list[Setting]]:
        return [[{"C": cost} for cost in grid("C", self.C, COSTS, above=True)]]

    def _walk(self, data: Gram, training: Training, test: gf.Array, path: Sequence[Setting]) -> Walk:
        rows = training.rows
        return _walk_costs(data.products[np.ix_(rows, rows)], data.products[np.ix_(test, rows)], training, path)

    def _keep(self, X: gf.Array, data: Gram, solution: Any) -> None:
        duals, biases = solution
        self.weights_ = data.feature_weights(X, duals)
        self.biases_ = biases - data.centre @ self.weights_


class RadialSvm(Learner):
    """The kernel is exp(-gamma d^2 / s), where s is the sum of the features' variances.

    `gamma=1` is therefore the width that scikit-learn calls "scale", for centred features.
    """

    keeps_samples = True

    def __init__(
        self, C: Any = None, gamma: Any = None, cv: int = 5, n_jobs: int | None = None, random_state: Any = None
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _prepare(self, X: gf.Array) -> Gram:
        return Gram.of(X)

    def _paths(self, data: Gram, training: Training) -> list[list[Setting]]:
        costs, gammas = grid("C", self.C, COSTS, above=True), grid("gamma", self.gamma, GAMMAS, above=True)
        return [[{"gamma": gamma, "C": cost} for cost in costs] for gamma in gammas]

    def _walk(self, data: Gram, training: Training, test: gf.Array, path: Sequence[Setting]) -> Walk:
        gamma = path[0]["gamma"]
        kernel, test_kernel = (np.exp(-gamma * data.distances(rows, training.rows)) for rows in (training.rows, test))
        return _walk_costs(kernel, test_kernel, training, path)

    def _keep(self, X: gf.Array, data: Gram, solution: Any) -> None:
        duals, self.biases_ = solution
        support = duals.any(axis=1)
        self.support_vectors_, self.duals_ = X[support], duals[support]
        self.centre_, self.spread_ = data.centre, data.spread

    def _scores(self, X: gf.Array) -> gf.Array:
        by_block = distances_to(X, self.support_vectors_, self.centre_, self.spread_)
        gamma = self.best_params_["gamma"]
        return np.vstack([np.exp(-gamma * block) @ self.duals_ + self.biases_ for block in by_block])


class LinearSvmClassifier(Classifier, LinearSvm):
    """A linear support vector machine, with calibrated probabilities."""


class LinearSvmRegressor(Regressor, LinearSvm):
    """Linear support vector regression. Errors under a tenth of the outcome's standard deviation are free."""


class RadialSvmClassifier(Classifier, RadialSvm):
    """A support vector machine with a Gaussian kernel, with calibrated probabilities."""


class RadialSvmRegressor(Regressor, RadialSvm):
    """Support vector regression with a Gaussian kernel."""
