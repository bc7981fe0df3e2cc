"""Boosted trees for survival, on the engine that serves classification and regression."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np

import genoframe as gf

from ..shared.survival.likelihood import Likelihood, fit_cox
from ..shared.survival.risk import RiskModel, likelihood_of
from .boosting import Boosting
from .tuning import Training


class SurvivalBoosting(RiskModel, Boosting):
    """Gradient-boosted trees on Cox's partial likelihood. Fitting needs XGBoost; a saved model does not.

    Inner folds choose among the settings that are given as a list or as None, by the partial likelihood of their
    held-out scores. `y` is a structured array of two fields, a boolean event and then a time, as in scikit-survival.
    `fit` also takes `sample_weight`, `groups` (kept whole in the inner folds), `progress` and `cohort` (strata).

    Parameters
    ----------
    n_estimators : int, list or None, default None
        The number of trees. None chooses among 12, 25, 50, 100 and 200.
    learning_rate : float, list or None, default 0.1
        The factor by which each tree is shrunk. None chooses among 0.05, 0.1 and 0.3.
    max_depth : int, list or None, default 4
        The most splits between the root and a leaf. None chooses among 2, 4 and 6.
    subsample : float, default 0.5
        The share of the samples that each tree sees.
    colsample : float, default 0.3
        The share of the features that each tree sees.
    cv : int, default 5
        The number of inner folds.
    n_jobs : int or None, default None
        The number of threads. None is 1, and -1 is all cores. The result does not depend on it.
    random_state : int, RandomState or None, default None
        Seeds the inner folds and the draws of samples and features.

    Attributes
    ----------
    best_params_ : dict
        The `max_depth`, `learning_rate` and `n_estimators` that were used.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 10))
    >>> y = np.rec.fromarrays([rng.random(100) < 0.8, rng.exponential(np.exp(-2 * X[:, 0]))], names=["event", "time"])
    >>> gf.create("survival-boosting", n_estimators=25, random_state=0).fit(X, y).score(X, y) > 0.7
    True
    """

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
        data = self._prepare(X)
        rows = np.arange(len(X))
        seed = gf.draw_seed(self.random_state)
        # The outcome and the weights reach XGBoost through the derivatives, so these are placeholders.
        training = Training(rows, np.zeros(len(X)), np.ones(len(X)), 0, seed)
        folds = gf.inner_folds(likelihood.y["event"], groups, self.cv, seed)

        def walk(train: gf.Array, path: Sequence[dict[str, Any]]) -> Iterator[tuple[gf.Array, Any]]:
            fold_likelihood = likelihood.take(train)

            def derivatives(scores: gf.Array, _: object) -> tuple[gf.Array, gf.Array]:
                terms = fold_likelihood.terms(scores.ravel().astype(float))
                return -terms.gradient, np.maximum(terms.expected, 1e-6)

            return self._walk(data, training.take(train), rows, path, derivatives)

        def scores_along(path: Sequence[dict[str, Any]], train: gf.Array) -> list[gf.Array]:
            return [scores[:, 0] for scores, _ in walk(train, path)]

        trials = []
        for path in self._paths(data, training):
            scores = gf.thread_map(partial(scores_along, path), [train for train, _ in folds], self.n_jobs)
            for step in range(len(path)):
                held_out = np.full(len(X), np.nan)
                for (_, test), fold_scores in zip(folds, scores, strict=True):
                    held_out[test] = fold_scores[step][test] - fold_scores[step].mean()
                # The decision rule refits the scores' slope, so each setting is judged at its own best slope.
                known = np.nan_to_num(held_out)
                slope = max(fit_cox(known[:, None], likelihood, 0.25).coefficients[0], 0)
                trials.append((likelihood.terms(slope * known).log_likelihood, path[: step + 1], held_out))
        _, path, self._held_out = max(trials, key=lambda trial: round(trial[0], 6))
        ((scores_of_all, solution),) = walk(rows, path[-1:])
        self._keep(X, data, solution)
        self.best_params_ = path[-1]
        self.baseline_ = -scores_of_all.mean(axis=0)
        return self

    def predict(self, X: Any) -> gf.Array:
        return self._scores(self.new_input(X))[:, 0]

    def outputs(self) -> Iterator[gf.Output]:
        chosen = gf.listing(f"{name} = {value:g}" for name, value in self.best_params_.items())
        yield gf.Note(f"Inner folds chose {chosen}.")
