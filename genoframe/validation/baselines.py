"""What can be predicted without the measurements, and what they add to the covariates."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..outcomes.predictor import Predictor
from ..stats.calibration import discrimination
from ..stats.prediction import HeldOut, Prediction
from ..study.covariates import Covariates
from ..study.study import Study
from .design import Design
from .folds import Result, constant, held_out

NO_INFORMATION = "no information"
COVARIATES_ALONE = "covariates alone"
BATCH_ALONE = "batch alone"
FEWEST_LEFT = 5
"""Degrees of freedom, for a correlation net of the covariates."""


def baselines(study: Study) -> dict[str, Callable[[Array, Array], Result]]:
    """Those that apply to the study, each as a function of the training and the test samples."""
    roles = study.roles
    # From all samples: each fold's own mean would be negatively correlated with its held-out outcomes.
    null = study.outcome.null(study.y, roles.weights_or_ones)
    found: dict[str, Callable[[Array, Array], Result]] = {NO_INFORMATION: lambda _, test: constant(null, test)}
    if roles.covariates is not None:
        found[COVARIATES_ALONE] = partial(_predict, study, roles.covariates)
    if roles.batch is not None:
        codes = np.unique(roles.batch, return_inverse=True)[1]
        found[BATCH_ALONE] = partial(_predict, study, pa.table({"batch": [f"batch {code}" for code in codes]}))
    return found


def _predict(study: Study, table: pa.Table, train: Array, test: Array) -> Result:
    """By the outcome's own model of the table's columns."""
    outcome, y, weights = study.outcome, study.y[train], study.roles.weights_or_ones[train]
    null, design = outcome.null(y, weights), Covariates.fit(table.take(train)).transform(table)
    if design is None or (y == y[0]).all():
        return constant(null, test)
    model = outcome.baseline().fit(design[train], y, sample_weight=weights / weights.mean())
    classes, apart = getattr(model, "classes_", None), 0.0
    if classes is not None:
        apart = discrimination(model.predict_proba(design[train]), np.searchsorted(classes, y), weights)
    rule = outcome.decision_rule(y, weights, apart)
    return Result(outcome.predict(Predictor(model, design[test], classes=classes), rule), null.scores)


def within_cohorts(study: Study, rounds: list[HeldOut]) -> list[HeldOut]:
    """For each round, the outcome's residuals and the scores, each less its mean in the sample's cohort."""
    residuals, cohort, found = np.c_[study.outcome.residuals(study.y)], np.asarray(study.roles.cohort), []
    for one in rounds:
        values = np.c_[residuals[one.rows], one.prediction.scores]
        for name in np.unique(cohort[one.rows]):
            rows = cohort[one.rows] == name
            values[rows] -= np.average(values[rows], axis=0, weights=one.weights[rows])
            # Each cohort's model has a scale of its own.
            scores = values[rows, residuals.shape[1] :]
            values[rows, residuals.shape[1] :] = scores / scores.std() if scores.std() > 1e-9 else 0
        found.append(_stacked(one, values))
    return found


def _stacked(one: HeldOut, values: Array) -> HeldOut:
    """`values` holds columns of residuals, and then as many of scores. The columns of each are laid end to end."""
    observed, scores = (part.T.ravel() for part in np.hsplit(values, 2))
    stacked = one.take(np.tile(np.arange(len(values)), values.shape[1] // 2))
    return replace(stacked, observed=observed, prediction=Prediction(scores))


def net_of_covariates(study: Study, plan: Design, results: list[Result]) -> list[HeldOut]:
    """For each round, what the covariates leave of the outcome, and of the scores that were made without them.

    Scores with them would not do: each fold's error in their effects is negatively correlated with its held-out
    outcomes. A round with too few samples is left out.
    """
    coded = Covariates.fit(study.roles.covariates).transform(study.roles.covariates)
    residuals, rounds = np.c_[study.outcome.residuals(study.y, coded)], []
    neutral = [
        Result(Prediction(fit.neutral_scores if len(fit.neutral_scores) else fit.prediction.scores), fit.level)
        for fit in results
    ]
    for one in held_out(study, plan, study.y, neutral):
        values, folds = np.c_[residuals[one.rows], one.prediction.scores], np.unique(one.folds)
        # Folds differ by a constant, which can be taken off if they are large enough to show it.
        levels = one.folds[:, None] == folds if len(values) >= 5 * len(folds) else np.ones(len(values))
        design, root = (
            np.column_stack([levels, *([] if coded is None else [coded[one.rows]])]),
            np.sqrt(one.weights)[:, None],
        )
        slopes, _, rank, _ = np.linalg.lstsq(design * root, values * root)
        if len(values) - rank >= FEWEST_LEFT:
            rounds.append(_stacked(one, values - design @ slopes))
    return rounds
