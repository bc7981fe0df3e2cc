"""One fit on some samples, and its predictions for others: the unit of work."""

from __future__ import annotations

import time
from dataclasses import dataclass, field

import numpy as np

from ..base.arrays import Array, centred, column_means, varies
from ..base.threads import one_blas_thread
from ..learn.pipeline import Pipeline
from ..study.covariates import Covariates
from ..study.study import Study

RANDOM_SETS = 20
LARGEST_SIGNATURE = 300
"""A model with more features than this is not treated as a list of genes."""


@dataclass(frozen=True)
class Task:
    pipeline: Pipeline
    y: Array
    """Of all the study's samples. A permutation test shuffles it."""
    train: Array
    test: Array
    try_random_sets: bool = False


@dataclass(frozen=True)
class Result:
    """Arrays only, so that it can be stored without pickle."""

    predictions: Array
    probabilities: Array
    """Shape (n_test, n_classes)."""
    used: Array
    """The positions of the features that carry weight."""
    random_predictions: Array
    """One row for each random set of features, if any was tried."""
    seconds: Array
    neutral_predictions: Array = field(default_factory=lambda: np.empty(0))
    """For a number with covariates: the predictions with those at their training averages."""


def run_task(study: Study, task: Task, n_threads: int = 1) -> Result:
    start, n_classes = time.perf_counter(), len(study.outcome.classes)
    probabilities, no_sets = np.zeros((len(task.test), n_classes)), np.empty((0, len(task.test)))
    if len(np.unique(task.y[task.train])) == 1:
        # With one label to learn from, the only answer is that label.
        predictions = np.full(len(task.test), task.y[task.train[0]])
        probabilities[:] = predictions[:, None] == np.arange(n_classes)
        return Result(predictions, probabilities, np.empty(0, np.int32), no_sets, np.array(0.0))
    fitted, coding = study.fit(task.pipeline, task.train, task.y, n_threads)
    with one_blas_thread():
        covariates = coding.transform(study.covariates_of(task.test))
        response = fitted.respond(study.matrix(task.test), features=study.features, covariates=covariates)
        if n_classes:
            probabilities[:, fitted.classes_] = response.probabilities
        used = np.flatnonzero(fitted.weigh().used).astype(np.int32)
        seconds = np.array(time.perf_counter() - start)
        neutral = np.empty(0)
        if covariates is not None and not n_classes:
            neutral = fitted.predict(study.matrix(task.test), features=study.features).ravel()
        is_short = 0 < len(used) <= min(LARGEST_SIGNATURE, len(study.columns) / 2)
        at_random = (
            _random_sets(study, task, fitted, coding, len(used)) if task.try_random_sets and is_short else no_sets
        )
    return Result(response.predictions.astype(task.y.dtype), probabilities, used, at_random, seconds, neutral)


def _random_sets(study: Study, task: Task, fitted: Pipeline, coding: Covariates, size: int) -> Array:
    """Predictions of ridge models on random features, with the signature's size, normalisation and covariates."""
    train, test = (fitted.prepared(study.matrix(rows), features=study.features) for rows in (task.train, task.test))
    varying = np.flatnonzero(varies(train))
    y, classes = task.y[task.train], np.unique(task.y[task.train])
    targets = (y[:, None] == classes).astype(float) if study.outcome.classes else y[:, None]
    # Each class weighs the same, so that a rare one is not ignored.
    weights = targets @ (len(y) / len(classes) / targets.sum(axis=0)) if study.outcome.classes else np.ones(len(y))
    extra = [coding.transform(study.covariates_of(rows)) for rows in (task.train, task.test)]
    rng, predictions = np.random.default_rng((study.seed, len(task.train), task.test[0])), []
    for _ in range(RANDOM_SETS if len(varying) else 0):
        columns = rng.choice(varying, min(size, len(varying)), replace=False)
        centre = column_means(train[:, columns])
        known, new = (centred(X[:, columns], centre) for X in (train, test))
        if extra[0] is not None:
            known, new = np.c_[known, extra[0]], np.c_[new, extra[1]]
        penalties = np.where(np.arange(known.shape[1]) < len(columns), size, 0.01)
        scale, shift = np.maximum(known.std(axis=0), 1e-12), weights @ known / len(y)
        known, new = (known - shift) / scale, (new - shift) / scale
        gram = (known.T * weights) @ known + np.diag(penalties)
        scores = new @ np.linalg.solve(gram, (known.T * weights) @ targets) + weights @ targets / len(y)
        predictions.append(classes[scores.argmax(axis=1)] if study.outcome.classes else scores[:, 0])
    return np.array(predictions).reshape(-1, len(test))
