"""A neural network of tanh layers, fitted by scikit-learn's L-BFGS.

Under weight decay, the first layer's weights lie in the span of the training samples. With more features than
samples the network is therefore fitted to the samples' coordinates in that span, and rotated back.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier, MLPRegressor

import genoframe as gf

from .geometry import Gram
from .grids import grid
from .tuning import Classifier, Learner, Regressor, Setting, Training, Walk

DECAYS = (0.003, 0.03, 0.3, 3.0)


@dataclass(frozen=True)
class _Inputs:
    """The samples, centred and of mean squared length 1: gram.products @ rotation, or (X - centre) * rotation."""

    coordinates: gf.Array
    centre: gf.Array
    gram: Gram | None
    rotation: Any


class NeuralNet(Learner):
    """What the classifier and the regressor share: the fit, and the layers kept as plain arrays."""

    def __init__(
        self,
        hidden_layers: int | Sequence[int] = (8,),
        decay: Any = None,
        max_iter: int = 100,
        cv: int = 5,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.hidden_layers = hidden_layers
        self.decay = decay
        self.max_iter = max_iter
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _prepare(self, X: gf.Array) -> _Inputs:
        if X.shape[1] <= len(X):
            centre = X.mean(axis=0, dtype=np.float64)
            factor = 1 / (np.sqrt(X.var(axis=0, dtype=np.float64).sum()) or 1.0)
            return _Inputs((X - centre) * factor, centre, None, factor)
        gram = Gram.of(X)
        variances, axes = np.linalg.eigh(gram.products)
        rank = max(1, int((variances > 1e-9).sum()))
        duals = axes[:, -rank:] / np.sqrt(np.maximum(variances[-rank:], 1e-9))
        return _Inputs(gram.products @ duals, gram.centre, gram, duals)

    def _paths(self, data: _Inputs, training: Training) -> list[list[Setting]]:
        return [[{"decay": decay} for decay in grid("decay", self.decay, DECAYS, above=True)[::-1]]]

    def _walk(self, data: _Inputs, training: Training, test: gf.Array, path: Sequence[Setting]) -> Walk:
        sizes = [
            gf.check_number("hidden_layers", size, 1, whole=True) for size in np.ravel(self.hidden_layers).tolist()
        ]
        weighting = {"sample_weight": training.weights} if np.ptp(training.weights) else {}
        # Each fit starts afresh: strong decay leaves the weights at 0, where the gradient vanishes.
        for setting in path:
            network_class = MLPClassifier if training.n_classes else MLPRegressor
            network = network_class(
                hidden_layer_sizes=sizes,
                activation="tanh",
                solver="lbfgs",
                alpha=setting["decay"],
                max_iter=gf.check_number("max_iter", self.max_iter, 1, whole=True),
                random_state=training.seed,
            ).fit(data.coordinates[training.rows], training.y, **weighting)
            yield _forward(data.coordinates[test], network.coefs_, network.intercepts_), network

    def _keep(self, X: gf.Array, data: _Inputs, solution: Any) -> None:
        first, *layers = solution.coefs_
        bias, *biases = solution.intercepts_
        self.n_iter_ = int(solution.n_iter_)
        # Bring the first layer back from the samples' coordinates to the features.
        first = data.gram.feature_weights(X, data.rotation @ first) if data.gram else first * data.rotation
        self.layers_ = [first, *layers]
        self.biases_ = [bias - data.centre @ first, *biases]

    def _scores(self, X: gf.Array) -> gf.Array:
        return np.vstack([_forward(X[rows], self.layers_, self.biases_) for rows in gf.blocks(*X.shape)])

    @property
    def feature_importances_(self) -> gf.Array:
        """The product of the absolute weights along a route from a feature to an output, summed over routes."""
        routes: gf.Array = reduce(np.matmul, map(np.abs, self.layers_)).sum(axis=1)
        return routes / (routes.sum() or 1.0)


def _forward(X: gf.Array, layers: Sequence[gf.Array], biases: Sequence[gf.Array]) -> gf.Array:
    """The network's scores: a forward pass through tanh layers and a linear last one."""
    for layer, bias in zip(layers[:-1], biases[:-1], strict=True):
        X = np.tanh(X @ layer + bias)
    return np.asarray(X @ layers[-1] + biases[-1])


class NeuralNetClassifier(Classifier, NeuralNet):
    """A feed-forward neural network for classification, with weight decay tuned on inner folds.

    Probabilities are calibrated on the inner folds. Hidden units use tanh. L-BFGS minimises the summed loss plus `decay
    / 2` times the sum of the squared weights, for centred samples scaled to a mean squared length of 1.

    Parameters
    ----------
    hidden_layers : int or sequence of int, default (8,)
        The number of units in each hidden layer.
    decay : float or list of float, optional
        The weight decay, or a list to choose from. By default, 0.003, 0.03, 0.3 and 3.
    max_iter : int, default 100
        The most iterations of L-BFGS in one fit.
    cv : int, default 5
        The number of inner folds. With 0, the middle of each grid is used, and probabilities are not calibrated.
    n_jobs : int, optional
        The number of threads: None is one, and -1 is all cores. Results do not depend on it.
    random_state : int, optional
        Seeds the inner folds and the initial weights.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    best_params_ : dict
        The chosen value of each tuned parameter.
    tuning_ : dict of list
        The settings that were tried, with their `inner_loss`. It is empty if nothing was tuned.
    feature_importances_ : ndarray of shape (n_features,)
        The product of the absolute weights along each route from a feature to an output, summed over the routes and
        scaled to sum to 1.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> classifier = gf.create("neural-net", decay=[0.3, 3], random_state=0)
    >>> classifier = classifier.fit(data.X[:40], data.samples["label"][:40])
    >>> classifier.predict(data.X[40:44]).tolist()
    ['A', 'B', 'B', 'B']
    """


class NeuralNetRegressor(Regressor, NeuralNet):
    """A feed-forward neural network for regression, with weight decay tuned on inner folds.

    The outcome is standardised for fitting. Hidden units use tanh. L-BFGS minimises the summed loss plus `decay / 2`
    times the sum of the squared weights, for centred samples scaled to a mean squared length of 1.

    Parameters
    ----------
    hidden_layers : int or sequence of int, default (8,)
        The number of units in each hidden layer.
    decay : float or list of float, optional
        The weight decay, or a list to choose from. By default, 0.003, 0.03, 0.3 and 3.
    max_iter : int, default 100
        The most iterations of L-BFGS in one fit.
    cv : int, default 5
        The number of inner folds. With 0, the middle of each grid is used.
    n_jobs : int, optional
        The number of threads: None is one, and -1 is all cores. Results do not depend on it.
    random_state : int, optional
        Seeds the inner folds and the initial weights.

    Attributes
    ----------
    best_params_ : dict
        The chosen value of each tuned parameter.
    tuning_ : dict of list
        The settings that were tried, with their `inner_loss`. It is empty if nothing was tuned.
    feature_importances_ : ndarray of shape (n_features,)
        The product of the absolute weights along each route from a feature to an output, summed over the routes and
        scaled to sum to 1.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> X, y = data.X, data.samples["value"]
    >>> regressor = gf.create("neural-net-regressor", decay=[0.3, 3], random_state=0)
    >>> regressor.fit(X[:36], y[:36]).score(X[36:], y[36:]) > 0.5
    True
    """
