"""One fit on some samples, and its predictions for others: the unit of work.

A fold's training mean is negatively correlated with its held-out outcomes, so pooled predictions would make noise score
below chance. It is therefore subtracted before r, the slope and AUC are computed, unless stratification has given every
fold the same classes. That could flatter a model whose predictions do not follow the training mean. So the part that
they show is subtracted in full, and of the rest only as much as could raise r by half its standard error.
"""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..base.arrays import Array, centred, column_means, is_genotypes, varies
from ..base.protocols import fitted_steps
from ..base.threads import one_blas_thread
from ..data.multi_assay import assay_columns
from ..learn.pipeline import Pipeline
from ..learn.predictor import Predictor
from ..learn.protocol import Properties
from ..learn.tracing import weigh
from ..model.adaptation import CannotAdapt, adapt_fit
from ..model.answers import Answers, admit_aligned, answer, trusted
from ..stats.metrics import ratio
from ..stats.prediction import HeldOut, Prediction
from ..study.fit import Fit
from ..study.fitting import Evidence, fit_records
from ..study.roles import Roles
from ..study.study import Study
from .design import Design
from .sparse_testing import in_own_environments

RANDOM_SETS = 20
SIZES = np.array([1, 2, 3, 5, 7, 10, 15, 20, 25, 30, 40, 50, 75, 100])
LARGEST_SIGNATURE = 300
"""A model with more features than this is not treated as a list of genes."""


@dataclass(frozen=True)
class Task:
    """One fit to run: `train` and `test` are positions in the study."""

    pipeline: Pipeline
    train: Array
    test: Array
    try_random_sets: bool = False
    donors: Array | None = None
    """In a permutation test: for each of the study's samples, the one whose outcome it has."""
    is_shared: bool = False
    """Whether other tasks have the same training samples."""
    try_each_assay: bool = False


def _nothing() -> Array:
    return np.empty(0, np.int32)


@dataclass(frozen=True)
class Result:
    """What one task gives. It holds arrays only, so that it can be stored without pickle."""

    prediction: Prediction
    level: Array
    """The score that the training outcomes alone would give, in one row."""
    used: Array = field(default_factory=_nothing)
    """The positions of the features that carry weight."""
    seconds: Array = field(default_factory=lambda: np.array(0.0))
    random_scores: Array = field(default_factory=_nothing)
    """The scores from each random set of features, if any was tried."""
    neutral_scores: Array = field(default_factory=_nothing)
    """With covariates: the scores with those at their training averages."""
    refused: Array = field(default_factory=_nothing)
    """The positions among the test samples of the no-calls. They have the prediction of no information."""
    adapted: Prediction | None = None
    """For held-out cohorts: the prediction after adapting to each."""
    levels_samples: Array = field(default_factory=lambda: np.array(False))
    """Whether a step removed the differences in overall intensity or depth."""
    size_scores: Array = field(default_factory=_nothing)
    """If the predictor can say: a row of scores for each of `SIZES`, or NaN if no list of that size can be made."""
    shift: Array = field(default_factory=_nothing)
    """What makes the values comparable with the observed means, whose environment effects rest on all the records."""
    heritability: Array = field(default_factory=lambda: np.array(np.nan))
    """That of the training samples' values, if the predictor estimates it."""
    assay_scores: Array = field(default_factory=_nothing)
    """Of several assays, two rows for each: the scores from it alone, and those without it."""

    @property
    def on_observed_base(self) -> Prediction:
        """The prediction, with its values shifted."""
        if not len(self.shift):
            return self.prediction
        return replace(self.prediction, values=self.prediction.values + self.shift)

    def arrays(self) -> dict[str, Any]:
        adapted = {}
        if self.adapted:
            adapted = {f"adapted_{name}": array for name, array in self.adapted.arrays().items()}
        others = {name: value for name, value in vars(self).items() if name not in ("prediction", "adapted")}
        return self.prediction.arrays() | adapted | others

    @classmethod
    def of(cls, scores: Array, values: Any = None, probabilities: Any = None, **others: Any) -> Result:
        """Rebuild a Result from what its `arrays` gave."""
        adapted = {}
        for name in list(others):
            if name.startswith("adapted_"):
                adapted[name.removeprefix("adapted_")] = others.pop(name)
        return cls(
            Prediction(scores, values, probabilities), **others, adapted=Prediction(**adapted) if adapted else None
        )


def constant(null: Prediction, test: Array) -> Result:
    """One prediction for every sample."""
    return Result(null.take(np.zeros(len(test), int)), null.scores)


def run_task(study: Study, task: Task, n_threads: int = 1) -> Result:
    """Fit the pipeline to the task's training samples, and predict its test samples."""
    start = time.perf_counter()
    evidence = Evidence.of(study, task.train, task.donors)
    weights = study.roles.weights_or_ones
    null = study.outcome.null(evidence.y, weights[evidence.entries])
    if (evidence.y == evidence.y[0]).all():
        # With one outcome to learn from, the only answer is that outcome.
        return constant(null, task.test)
    fit = fit_records(task.pipeline, study, evidence, n_threads, None, task.is_shared)
    roles = study.roles.take(task.test)
    with one_blas_thread():
        answers = _answers(study, fit, study.view(task.test), roles)
        prediction = answers.prediction.where(answers.called, null)
        refused = ~answers.called
        if study.is_sparse:
            prediction = in_own_environments(study, fit, answers, prediction, evidence.entries)
        used = np.flatnonzero(fit.pipeline.weigh().used).astype(np.int32)
        seconds = np.array(time.perf_counter() - start)
        neutral = _nothing()
        if roles.covariates is not None:
            neutral = answer(fit, trusted(answers.admission.X), roles.without_covariates()).prediction.scores
        is_short = 0 < len(used) <= min(LARGEST_SIGNATURE, len(study.features) / 2)
        is_tried = task.try_random_sets and is_short
        at_random = _random_sets(study, evidence, task.test, fit, len(used)) if is_tried else _nothing()
        by_size = _by_size(answers.predictor, len(used), refused) if task.donors is None else _nothing()
        by_assay = _by_assay(fit, answers, roles, null) if task.try_each_assay else _nothing()
        is_new = roles.cohort is not None and not set(roles.cohorts) & set(fit.coding.cohorts)
        adapted = _adapted(study, fit, task.test, prediction, null) if is_new and fit.training_scores else None
    steps = list(fitted_steps(fit.pipeline))
    shift = _nothing()
    if study.trial and study.outcome.is_quantity:
        y = study.y if task.donors is None else study.y[task.donors]
        shift = np.asarray(study.outcome.null(y[task.train], weights[task.train]).values) - null.values
    return Result(
        prediction=prediction,
        level=null.scores,
        used=used,
        seconds=seconds,
        random_scores=at_random,
        neutral_scores=neutral,
        refused=np.flatnonzero(refused),
        adapted=adapted,
        levels_samples=np.array(any(Properties(step).levels_samples for step in steps)),
        size_scores=by_size,
        shift=shift,
        heritability=np.array(Properties(fit.pipeline.steps_[-1]).mean_heritability_ or np.nan),
        assay_scores=by_assay,
    )


def _answers(study: Study, fit: Fit, X: Any, roles: Roles) -> Answers:
    """The fit's answers for held-out samples, screened as the final model would screen new ones."""
    if not (study.role_columns.keys() - {"weight"} or study.split_labels):
        return answer(fit, trusted(X), roles)
    # The final model knows every level of a covariate that the study has, but not those of another cohort.
    screened = roles if roles.cohort is not None else roles.without_covariates()
    return answer(fit, admit_aligned(fit, X if is_genotypes(X) else np.asarray(X), screened), roles)


def _by_assay(fit: Fit, answers: Answers, roles: Roles, null: Prediction) -> Array:
    """The scores that the same samples would get if they had only one assay, or lacked it."""
    assays = assay_columns(fit.features)
    if len(assays) < 2:
        return np.array([])
    scores: list[Array] = []
    for columns in assays.values():
        if len(assays) == len(scores) == 2:
            # Of two assays, to have one is to lack the other.
            return np.array(scores + scores[::-1])
        is_own = np.isin(np.arange(len(fit.features)), columns)
        for is_kept in (is_own, ~is_own):
            admitted = replace(answers.admission, X=np.where(is_kept, answers.admission.X, np.nan))
            scores.append(answer(fit, admitted, roles).prediction.where(answers.called, null).scores)
    return np.array(scores)


def _by_size(predictor: Predictor, n_used: int, refused: Array) -> Array:
    """A row of scores for each of `SIZES`: NaN if no list has that size. Empty if the predictor cannot say.

    A size counts all the features that a model of it would read, such as reference genes.
    """
    if not Properties(predictor.step).scores_by_size or (scores := predictor.ask("scores_by_size")) is None:
        return _nothing()
    n_weighted = int(weigh(predictor.step, predictor.X.shape[1]).used.sum())
    places = SIZES - 1 - (n_used - n_weighted)
    is_made = (places >= 0) & (places < scores.shape[1])
    return np.where(is_made[:, None], scores.T[np.where(is_made, places, 0)] * ~refused, np.nan)


def _adapted(study: Study, fit: Fit, test: Array, locked: Prediction, null: Prediction) -> Prediction:
    """Each cohort's predictions after adapting to it. One that is too small for that keeps the `locked` ones."""
    cohorts, parts = list(study.roles.take(test).cohorts.values()), []
    for rows in cohorts:
        X, roles = study.values(test[rows]), study.roles.take(test[rows])
        try:
            answers = _answers(study, adapt_fit(fit, X, roles), X, roles)
            parts.append(answers.prediction.where(answers.called, null))
        except CannotAdapt:
            parts.append(locked.take(rows))
    return Prediction.joined(parts).take(np.argsort(np.concatenate(cohorts)))


def _random_sets(study: Study, evidence: Evidence, tested: Array, fit: Fit, size: int) -> Array:
    """The scores of ridge models on random features, with the signature's size, normalisation and covariates."""
    keywords = [fit.keywords(study.roles.take(side)) for side in (evidence.entries, tested)]
    train, test = (
        fit.pipeline.prepared(study.view(side), **given)
        for side, given in zip((evidence.entries, tested), keywords, strict=True)
    )
    varying = np.flatnonzero(varies(train))
    if not len(varying):
        return np.array([])
    targets = study.outcome.residuals(evidence.y)
    weights = study.roles.weights_or_ones[evidence.entries]
    weights = weights / weights.mean()
    rng = np.random.default_rng((study.seed, len(train), tested[0]))
    scores = []
    for _ in range(RANDOM_SETS):
        columns = rng.choice(varying, min(size, len(varying)), replace=False)
        centre = column_means(train[:, columns])
        known, new = (centred(X[:, columns], centre) for X in (train, test))
        if keywords[0]["covariates"] is not None:
            known, new = np.c_[known, keywords[0]["covariates"]], np.c_[new, keywords[1]["covariates"]]
        # The covariates, which come after the features, are hardly penalised.
        penalties = np.where(np.arange(known.shape[1]) < len(columns), size, 0.01)
        scale, shift = np.maximum(known.std(axis=0), 1e-12), weights @ known / len(known)
        known, new = (known - shift) / scale, (new - shift) / scale
        weighted = known.T * weights
        scores.append(new @ np.linalg.solve(weighted @ known + np.diag(penalties), weighted @ targets))
    return np.array(scores)


def held_out(study: Study, plan: Design, y: Array, results: list[Result]) -> list[HeldOut]:
    """The predictions of each round, from the results of all the splits in order.

    A fold's training mean, or prevalence, is negatively correlated with its held-out outcomes, and would pull a pooled
    metric below the truth. So it is taken off the scores, unless stratification has made the folds alike.
    """
    rounds, strata, weights = [], study.outcome.strata(y), study.roles.weights_or_ones
    for pairs in plan.by_round(enumerate(results)):
        one = HeldOut.joined(
            [
                HeldOut(test, y[test], fit.on_observed_base, weights[test], np.full(len(test), number))
                for (_, test), (number, fit) in pairs
            ]
        )
        counts = np.array([np.bincount(strata[test], minlength=strata.max() + 1) for (_, test), _ in pairs])
        is_stratified = counts.shape[1] > 1 and counts.min() > 0 and np.ptp(counts, axis=0).max() <= 1
        if not is_stratified:
            levels = np.concatenate([fit.level.repeat(len(test), axis=0) for (_, test), (_, fit) in pairs])
            scores = _without_levels(one.prediction.scores, levels, study.outcome.residuals(y)[one.rows])
            one = replace(one, prediction=replace(one.prediction, scores=scores))
        rounds.append(one)
    return rounds


def _without_levels(scores: Array, levels: Array, residuals: Array) -> Array:
    """The scores less their folds' levels, as far as they hold them.

    To take off a level that a model never followed would put the held-out outcomes into its scores. So beyond the part
    that the scores show, no more is taken than could raise their correlation by half its standard error.
    """
    deviations = levels - levels.mean(axis=0)
    covariance = (deviations * (scores - scores.mean(axis=0))).sum(axis=0)
    shown = ratio(covariance, (deviations**2).sum(axis=0), 1.0).clip(0, 1)
    allowed = (scores - shown * levels).std(axis=0) * residuals.std(axis=0) / (2 * np.sqrt(len(scores)))
    share = np.minimum(shown + ratio(allowed, np.abs((deviations * residuals).mean(axis=0)), 1.0), 1)
    left = scores - levels.mean(axis=0) - share * deviations
    # What rounding leaves of a constant model must rank nothing.
    return np.asarray(np.where(np.ptp(left, axis=0) > 1e-9 * np.abs(scores).max(axis=0), left, 0.0))
