"""Gradient-boosted trees. XGBoost grows them; they are kept as plain arrays, so a saved model does not need it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import genoframe as gf

from .grids import grid
from .tuning import Classifier, Learner, Regressor, Setting, Training, Walk

ROUNDS = (12, 25, 50, 100, 200)
BINS = 32


def _xgboost() -> Any:
    return gf.import_extra("xgboost", "xgboost", "Boosting")


class Boosting(Learner):
    """What the boosting estimators share: growing the trees, storing them and predicting from them.

    The nodes of all trees are in one list. Node i sends a sample to `children_[i, 0]` if its value of feature
    `split_features_[i]` is below `values_[i]`, and otherwise to `children_[i, 1]`; a missing value goes left if
    `gaps_go_left_[i]`. A leaf is its own child, and adds `values_[i]` to the score `tree_columns_` of its tree.
    """

    takes_gaps = True

    def __init__(
        self,
        n_estimators: Any = None,
        learning_rate: Any = 0.1,
        max_depth: Any = 4,
        subsample: float = 0.5,
        colsample: float = 0.3,
        cv: int = 5,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_depth = max_depth
        self.subsample = subsample
        self.colsample = colsample
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _prepare(self, X: gf.Array) -> gf.Array:
        _xgboost()
        return X.astype(np.float32, copy=False)

    def _paths(self, data: gf.Array, training: Training) -> list[list[Setting]]:
        rounds = grid("n_estimators", self.n_estimators, ROUNDS, 1, whole=True)
        return [
            [{"max_depth": depth, "learning_rate": rate, "n_estimators": count} for count in rounds]
            for depth in grid("max_depth", self.max_depth, (2, 4, 6), 1, whole=True)
            for rate in grid("learning_rate", self.learning_rate, (0.05, 0.1, 0.3), 0, 1, above=True)
        ]

    def _walk(
        self, data: gf.Array, training: Training, test: gf.Array, path: Sequence[Setting], loss: Any = None
    ) -> Walk:
        """Grow trees along `path`, and score `test` at each setting. `loss` gives another objective's derivatives."""
        xgboost = _xgboost()
        baseline = training.baseline
        parameters = {
            "objective": {0: "reg:squarederror", 2: "binary:logistic"}.get(training.n_classes, "multi:softprob"),
            "num_class": training.n_classes if training.n_classes > 2 else 0,
            "max_depth": path[0]["max_depth"],
            "learning_rate": path[0]["learning_rate"],
            "subsample": gf.check_number("subsample", self.subsample, 0, 1, above=True),
            "colsample_bytree": gf.check_number("colsample", self.colsample, 0, 1, above=True),
            # The largest Hessian of one sample. XGBoost's default of 1 forbids every split among a few samples.
            "min_child_weight": 0.25,
            "max_bin": BINS,
            "nthread": 1,
            "seed": training.seed,
            # The folds take turns on the threads, so each round seeds itself.
            "seed_per_iteration": True,
        }
        matrix = xgboost.QuantileDMatrix(
            data[training.rows],
            training.y,
            weight=training.weights,
            base_margin=np.tile(baseline, (len(training.rows), 1)),
            max_bin=BINS,
            nthread=1,
        )
        booster = xgboost.Booster(parameters, [matrix])
        held_out = data[test]
        margins = np.tile(baseline, (len(test), 1))
        for setting in path:
            for iteration in range(booster.num_boosted_rounds(), setting["n_estimators"]):
                booster.update(matrix, iteration, loss)
            scores = booster.inplace_predict(held_out, predict_type="margin", base_margin=margins)
            yield scores.reshape(margins.shape).astype(float), (booster, baseline)

    def _keep(self, X: gf.Array, data: gf.Array, solution: Any) -> None:
        booster, self.baseline_ = solution
        model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]

        def joined(field: str, dtype: Any) -> gf.Array:
            return np.concatenate([tree[field] for tree in model["trees"]]).astype(dtype)

        sizes = np.array([len(tree["left_children"]) for tree in model["trees"]])
        self.roots_ = (np.cumsum(sizes) - sizes).astype(np.int32)
        self.tree_columns_ = np.array(model["tree_info"], np.int32)
        children = np.c_[joined("left_children", np.int32), joined("right_children", np.int32)]
        splits = children[:, 0] >= 0
        nodes = np.arange(len(children), dtype=np.int32)
        # XGBoost numbers each tree's nodes from 0.
        children += np.repeat(self.roots_, sizes)[:, None]
        self.children_ = np.where(splits[:, None], children, nodes[:, None])
        self.split_features_ = np.where(splits, joined("split_indices", np.int32), 0)
        self.values_ = joined("split_conditions", np.float32)
        self.gaps_go_left_ = joined("default_left", bool)
        self.gains_ = np.where(splits, joined("loss_changes", np.float32), 0)

    def _scores(self, X: gf.Array) -> gf.Array:
        scores = np.tile(self.baseline_, (len(X), 1))
        columns = np.eye(len(self.baseline_))[self.tree_columns_]
        for rows in gf.blocks(len(X), len(self.roots_), 1 << 18):
            nodes = np.tile(self.roots_, (rows.stop - rows.start, 1))
            while (self.children_[nodes, 0] != nodes).any():
                values = np.take_along_axis(X[rows], self.split_features_[nodes], axis=1).astype(np.float32)
                nodes = self._next_nodes(nodes, values)
            scores[rows] += self.values_[nodes] @ columns
        return scores

    def _next_nodes(self, nodes: gf.Array, values: gf.Array) -> gf.Array:
        """The child to which each node sends a sample, given the sample's value of the node's feature."""
        goes_left = np.where(np.isnan(values), self.gaps_go_left_[nodes], values < self.values_[nodes])
        return np.asarray(self.children_[nodes, 1 - goes_left])

    def forest(self) -> gf.Forest:
        """The trees, for explaining a prediction."""
        nodes = np.arange(len(self.children_))

        def turns(sample: gf.Array) -> gf.Array:
            return self._next_nodes(nodes, sample[self.split_features_].astype(np.float32))

        columns = np.repeat(self.tree_columns_, np.diff(self.roots_, append=len(nodes)))
        features = np.where(self.children_[:, 0] == nodes, -1, self.split_features_)
        leaf_scores = self.values_[:, None] * np.eye(len(self.baseline_))[columns]
        return gf.Forest(self.roots_, features, leaf_scores, turns)

    @property
    def feature_importances_(self) -> gf.Array:
        """Each feature's share of the total gain of all splits."""
        gains: gf.Array = np.bincount(self.split_features_, self.gains_, self.n_features_in_)
        return gains / (gains.sum() or 1.0)

    def weigh(self) -> gf.Weights:
        importances = self.feature_importances_
        return gf.Weights(importances[None], importances > 0, "importance")

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        nodes = np.arange(len(self.children_))[:, None]
        # Children must follow their parents, or a prediction could loop for ever.
        leads_forward = ((self.children_ > nodes) & (self.children_ < len(nodes))).all(axis=1)
        is_leaf = (self.children_ == nodes).all(axis=1)
        known = (self.split_features_ >= 0) & (self.split_features_ < self.n_features_in_)
        if not ((leads_forward | is_leaf).all() and known.all()):
            raise gf.GenoframeError("The model's boosted trees are damaged. Train the model again.")


class BoostingClassifier(Classifier, Boosting):
    """Gradient-boosted trees for classification, tuned on inner folds.

    Probabilities are calibrated on the inner folds. Missing values are allowed. Fitting needs XGBoost, from the extra
    `genoframe[xgboost]`; a stored model predicts without it.

    Parameters
    ----------
    n_estimators : int or list of int, optional
        The number of boosting rounds, or a list to choose from. By default, 12, 25, 50, 100 and 200.
    learning_rate : float, list of float or None, default 0.1
        The factor that shrinks each tree, above 0 and at most 1, or a list to choose from. None tries 0.05, 0.1 and
        0.3.
    max_depth : int, list of int or None, default 4
        The greatest depth of a tree, or a list to choose from. None tries 2, 4 and 6.
    subsample : float, default 0.5
        The fraction of the samples that each tree is grown on.
    colsample : float, default 0.3
        The fraction of the features that each tree may split on.
    cv : int, default 5
        The number of inner folds. With 0, the middle of each grid is used, and probabilities are not calibrated.
    n_jobs : int, optional
        The number of threads: None is one, and -1 is all cores. Results do not depend on it.
    random_state : int, optional
        Seeds the inner folds and the trees' samples and features.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels, in the order of the columns of `predict_proba`.
    best_params_ : dict
        The chosen value of each tuned parameter.
    tuning_ : dict of list
        The settings that were tried, with their `inner_loss`. It is empty if nothing was tuned.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the total gain of all splits.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> classifier = gf.create("boosting", n_estimators=[12, 25], random_state=0)
    >>> classifier = classifier.fit(data.X[:40], data.samples["label"][:40])
    >>> classifier.predict(data.X[40:44]).tolist()
    ['A', 'B', 'B', 'B']
    """


class BoostingRegressor(Regressor, Boosting):
    """Gradient-boosted trees for regression, on the squared error, tuned on inner folds.

    The outcome is standardised for fitting. Missing values are allowed. Fitting needs XGBoost, from the extra
    `genoframe[xgboost]`; a stored model predicts without it.

    Parameters
    ----------
    n_estimators : int or list of int, optional
        The number of boosting rounds, or a list to choose from. By default, 12, 25, 50, 100 and 200.
    learning_rate : float, list of float or None, default 0.1
        The factor that shrinks each tree, above 0 and at most 1, or a list to choose from. None tries 0.05, 0.1 and
        0.3.
    max_depth : int, list of int or None, default 4
        The greatest depth of a tree, or a list to choose from. None tries 2, 4 and 6.
    subsample : float, default 0.5
        The fraction of the samples that each tree is grown on.
    colsample : float, default 0.3
        The fraction of the features that each tree may split on.
    cv : int, default 5
        The number of inner folds. With 0, the middle of each grid is used.
    n_jobs : int, optional
        The number of threads: None is one, and -1 is all cores. Results do not depend on it.
    random_state : int, optional
        Seeds the inner folds and the trees' samples and features.

    Attributes
    ----------
    best_params_ : dict
        The chosen value of each tuned parameter.
    tuning_ : dict of list
        The settings that were tried, with their `inner_loss`. It is empty if nothing was tuned.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the total gain of all splits.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> X, y = data.X, data.samples["value"]
    >>> regressor = gf.create("boosting-regressor", n_estimators=[12, 25], random_state=0)
    >>> regressor.fit(X[:36], y[:36]).score(X[36:], y[36:]) > 0.5
    True
    """
