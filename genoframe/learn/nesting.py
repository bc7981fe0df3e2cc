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


class Ledger:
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

        def is_recoded(own: Array) -> bool:
            """Whether `y` is a monotone or a many-to-one function of the outcomes, as one class against the rest is."""
            ordered = y[order := np.argsort(own, kind="stable")]
            if own.dtype.kind == "f":
                return bool((np.diff(ordered.astype(float)) >= 0).all())
            return bool(((ordered[1:] == ordered[:-1]) | (own[order][1:] != own[order][:-1])).all())

        found = self._matching(y) or [rows for rows in self.sets if len(rows) == len(y) and is_recoded(self.y[rows])]
        if not found:
            raise GenoframeError(
                "An estimator runs its own cross-validation inside another that resamples the data, such as bagging, "
                "so groups cannot be kept whole there. Give the inner one fixed parameters, or put the search outside."
            )
        return found[-1]

    def split(self, y: Array, n_splits: int, seed: Any = 0) -> list[Split]:
        rows, splits = self.rows_of(y), []
        for train, test in kfold(self.y[rows], self.groups[rows], n_splits, seed):
            for _ in range(20):
                if all(np.array_equal(other, rows[train]) for other in self._matching(self.y[rows[train]])):
                    break
                train = self._rng.permutation(train)
            self.sets.append(rows[train])
            splits.append((train, test))
        return splits


class GroupFolds:
    """A scikit-learn splitter of whole groups."""

    def __init__(self, ledger: Ledger, n_splits: int) -> None:
        self.ledger, self.n_splits = ledger, n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        is_whole = y is None and len(X) == len(self.ledger.y)
        yield from self.ledger.split(self.ledger.y if is_whole else np.ravel(y), self.n_splits)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        rows = slice(None) if y is None else self.ledger.rows_of(np.ravel(y))
        return min(self.n_splits, len(np.unique(self.ledger.groups[rows])))


def _knows_groups(estimator: Any) -> bool:
    """Ours make their own folds. Others may name `groups` and still ignore them for a number of folds."""
    return Properties(estimator).follows_protocol and any(
        takes(fit, "groups") for fit in methods_of([estimator], ["fit"])
    )


@contextmanager
def whole_groups(step: Any, y: Array, groups: Array | None) -> Iterator[None]:
    """While the step is fitted, it and every estimator inside it get folds of whole groups."""
    if groups is None or _knows_groups(step):
        yield
        return
    ledger, before = Ledger(np.asarray(y), np.asarray(groups)), []
    for estimator in walk(step):
        parameters = estimator.get_params(deep=False)
        if "cv" in parameters and not _knows_groups(estimator) and (cv := parameters["cv"]) not in (0, "prefit"):
            changes: dict[str, Any] = {
                "cv": GroupFolds(ledger, cv if isinstance(cv, int) else getattr(cv, "n_splits", 5))
            }
            # Another process would not see the ledger grow.
            if parameters.get("n_jobs"):
                changes["n_jobs"] = 1
            before.append((estimator, {name: parameters[name] for name in changes}))
            vars(estimator).update(changes)
    token = grouped_splitter.set(ledger.split if any(map(_knows_groups, walk(step))) else None)
    try:
        yield
    finally:
        grouped_splitter.reset(token)
        for estimator, parameters in before:
            vars(estimator).update(parameters)
