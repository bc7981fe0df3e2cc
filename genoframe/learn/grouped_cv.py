"""Keeps groups whole in the cross-validation of estimators that cannot be told of groups, at any depth.

An estimator inside another is fitted to some of the samples, and is not told which. So every training set that we hand
out is recorded, and shuffled until its sequence of outcomes differs from that of every other. An inner splitter can
then recognise the samples, and so their groups, from `y` alone.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from ..base.arrays import Array
from ..base.errors import GenoframeError
from ..base.protocols import takes, walk
from ..stats.splits import Split, grouped_splitter, kfold
from .protocol import Properties, methods_of

MOST_SHUFFLES = 20


def _is_recoding(y: Array, outcomes: Array) -> bool:
    """Whether `y` is a monotone or a many-to-one function of the outcomes, as one class against the rest is."""
    order = np.argsort(outcomes, kind="stable")
    y, outcomes = y[order], outcomes[order]
    if outcomes.dtype.kind == "f":
        return bool((np.diff(y.astype(float)) >= 0).all())
    is_same_class = outcomes[1:] == outcomes[:-1]
    return bool((y[1:] == y[:-1])[is_same_class].all())


class TrainingSets:
    """The groups of a step's samples, and the training sets that have been made of them."""

    def __init__(self, y: Array, groups: Array) -> None:
        self.y, self.groups, self.sets = y, groups, [np.arange(len(y))]
        self._rng = np.random.default_rng(0)

    def __deepcopy__(self, memo: object) -> Self:
        # Cloning an estimator copies its splitter.
        return self

    def _matching(self, y: Array) -> list[Array]:
        return [rows for rows in self.sets if len(rows) == len(y) and np.array_equal(self.y[rows], y)]

    def rows_of(self, y: Array) -> Array:
        """The latest training set whose outcomes are `y`, or a recoding of it."""
        found = self._matching(y)
        if not found:
            found = [rows for rows in self.sets if len(rows) == len(y) and _is_recoding(y, self.y[rows])]
        if not found:
            raise GenoframeError(
                "An estimator runs its own cross-validation inside another that resamples the data, such as bagging, "
                "so groups cannot be kept whole there. Give the inner one fixed parameters, or put the search outside."
            )
        return found[-1]

    def split(self, y: Array, n_splits: int, seed: Any = 0) -> list[Split]:
        """Folds of whole groups within the training set that has these outcomes. Each new one is recorded."""
        rows, splits = self.rows_of(y), []
        for train, test in kfold(self.y[rows], self.groups[rows], n_splits, seed):
            for _ in range(MOST_SHUFFLES):
                if all(np.array_equal(other, rows[train]) for other in self._matching(self.y[rows[train]])):
                    break
                train = self._rng.permutation(train)
            self.sets.append(rows[train])
            splits.append((train, test))
        return splits


class GroupFolds:
    """A scikit-learn splitter of whole groups."""

    def __init__(self, training_sets: TrainingSets, n_splits: int) -> None:
        self.training_sets, self.n_splits = training_sets, n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        is_whole = y is None and len(X) == len(self.training_sets.y)
        yield from self.training_sets.split(self.training_sets.y if is_whole else np.ravel(y), self.n_splits)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        rows = slice(None) if y is None else self.training_sets.rows_of(np.ravel(y))
        return min(self.n_splits, len(np.unique(self.training_sets.groups[rows])))


def _knows_groups(estimator: Any) -> bool:
    """Whether an estimator keeps groups whole by itself. Another library's may name `groups` and still ignore them."""
    return Properties(estimator).follows_protocol and any(
        takes(fit, "groups") for fit in methods_of([estimator], ["fit"])
    )


@contextmanager
def whole_groups(step: Any, y: Array, groups: Array | None) -> Iterator[None]:
    """While the step is fitted, it and every estimator inside it get folds of whole groups."""
    if groups is None or _knows_groups(step):
        yield
        return
    training_sets, before = TrainingSets(np.asarray(y), np.asarray(groups)), []
    for estimator in walk(step):
        parameters = estimator.get_params(deep=False)
        cv = parameters.get("cv", 0)
        if cv not in (0, "prefit") and not _knows_groups(estimator):
            n_splits = cv if isinstance(cv, int) else getattr(cv, "n_splits", 5)
            changes: dict[str, Any] = {"cv": GroupFolds(training_sets, n_splits)}
            # Another process would not see the training sets that are added.
            if parameters.get("n_jobs"):
                changes["n_jobs"] = 1
            before.append((estimator, {name: parameters[name] for name in changes}))
            vars(estimator).update(changes)
    token = grouped_splitter.set(training_sets.split if any(map(_knows_groups, walk(step))) else None)
    try:
        yield
    finally:
        grouped_splitter.reset(token)
        for estimator, parameters in before:
            vars(estimator).update(parameters)
