"""What the forests for regression and classification share: fitting, out-of-bag scores, prediction and state."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

import genoframe as gf

from . import parameters
from .encoding import Encoded
from .growing import Bags, Grown, Settings, grow
from .reporting import forest_outputs
from .trees import Trees

# Running along whole samples beats fetching single SNPs once a node tries this share of them.
BY_SAMPLE_SHARE = 1 / 16


class BaseForest(gf.Step):
    """A subclass sets the parameters named below, and its `fit` calls `_fit`."""

    takes_genotypes = True
    takes_gaps = True
    expected_failed_checks: ClassVar[dict[str, str]] = {
        "check_sample_weight_equivalence_on_dense_data": "Weights equal repeated rows only on average over the bags."
    }

    n_estimators: int
    max_features: Any
    min_samples_split: float
    min_samples_leaf: float
    max_depth: int | None
    oob_score: bool
    importance: bool
    n_jobs: int | None
    random_state: Any

    def _fit(
        self,
        X: gf.Array,
        y: gf.Array,
        n_classes: int,
        weights: gf.Array,
        groups: Any,
        covariates: Any,
        progress: gf.Progress | None,
    ) -> gf.Array:
        """Grow the forest and return its out-of-bag values. `y` is float64, also where it holds class codes."""
        n_samples, n_features = X.shape
        choices = parameters.features_per_node(self.max_features, X, is_regression=not n_classes)
        settings = self._settings(n_samples, choices[0])
        groups = None if groups is None else gf.per_sample("groups", groups, n_samples)
        bags = Bags(parameters.relative_weights(weights), groups)
        covariates = gf.covariate_matrix(covariates, n_samples, gaps=True)
        by_sample = choices[-1] >= BY_SAMPLE_SHARE * n_features
        encoded = Encoded(X, covariates, by_sample, self.n_jobs)

        targets = np.eye(n_classes)[y.astype(int)] if n_classes else y[:, None]
        with gf.tally(progress, "Growing trees", settings.n_trees * len(choices)) as count:
            forests = (
                (choice, grow(encoded, y, n_classes, bags, replace(settings, max_features=choice), self.n_jobs, count))
                for choice in choices
            )
            self.max_features_, grown = min(forests, key=lambda pair: _squared_error(pair[1], targets, bags.weights))
        self.max_features_tried_ = choices
        self.trees_ = grown.trees._asdict()
        self.n_groups_ = None if groups is None else bags.n_units
        self.covariate_means_ = gf.column_means(covariates)
        self.tree_errors_ = grown.tree_errors
        if self.importance:
            self.feature_importances_, self.covariate_importances_ = np.split(grown.importances, [n_features])
        if self.oob_score:
            self._score_out_of_bag(grown.oob_values, y, n_classes, bags.weights)
        return grown.oob_values

    def _settings(self, n_samples: int, max_features: int) -> Settings:
        return Settings(
            n_trees=parameters.whole_number("n_estimators", self.n_estimators, 1),
            max_features=max_features,
            min_split=parameters.sample_count("min_samples_split", self.min_samples_split, 2, n_samples),
            min_leaf=parameters.sample_count("min_samples_leaf", self.min_samples_leaf, 1, n_samples),
            max_depth=n_samples if self.max_depth is None else parameters.whole_number("max_depth", self.max_depth, 1),
            importance=bool(self.importance),
            seed=gf.draw_seed(self.random_state),
        )

    def _score_out_of_bag(self, values: gf.Array, y: gf.Array, n_classes: int, weights: gf.Array) -> None:
        """Set `oob_error_` and `oob_score_` from the out-of-bag values. Each is NaN where it is undefined."""
        known = ~np.isnan(values[:, 0])
        self.oob_error_ = self.oob_score_ = float("nan")
        if not known.any():
            return
        values, y, weights = values[known], y[known], weights[known]
        losses = values.argmax(axis=1) != y if n_classes else (values[:, 0] - y) ** 2
        self.oob_error_ = float(np.average(losses, weights=weights))
        if n_classes:
            self.oob_score_ = 1 - self.oob_error_
        elif np.ptp(y) > 0:
            variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
            self.oob_score_ = float(1 - self.oob_error_ / variance)

    def _validate_training(self, X: Any, y: Any) -> tuple[gf.Array, gf.Array]:
        # Which attributes a fit sets depends on the parameters, so none may stay from an earlier one.
        for name in self.get_state():
            delattr(self, name)
        X, y = self.training_input(X, y, dtype="numeric")
        return X, y

    def _average(self, X: Any, covariates: Any) -> gf.Array:
        """The mean of the trees' leaf values for new samples, shape (n_samples, n_values)."""
        X = self.new_input(X, dtype="numeric")
        covariates = gf.covariate_matrix(covariates, len(X), self.covariate_means_, gaps=True)
        return Trees(**self.trees_).average(X, covariates, self.n_jobs)

    def forest(self) -> gf.Forest:
        """The trees, for explaining a prediction. Covariates are numbered after the features."""
        trees = Trees(**self.trees_)

        def turns(sample: gf.Array) -> gf.Array:
            values = sample[trees.features]
            goes_second = np.where(np.isnan(values), trees.missing_second, values > trees.thresholds)
            return np.asarray(trees.children + goes_second)

        leaves = trees.leaf_values[np.where(trees.features < 0, trees.children, 0)] / len(trees.roots)
        return gf.Forest(trees.roots, trees.features, leaves, turns)

    def weigh(self) -> gf.Weights:
        """Permutation importances. A column is used if any tree splits on it."""
        features = self.trees_["features"]
        used = np.zeros(self.n_features_in_, bool)
        used[features[(features >= 0) & (features < len(used))]] = True
        if not hasattr(self, "feature_importances_"):
            return gf.Weights(used[None].astype(float), used, "equal")
        return gf.Weights(self.feature_importances_[None], used, "importance")

    def outputs(self) -> Iterator[gf.Output]:
        return forest_outputs(self)

    def set_state(self, state: Mapping[str, Any]) -> None:
        if not _has_sound_trees(state):
            raise gf.GenoframeError("The stored forest is damaged. Use another copy of the model, or train it again.")
        super().set_state(state)
        self.trees_ = {name: np.ascontiguousarray(array) for name, array in state["trees_"].items()}


def _has_sound_trees(state: Mapping[str, Any]) -> bool:
    """Whether a stored state holds trees that the compiled prediction can safely follow."""
    trees = state.get("trees_")
    if not isinstance(trees, dict) or trees.keys() != set(Trees._fields):
        return False
    n_features = state.get("n_features_in_")
    covariate_means = state.get("covariate_means_", 0)
    if not isinstance(n_features, int) or np.ndim(covariate_means) != 1:
        return False
    n_values = np.size(state.get("classes_", 0))
    return Trees(**trees).is_sound(n_features + len(covariate_means), n_values)


def _squared_error(grown: Grown, targets: gf.Array, weights: gf.Array) -> float:
    """The out-of-bag sum of squares; in classification, the Brier score. All choices share their bags."""
    return float(np.nansum(weights[:, None] * (grown.oob_values - targets) ** 2))
