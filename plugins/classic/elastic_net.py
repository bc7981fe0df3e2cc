"""The elastic net, along a path of falling penalties.

It minimises  mean loss + penalty * (l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2),  where the loss is the log loss
or half the squared error. scikit-learn's only solver for the logistic case is a stochastic one, and slow on wide
data. So we take Newton steps (Friedman, Hastie and Tibshirani 2010), each solved by its coordinate descent on the
few features that can be active.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.linear_model import enet_path

import genoframe as gf

from .grids import grid
from .tuning import Classifier, Linear, Regressor, Setting, Training, Walk

# As fractions of the penalty that leaves no feature in the model.
PENALTY_FRACTIONS = np.geomspace(0.8, 0.01, 16)
NEWTON_STEPS = 50
NEWTON_TOLERANCE = 1e-5


class ElasticNet(Linear):
    """What the classifier and the regressor share: a warm-started path of penalties for each `l1_ratio`."""

    _warm_starts = True

    def __init__(
        self, penalty: Any = None, l1_ratio: Any = 0.5, cv: int = 5, n_jobs: int | None = None, random_state: Any = None
    ) -> None:
        self.penalty = penalty
        self.l1_ratio = l1_ratio
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _paths(self, data: gf.Array, training: Training) -> list[list[Setting]]:
        steepest = np.abs(_Solver(data, training).gradient).max() or 1.0
        paths = []
        for ratio in grid("l1_ratio", self.l1_ratio, (0.1, 0.5, 1.0), 0, 1, above=True)[::-1]:
            penalties = grid("penalty", self.penalty, steepest / ratio * PENALTY_FRACTIONS, above=True)
            paths.append([{"l1_ratio": ratio, "penalty": penalty} for penalty in penalties[::-1]])
        return paths

    def _walk(self, data: gf.Array, training: Training, test: gf.Array, path: Sequence[Setting]) -> Walk:
        solver = _Solver(data, training)
        for setting in path:
            solver.move_to(setting["penalty"], setting["l1_ratio"])
            active = np.flatnonzero(solver.coefficients.any(axis=1))
            scores = data[np.ix_(test, active)] @ solver.coefficients[active] + solver.biases
            yield scores, (solver.coefficients.copy(), solver.biases.copy())


class _Solver:
    """The solution for some rows of X, which it reads in place."""

    def __init__(self, X: gf.Array, training: Training) -> None:
        self.X, self.rows, self.n_classes = X, training.rows, training.n_classes
        self.targets = training.targets
        self.shares = training.weights / training.weights.sum()
        self.biases = training.baseline
        self.coefficients = np.zeros((X.shape[1], len(self.biases)))
        self.scores = np.tile(self.biases, (len(self.rows), 1))
        self.gradient = self._gradient()
        self.threshold = float(np.abs(self.gradient).max())

    def _fitted(self) -> gf.Array:
        """The fitted values: the scores in regression, and otherwise the probabilities of the scored classes."""
        if self.n_classes == 0:
            return self.scores
        return np.asarray(np.exp(gf.log_probabilities(self.scores)))[:, -len(self.biases) :]

    def _gradient(self) -> gf.Array:
        """Minus the gradient of the mean loss in the coefficients, for centred features."""
        residuals = self.shares[:, None] * (self.targets - self._fitted())
        padded = np.zeros((len(self.X), len(self.biases)), self.X.dtype)
        # Centring the residuals stands in for centring X, and zeros in the other rows save a copy of it.
        padded[self.rows] = residuals - self.shares[:, None] * residuals.sum(axis=0)
        return np.asarray(self.X.T @ padded, float)

    def move_to(self, penalty: float, ratio: float) -> None:
        """Solve for a penalty, by way of higher ones if it is far off: Newton steps need a close start."""
        while self.threshold * 0.5 > penalty * ratio:
            self._solve(self.threshold * 0.6 / ratio, ratio)
        self._solve(penalty, ratio)

    def _solve(self, penalty: float, ratio: float) -> None:
        """Solve on a working set, and add the features that break the optimality conditions until none does."""
        self.threshold = penalty * ratio
        working = self.coefficients != 0
        entering = np.abs(self.gradient) > self.threshold
        while True:
            working |= entering
            self._descend([np.flatnonzero(column) for column in working.T], penalty, ratio)
            self.gradient = self._gradient()
            entering = ~working & (np.abs(self.gradient) > self.threshold * 1.001)
            if not entering.any():
                return

    def _descend(self, working: list[gf.Array], penalty: float, ratio: float) -> None:
        """Take Newton steps on the `working` features of each column of scores. Least squares needs only one."""
        blocks = [self.X.T[np.ix_(features, self.rows)].T.astype(float) for features in working]
        for _ in range(NEWTON_STEPS if self.n_classes else 1):
            moves = [self._step(column, working[column], block, penalty, ratio) for column, block in enumerate(blocks)]
            if max(moves) < NEWTON_TOLERANCE:
                return

    def _step(self, column: int, features: gf.Array, block: gf.Array, penalty: float, ratio: float) -> float:
        """Minimise the quadratic approximation in one column of scores, and return how far they moved."""
        fitted = self._fitted()[:, column]
        before = self.scores[:, column].copy()
        curvature = np.maximum(fitted * (1 - fitted), 1e-4) if self.n_classes else np.ones(len(fitted))
        response = before + (self.targets[:, column] - fitted) / curvature
        weights = self.shares * curvature
        means = weights @ block / weights.sum()
        level = weights @ response / weights.sum()
        solution = self.coefficients[features, column]
        if len(features):
            roots = np.sqrt(weights * len(weights))
            solution = enet_path(
                np.asfortranarray((block - means) * roots[:, None]),
                (response - level) * roots,
                l1_ratio=ratio,
                alphas=np.array([penalty]),
                precompute=False,
                coef_init=solution,
                check_input=False,
                random_state=0,
                tol=1e-4,
            )[1][:, 0]
        self.coefficients[features, column] = solution
        self.biases[column] = level - means @ solution
        self.scores[:, column] = block @ solution + self.biases[column]
        return float(weights @ (self.scores[:, column] - before) ** 2)


class ElasticNetClassifier(Classifier, ElasticNet):
    """Logistic regression with the elastic-net penalty, tuned on inner folds.

    With more than two classes, the model is multinomial. Probabilities are calibrated on the inner folds. Features are
    penalised on the scale on which they are given, so put `scale` before it.

    Parameters
    ----------
    penalty : float or list of float, optional
        The strength of the penalty (glmnet's lambda), or a list to choose from. By default, 16 values from 0.8 to 0.01
        of the smallest penalty that drops every feature.
    l1_ratio : float, list of float or None, default 0.5
        The lasso's share of the penalty, above 0 and at most 1, or a list to choose from. None tries 0.1, 0.5 and 1.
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
    >>> classifier = gf.create("elastic-net", random_state=0).fit(data.X[:40], data.samples["label"][:40])
    >>> classifier.predict(data.X[40:44]).tolist()
    ['A', 'B', 'B', 'B']
    """


class ElasticNetRegressor(Regressor, ElasticNet):
    """Least squares with the elastic-net penalty, tuned on inner folds.

    The outcome is standardised for fitting. Features are penalised on the scale on which they are given, so put `scale`
    before it.

    Parameters
    ----------
    penalty : float or list of float, optional
        The strength of the penalty (glmnet's lambda), or a list to choose from. By default, 16 values from 0.8 to 0.01
        of the smallest penalty that drops every feature.
    l1_ratio : float, list of float or None, default 0.5
        The lasso's share of the penalty, above 0 and at most 1, or a list to choose from. None tries 0.1, 0.5 and 1.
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
    >>> gf.create("elastic-net-regressor", random_state=0).fit(X[:36], y[:36]).score(X[36:], y[36:]) > 0.5
    True
    """
