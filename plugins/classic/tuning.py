"""Tuning and calibration on inner folds, which all the textbook learners share.

A learner offers paths of parameter settings, each ordered from the simplest model to the most flexible. To walk a
path is to fit its settings in that order. All inner folds walk together, so that a learner can warm-start each fit
from the one before, and so that the walk can stop once the loss keeps rising.

The setting with the lowest held-out log loss, or squared error, is refitted. Probabilities are fitted to smoothed
labels, (m + 0.2) / (m + 0.4) for a class of m samples, so that a few samples cannot give a probability of 1. With too
few samples for a fold, the middle of the grid is used.
"""

import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
import pyarrow as pa
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.exceptions import ConvergenceWarning

import genoframe as gf

Setting: TypeAlias = dict[str, Any]
"""A value for each tuned parameter."""
Walk: TypeAlias = Iterator[tuple[gf.Array, Any]]
"""For each setting of a path: the scores of the test rows, shape (n_test, n_columns), and the fitted solution."""


@dataclass(frozen=True)
class Training:
    """Some rows of the data. `y` holds class codes or, when `n_classes` is 0, the standardised outcome."""

    rows: gf.Array
    y: gf.Array
    weights: gf.Array
    n_classes: int
    seed: int

    def take(self, positions: gf.Array) -> "Training":
        return Training(self.rows[positions], self.y[positions], self.weights[positions], self.n_classes, self.seed)

    @property
    def targets(self) -> gf.Array:
        """What the scores should match: the numeric outcome, or indicators of the second of two classes or of each."""
        return np.eye(self.n_classes)[self.y] if self.n_classes > 2 else self.y[:, None].astype(float)

    @property
    def baseline(self) -> gf.Array:
        """The best constant scores: the mean, the log odds or the log frequencies."""
        means: gf.Array = np.average(self.targets, axis=0, weights=self.weights)
        if self.n_classes == 0:
            return means
        if self.n_classes == 2:
            return np.asarray(np.log(means / (1 - means)))
        return np.asarray(np.log(means))


@dataclass(frozen=True)
class Candidate:
    """A setting (the last of `path`), with its loss and its calibration on the inner folds.

    `probabilities` are the held-out ones, with NaN for a sample that no fold could hold out.
    """

    path: Sequence[Setting]
    loss: float
    slope: float
    offsets: gf.Array | float
    probabilities: gf.Array | None = None


class Learner(gf.Step):
    """A self-tuning predictor. `slope_ * scores + offsets_` is the predicted value, or the logits of the classes.

    `best_params_` is the chosen setting. `tuning_` has a list for each tuned parameter, and `inner_loss`.
    With `cv=0`, or with too few samples for a fold, the middle setting is used and scores are not calibrated.
    """

    cv: int
    n_jobs: int | None
    random_state: Any
    _warm_starts = False
    _rises_to_stop: int | None = 3
    expected_failed_checks: ClassVar[dict[str, str]] = {
        "check_sample_weight_equivalence_on_dense_data": "Copies of a sample fall into different inner folds."
    }

    def _prepare(self, X: gf.Array) -> Any:
        """Whatever all folds and settings can share. It never sees the outcome."""
        return X

    def _paths(self, data: Any, training: Training) -> list[list[Setting]]:
        """The settings to try, as lists that each run from the simplest model to the most flexible."""
        raise NotImplementedError

    def _walk(self, data: Any, training: Training, test: gf.Array, path: Sequence[Setting]) -> Walk:
        """Fit each setting of `path` to the training rows in turn, and score the rows `test`."""
        raise NotImplementedError

    def _keep(self, X: gf.Array, data: Any, solution: Any) -> None:
        """Store, as plain arrays, what `_scores` needs."""
        raise NotImplementedError

    def _scores(self, X: gf.Array) -> gf.Array:
        """The uncalibrated scores of new samples, shape (n_samples, n_columns)."""
        raise NotImplementedError

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, progress: gf.Progress | None = None
    ) -> Self:
        X, y = self.training_input(X, y, ensure_min_samples=2)
        weights = gf.sample_weights(sample_weight, len(y))
        counted = weights > 0
        if not counted.all():
            X, y, weights = X[counted], y[counted], weights[counted]
            groups = None if groups is None else np.asarray(groups)[counted]
        if is_classifier(self):
            self.classes_, y = gf.class_codes(y)
            n_classes = len(self.classes_)
            centre, unit = 0.0, 1.0
        else:
            y = y.astype(float)
            n_classes = 0
            centre = y.mean()
            unit = float(y.std()) or 1.0
            y = (y - centre) / unit
        training = Training(np.arange(len(y)), y, weights / weights.mean(), n_classes, gf.draw_seed(self.random_state))
        data = self._prepare(X)
        with warnings.catch_warnings():
            # The solvers' iteration limits are part of the method: the inner folds judge the fits as they are.
            warnings.simplefilter("ignore", ConvergenceWarning)
            best = self._tune(data, training, groups, progress)
            path = best.path if self._warm_starts else best.path[-1:]
            # One row is scored, only to learn the number of columns, and only the last fit is kept.
            walk = self._walk(data, training, training.rows[:1], path)
            scores, solution = deque(walk, maxlen=1)[0]
        self.best_params_ = best.path[-1]
        self._held_out = best.probabilities if counted.all() else None
        self._keep(X, data, solution)
        self.slope_ = best.slope * unit
        self.offsets_ = np.zeros(scores.shape[1]) + best.offsets + centre
        return self

    def _tune(self, data: Any, training: Training, groups: Any, progress: gf.Progress | None) -> Candidate:
        """Walk every path on the inner folds, record the losses in `tuning_`, and return the best setting."""
        paths = self._paths(data, training)
        splits = gf.inner_folds(training.y, groups, self.cv, training.seed)
        self.tuning_: dict[str, list[float]] = {}
        total = sum(map(len, paths))
        # A classifier needs the folds even for a single setting, to calibrate it.
        if not splits or (training.n_classes == 0 and total == 1):
            path = paths[len(paths) // 2]
            return Candidate(path[: len(path) // 2 + 1], np.nan, 1.0, 0.0)
        tested = np.concatenate([test for _, test in splits])
        candidates: list[Candidate] = []
        done = 0
        for path in paths:
            walks = [self._walk(data, training.take(train), test, path) for train, test in splits]
            rises = 0
            for length in range(1, len(path) + 1):
                scores = np.vstack(gf.thread_map(lambda walk: next(walk)[0], walks, self.n_jobs))
                candidates.append(_evaluate(path[:length], scores, training, tested))
                has_risen = length > 1 and candidates[-1].loss > candidates[-2].loss
                rises = rises + 1 if has_risen else 0
                stops = rises == self._rises_to_stop
                if progress:
                    progress("Tuning", done + (len(path) if stops else length), total)
                if stops:
                    break
            done += len(path)
        self.tuning_ = {name: [candidate.path[-1][name] for candidate in candidates] for name in paths[0][0]}
        self.tuning_["inner_loss"] = [candidate.loss for candidate in candidates]
        return min(candidates, key=lambda candidate: candidate.loss)

    def _calibrated_scores(self, X: Any) -> gf.Array:
        X = self.new_input(X)
        return np.asarray(self.slope_ * self._scores(X) + self.offsets_)

    def outputs(self) -> Iterator[gf.Output]:
        chosen = ", ".join(f"{name} = {value:.3g}" for name, value in self.best_params_.items())
        if not self.tuning_:
            yield gf.Note(f"Fitted with {chosen}, without tuning on inner folds.")
            return
        loss = "log loss after calibration" if is_classifier(self) else "squared error relative to the variance"
        caption = f"Chosen: {chosen}. The loss is the {loss}. It chose the setting, so it is an optimistic estimate."
        yield gf.Table("tuning", "Settings tried on the inner folds", pa.table(self.tuning_), caption)


def _evaluate(path: Sequence[Setting], scores: gf.Array, training: Training, tested: gf.Array) -> Candidate:
    """Rate a setting by its held-out scores: their mean squared error or, for classes, their calibrated log loss."""
    y, weights = training.y[tested], training.weights[tested]
    if training.n_classes == 0:
        return Candidate(path, float(np.average((scores[:, 0] - y) ** 2, weights=weights)), 1.0, 0.0)
    prevalence = gf.prevalence(training.y, training.n_classes, training.weights)
    calibration = gf.calibrate(scores, y, prevalence, weights)
    logs = gf.log_probabilities(calibration.slope * scores + calibration.offsets)
    loss = float(-np.average(logs[np.arange(len(y)), y], weights=weights))
    probabilities = np.full((len(training.y), training.n_classes), np.nan)
    probabilities[tested] = calibration.probabilities
    return Candidate(path, loss, calibration.slope, calibration.offsets, probabilities)


class Classifier(ClassifierMixin, Learner):
    """Its probabilities are calibrated on any inner folds. `predict` gives the most probable class."""

    @property
    def calibrated(self) -> bool:
        return bool(getattr(self, "tuning_", None))

    def held_out_probabilities(self) -> gf.Array | None:
        """The inner folds' held-out probabilities, from which a run sets its decision rule. They are not saved."""
        return getattr(self, "_held_out", None)

    def decision_function(self, X: Any) -> gf.Array:
        logits = self._calibrated_scores(X)
        return logits[:, 0] if logits.shape[1] == 1 else logits

    def predict_proba(self, X: Any) -> gf.Array:
        return np.asarray(np.exp(gf.log_probabilities(self._calibrated_scores(X))))

    def predict(self, X: Any) -> gf.Array:
        most_probable = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[most_probable])


class Regressor(RegressorMixin, Learner):
    """Predicts in the unit of the outcome, which was standardised for fitting."""

    def predict(self, X: Any) -> gf.Array:
        return self._calibrated_scores(X)[:, 0]


class Linear(Learner):
    """A learner whose solution is weights, shape (n_features, n_columns), and a bias for each column.

    `coef_` and `intercept_` include the calibration: they give the logits, or the predicted value, directly.
    """

    def _keep(self, X: gf.Array, data: Any, solution: Any) -> None:
        self.weights_, self.biases_ = solution

    def _scores(self, X: gf.Array) -> gf.Array:
        return np.vstack([X[rows] @ self.weights_ + self.biases_ for rows in gf.blocks(*X.shape)])

    @property
    def coef_(self) -> gf.Array:
        coefficients: gf.Array = self.slope_ * self.weights_.T
        return coefficients if is_classifier(self) else coefficients[0]

    @property
    def intercept_(self) -> Any:
        intercepts = self.slope_ * self.biases_ + self.offsets_
        return intercepts if is_classifier(self) else float(intercepts[0])
