"""A survival forest and boosted trees, on the engines that serve classes and numbers."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

import genoframe as gf

from ..classic.boosting import Boosting
from ..classic.tuning import Training
from ..forest.estimators import ForestRegressor
from .estimators import RiskModel, likelihood_of
from .likelihood import Likelihood, fit_cox


class SurvivalForest(RiskModel, ForestRegressor):
    """A random forest that splits by log-rank scores (Hothorn and Lausen 2003), which are the martingale residuals.

    A split then maximises a log-rank statistic, and a leaf holds its samples' events less those expected. The
    parameters and the results are those of `forest-regressor`. Cohorts are strata.
    """

    def __init__(
        self,
        n_estimators: int = 500,
        *,
        max_features: Any = "sqrt",
        min_samples_split: float = 10,
        min_samples_leaf: float = 3,
        max_depth: int | None = None,
        oob_score: bool = True,
        importance: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            n_estimators,
            max_features=max_features,
            min_samples_split=min_samples_split,
            min_samples_leaf=min_samples_leaf,
            max_depth=max_depth,
            oob_score=oob_score,
            importance=importance,
            n_jobs=n_jobs,
            random_state=random_state,
        )

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        covariates: Any = None,
        progress: gf.Progress | None = None,
        cohort: Any = None,
    ) -> Self:
        residuals = likelihood_of(y, len(X), sample_weight, cohort).residuals()
        return super().fit(X, residuals, sample_weight, groups, covariates, progress)

    def held_out_scores(self) -> gf.Array | None:
        """Those out of bag."""
        return getattr(self, "oob_prediction_", None)


class SurvivalBoosting(RiskModel, Boosting):
    """`boosting` on Cox's partial likelihood, with cohorts as strata. Inner folds choose by that likelihood."""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        progress: gf.Progress | None = None,
        cohort: Any = None,
    ) -> Self:
        X = self.training_input(X, ensure_min_samples=2)
        likelihood = likelihood_of(y, len(X), sample_weight, cohort)
        likelihood = Likelihood(likelihood.y, likelihood.weights / likelihood.weights.mean(), likelihood.codes)
        data, rows, seed = self._prepare(X), np.arange(len(X)), gf.draw_seed(self.random_state)
        training, folds = (
            Training(rows, np.zeros(len(X)), np.ones(len(X)), 0, seed),
            gf.inner_folds(likelihood.y["event"], groups, self.cv, seed),
        )

        def walk(train: gf.Array, path: Sequence[dict[str, Any]]) -> Iterator[tuple[gf.Array, Any]]:
            own = likelihood.take(train)

            def derivatives(scores: gf.Array, _: object) -> tuple[gf.Array, gf.Array]:
                terms = own.terms(scores.ravel().astype(float))
                return -terms.gradient, np.maximum(terms.expected, 1e-6)

            return self._walk(data, training.take(train), rows, path, derivatives)

        def scores_along(path: Sequence[dict[str, Any]], train: gf.Array) -> list[gf.Array]:
            return [found[:, 0] for found, _ in walk(train, path)]

        trials = []
        for path in self._paths(data, training):
            scores = gf.thread_map(partial(scores_along, path), [train for train, _ in folds], self.n_jobs)
            for step in range(len(path)):
                held_out = np.full(len(X), np.nan)
                for (_, test), own in zip(folds, scores, strict=True):
                    held_out[test] = own[step][test] - own[step].mean()
                # The outcome's rule mends scores that are too bold or too timid, so the choice allows for that.
                known = np.nan_to_num(held_out)
                slope = max(fit_cox(known[:, None], likelihood, 0.25).coefficients[0], 0)
                trials.append((likelihood.terms(slope * known).log_likelihood, path[: step + 1], held_out))
        _, path, self._held_out = max(trials, key=lambda trial: round(trial[0], 6))
        ((scores_of_all, solution),) = walk(rows, path[-1:])
        self._keep(X, data, solution)
        self.best_params_, self.baseline_ = path[-1], -scores_of_all.mean(axis=0)
        return self

    def predict(self, X: Any) -> gf.Array:
        return self._scores(self.new_input(X))[:, 0]

    def outputs(self) -> Iterator[gf.Output]:
        yield gf.Note(
            f"Inner folds chose {gf.listing(f'{name} = {value:g}' for name, value in self.best_params_.items())}."
        )
