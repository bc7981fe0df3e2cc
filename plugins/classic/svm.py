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
    """Fit each cost of `path` in turn. A solution is the dual coefficients, shape (n_train, n_columns), and biases."""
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
            duals[machine.support_, column] = machine.dual_coef_[0]
            biases[column] = machine.intercept_[0]
            bounded[column] = (np.abs(duals[:, column]) >= 0.999 * cost * training.weights).any()
        yield test_kernel @ duals + biases, (duals, biases)


class LinearSvm(Linear):
    """What the classifier and the regressor share: a fit on inner products, kept as weights on the features."""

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
    """What the classifier and the regressor share: a path of costs for each `gamma`, and the support vectors."""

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
        costs = grid("C", self.C, COSTS, above=True)
        gammas = grid("gamma", self.gamma, GAMMAS, above=True)
        return [[{"gamma": gamma, "C": cost} for cost in costs] for gamma in gammas]

    def _walk(self, data: Gram, training: Training, test: gf.Array, path: Sequence[Setting]) -> Walk:
        gamma = path[0]["gamma"]
        kernel = np.exp(-gamma * data.distances(training.rows, training.rows))
        test_kernel = np.exp(-gamma * data.distances(test, training.rows))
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
    """A linear support vector machine, tuned on inner folds.

    With more than two classes, one machine is fitted for each class against the rest. Probabilities are calibrated on
    the inner folds.

    Parameters
    ----------
    C : float or list of float, optional
        The cost of violating the margin, for centred samples scaled to a mean squared length of 1, or a list to choose
        from. By default, the powers of 4 from 1/4 to 1,024.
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
    >>> classifier = gf.create("linear-svm", random_state=0).fit(data.X[:40], data.samples["label"][:40])
    >>> classifier.predict(data.X[40:44]).tolist()
    ['A', 'B', 'B', 'B']
    """


class LinearSvmRegressor(Regressor, LinearSvm):
    """Linear support vector regression, tuned on inner folds.

    Errors under a tenth of the outcome's standard deviation cost nothing. The outcome is standardised for fitting.

    Parameters
    ----------
    C : float or list of float, optional
        The cost of violating the margin, for centred samples scaled to a mean squared length of 1, or a list to choose
        from. By default, the powers of 4 from 1/4 to 1,024.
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
    coef_ : ndarray of shape (n_features,)
        The coefficients, in the unit of the outcome.
    intercept_ : float
        The prediction for a sample whose features are all 0.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> X, y = data.X, data.samples["value"]
    >>> gf.create("linear-svm-regressor", random_state=0).fit(X[:36], y[:36]).score(X[36:], y[36:]) > 0.5
    True
    """


class RadialSvmClassifier(Classifier, RadialSvm):
    """A support vector machine with a Gaussian kernel, tuned on inner folds.

    With more than two classes, one machine is fitted for each class against the rest. Probabilities are calibrated on
    the inner folds. The kernel is `exp(-gamma * d**2 / s)`, where d is the Euclidean distance and s is the sum of the
    features' variances. A stored model holds the values of the support vectors, which are training samples.

    Parameters
    ----------
    C : float or list of float, optional
        The cost of violating the margin, or a list to choose from. By default, the powers of 4 from 1/4 to 1,024.
    gamma : float or list of float, optional
        How fast the kernel falls with distance, or a list to choose from. By default, 1/8, 1/2 and 2. For centred
        features, 1 is scikit-learn's `"scale"`.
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
    support_vectors_ : ndarray of shape (n_support, n_features)
        The training samples on which predictions depend.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> classifier = gf.create("radial-svm", random_state=0).fit(data.X[:40], data.samples["label"][:40])
    >>> classifier.predict(data.X[40:44]).tolist()
    ['A', 'B', 'B', 'B']
    """


class RadialSvmRegressor(Regressor, RadialSvm):
    """Support vector regression with a Gaussian kernel, tuned on inner folds.

    Errors under a tenth of the outcome's standard deviation cost nothing. The outcome is standardised for fitting. The
    kernel is `exp(-gamma * d**2 / s)`, where d is the Euclidean distance and s is the sum of the features' variances. A
    stored model holds the values of the support vectors, which are training samples.

    Parameters
    ----------
    C : float or list of float, optional
        The cost of violating the margin, or a list to choose from. By default, the powers of 4 from 1/4 to 1,024.
    gamma : float or list of float, optional
        How fast the kernel falls with distance, or a list to choose from. By default, 1/8, 1/2 and 2. For centred
        features, 1 is scikit-learn's `"scale"`.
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
    support_vectors_ : ndarray of shape (n_support, n_features)
        The training samples on which predictions depend.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> X, y = data.X, data.samples["value"]
    >>> gf.create("radial-svm-regressor", random_state=0).fit(X[:36], y[:36]).score(X[36:], y[36:]) > 0.5
    True
    """
