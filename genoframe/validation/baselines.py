"""What can be predicted without the measurements, and what those add to covariates and confounders.

For partial r, the held-out samples are scored with the covariates at their averages. Scores and outcome are each
regressed on the covariates, and on the fold if folds average five samples or more, and the residuals are correlated.
Comparing the overall scores would mislead both ways: a strong covariate hides a real gain, and a flexible model can
beat the linear baseline through the covariates alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import fdtrc

from ..base.arrays import Array
from ..base.protocols import call
from ..learn.predictor import Predictor
from ..outcomes.protocol import Outcome
from ..stats.calibration import discrimination
from ..stats.effects import less_means
from ..stats.intervals import Sampling
from ..stats.metrics import Metric
from ..stats.number_metrics import R
from ..stats.prediction import HeldOut, Prediction
from ..study.confounding import CLEAR_BELOW, SUSPECT_BELOW, Confounder
from ..study.covariates import Covariates
from ..study.study import Study
from .design import Design
from .folds import Result, constant, held_out

NO_INFORMATION = "no information"
COVARIATES_ALONE = "covariates alone"
BATCH_ALONE = "batch alone"
FEWEST_LEFT = 5
"""Degrees of freedom, for a correlation net of the covariates."""
MOST_LEVELS = 50
DECISIVE = 0.75
"""A confounder whose association with the outcome is above this all but decides it."""


class Explanation(NamedTuple):
    """r of the scores with the outcome: `overall`, and `net` of the confounders, with its limits."""

    confounders: list[Confounder]
    overall: float
    net: tuple[float, float, float] | None
    is_decisive: bool = False
    """Whether the user asked for the net figure, so that the overall one counts for nothing."""

    @property
    def columns(self) -> list[Confounder]:
        """Those of the confounders that are columns of the sample table."""
        return [one for one in self.confounders if one.has_levels]

    @property
    def is_sufficient(self) -> bool:
        """Whether they explain much of r and the rest may be luck, or one of them all but decides the outcome."""
        if self.net is None:
            return True
        net_r, lower_limit, _ = self.net
        if lower_limit <= 0 and (self.is_decisive or net_r < 2 / 3 * self.overall):
            return True
        # What is then left of the outcome is mostly the error in measuring the confounder.
        technical = [one for one in self.confounders if one.kind in ("batch", "measurement")]
        return any(one.association > DECISIVE and one.is_clear for one in technical)

    def are_named(self, study: Study) -> bool:
        """Whether all the confounders were named, so that a permutation test shuffles only within their levels."""
        return all(one is study.batch_check or (one.kind == "families" and study.is_within) for one in self.confounders)


def correlation(rounds: list[HeldOut], sampling: Sampling) -> tuple[float, float, float]:
    """r of residuals and scores, with its 95% limits. All are 0 if either is constant."""
    if np.isnan(estimate := R.measure(rounds)):
        return 0.0, 0.0, 0.0
    return estimate, *replace(sampling, extremes=lambda _: None).interval(R, rounds)


def baselines(study: Study) -> dict[str, Callable[[Array, Array], Result]]:
    """The baselines that apply to the study, by name, each as a function of the training and the test samples."""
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
    """Predict the test samples from the columns of `table` alone."""
    return predict_from(
        study.outcome, table.take(train), study.y[train], study.roles.weights_or_ones[train], table.take(test)
    )


def predict_from(outcome: Outcome, known: pa.Table, y: Array, weights: Array, new: pa.Table) -> Result:
    """Predict the `new` rows by the outcome's baseline model, fitted to the `known` columns."""
    null, coding = outcome.null(y, weights), Covariates.fit(known)
    if (design := coding.transform(known)) is None or (y == y[0]).all():
        return constant(null, np.arange(len(new)))
    model = outcome.baseline().fit(design, y, sample_weight=weights / weights.mean())
    classes = getattr(model, "classes_", None)
    separation, probabilities = 0.0, None
    if classes is not None:
        probabilities = model.predict_proba(design)
        separation = discrimination(probabilities, np.searchsorted(classes, y), weights)
    scores = model.predict(design) if outcome.problem.needs_scores else None
    rule = call(outcome.decision_rule, y, weights, separation, scores=scores, probabilities=probabilities)
    return Result(
        outcome.predict(Predictor(model, np.asarray(coding.transform(new)), classes=classes), rule), null.scores
    )


def cohort_labels(study: Study) -> Array | None:
    """The named cohorts; or else the groups, if they are batches that differ in outcome. None if there are neither."""
    if len(study.roles.cohorts) > 1:
        return study.roles.cohort
    for one in study.confounders:
        if one.kind == "batch" and one.is_held_out and one.p_value < SUSPECT_BELOW and one.association < 0.9:
            return one.values
    return None


def within_cohorts(study: Study, rounds: list[HeldOut], cohort: Array) -> list[HeldOut]:
    """For each round, the outcome's residuals and the scores, each less its mean in the sample's cohort."""
    residuals = np.c_[study.outcome.residuals(study.y)]
    centred_rounds = []
    for name in np.unique(cohort):
        residuals[cohort == name] = np.c_[study.outcome.residuals(study.y[cohort == name])]
    for one in rounds:
        values = np.c_[residuals[one.rows], one.prediction.scores]
        for name in np.unique(cohort[one.rows]):
            rows = cohort[one.rows] == name
            values[rows] -= np.average(values[rows], axis=0, weights=one.weights[rows])
            # Each cohort's model has a scale of its own.
            scores = values[rows, residuals.shape[1] :]
            values[rows, residuals.shape[1] :] = scores / scores.std() if scores.std() > 1e-9 else 0
        centred_rounds.append(stacked(one, values))
    return centred_rounds


def stacked(one: HeldOut, values: Array) -> HeldOut:
    """The predictions of `one` with the residuals and scores in `values`, each laid end to end as one column.

    `values` holds columns of residuals, and then as many of scores.
    """
    observed, scores = (part.T.ravel() for part in np.hsplit(values, 2))
    tiled = one.take(np.tile(np.arange(len(values)), values.shape[1] // 2))
    return replace(tiled, observed=observed, prediction=Prediction(scores))


def neutral_rounds(study: Study, plan: Design, results: list[Result]) -> list[HeldOut]:
    """The held-out scores with any covariates at their training averages."""
    neutral = [
        Result(Prediction(fit.neutral_scores if len(fit.neutral_scores) else fit.prediction.scores), fit.level)
        for fit in results
    ]
    return held_out(study, plan, study.y, neutral)


def net_of(
    study: Study, plan: Design, results: list[Result], confounders: Sequence[Confounder] = (), trait: int | None = None
) -> list[HeldOut]:
    """For each round, what the covariates and the confounders leave of the outcome, and of the scores.

    The scores are those made without the covariates: each fold's error in their effects is negatively correlated with
    its held-out outcomes. A round with too few samples is left out. Of several traits, it gives one or all in a row.
    """
    table = study.roles.covariates
    coded = None if table is None else Covariates.fit(table).transform(table)
    residuals = np.c_[study.outcome.residuals(study.y, coded)]
    known = study.outcome.measured(study.y)
    columns = [one.values for one in confounders if one.kind == "measurement"]
    if coded is not None:
        columns.append(coded)
    # The factor with the most levels is taken off by its means, which costs no matrix.
    factors = sorted((one for one in confounders if one.kind != "measurement"), key=lambda one: one.values.max())
    absorbed = factors.pop() if factors else None
    columns += [one.values[:, None] == np.unique(one.values) for one in factors]
    rounds = []
    for one in neutral_rounds(study, plan, results):
        values = np.c_[residuals[one.rows], one.prediction.scores]
        parts = [(one, values)]
        if known is not None:
            parts = []
            for column, is_measured in enumerate(known[one.rows].T):
                if trait in (None, column) and is_measured.any():
                    # A trait's residuals and its scores lie as many columns apart as there are traits.
                    parts.append((one.take(is_measured), values[is_measured, column :: known.shape[1]]))
        adjusted = [_partial_residuals(*part, columns, absorbed) for part in parts]
        usable = [part for part in adjusted if part is not None]
        if usable:
            rounds.append(HeldOut.joined(usable))
    return rounds


def leading_column(study: Study, plan: Design, results: list[Result]) -> Confounder | None:
    """Of the unused columns that go with the outcome, that on which the scores of equal outcomes depend most clearly.

    The scores do not depend on a column that merely follows from the outcome, once the outcome is known.
    """
    columns = [one for one in study.confounders if one.kind == "column" and one.is_suspect]
    if not columns:
        return None
    held = HeldOut.joined(neutral_rounds(study, plan, results))
    rows, places = np.unique(held.rows, return_inverse=True)
    sums = np.array([np.bincount(places, column) for column in np.c_[held.prediction.scores].T]).T
    scores = sums / np.bincount(places)[:, None]
    residuals = np.c_[study.outcome.residuals(study.y)][rows]

    def misfit(codes: Array) -> tuple[float, int]:
        """The residual sum of squares of the scores on the outcome and a factor, and its degrees of freedom."""
        design, left = less_means(residuals, codes).round(12), less_means(scores, codes)
        slopes, _, rank, _ = np.linalg.lstsq(design, left)
        return float(((left - design @ slopes) ** 2).sum()), len(rows) - int(rank) - len(np.unique(codes))

    def log_p(one: Confounder) -> float:
        """The log p-value of the F test that the column explains the scores beyond what the outcome does."""
        before, n_before = misfit(np.zeros(len(rows), int))
        after, n_after = misfit(one.values[rows])
        if not 0 < n_after < n_before:
            return 0.0
        ratio = (before - after) / (n_before - n_after) / max(after / n_after, 1e-300)
        return float(np.log(max(fdtrc(n_before - n_after, n_after, max(ratio, 0)), 1e-300)))

    leading = min(columns, key=lambda one: (log_p(one), -one.association))
    return leading if log_p(leading) < np.log(CLEAR_BELOW / len(columns)) else None


def within_levels(metric: Metric, rounds: list[HeldOut], codes: Array) -> float:
    """The mean of a metric over the largest levels in which it is defined, weighted by their sizes; or NaN."""
    sizes = np.bincount(codes)
    levels = [level for level in np.argsort(-sizes, kind="stable")[:MOST_LEVELS] if sizes[level] > FEWEST_LEFT]
    values = np.full(len(levels), np.nan)
    for place, level in enumerate(levels):
        is_member = codes == level
        own = [one.take(is_member[one.rows]) for one in rounds if is_member[one.rows].any()]
        if own:
            values[place] = metric.measure(own)
    known = ~np.isnan(values)
    return float(np.average(values[known], weights=sizes[levels][known])) if known.any() else np.nan


def _partial_residuals(
    one: HeldOut, values: Array, columns: list[Array], absorbed: Confounder | None
) -> HeldOut | None:
    """The residuals of `values` on the folds, `columns` and `absorbed`. None if too few degrees of freedom remain."""
    folds = np.unique(one.folds)
    # Folds differ by a constant, which can be taken off if they are large enough to show it.
    levels = one.folds[:, None] == folds if len(values) >= 5 * len(folds) else np.ones(len(values))
    design = np.column_stack([levels, *(column[one.rows] for column in columns)]).astype(float)
    n_absorbed = 0
    sizes = np.abs(values).max(axis=0)
    if absorbed:
        # A model learns each family's mean from the held-out sample's relatives, so only one fold's scores compare.
        cells = absorbed.values[one.rows] * (one.folds.max() + 1) + one.folds * (absorbed.kind == "families")
        values, design = (less_means(part, cells, one.weights) for part in (values, design))
        n_absorbed = len(np.unique(cells))
    root = np.sqrt(one.weights)[:, None]
    slopes, _, rank, _ = np.linalg.lstsq(design.round(12) * root, values * root)
    if len(values) - rank - n_absorbed < FEWEST_LEFT:
        return None
    residuals = values - design @ slopes
    # What rounding leaves of an exact fit must not be correlated.
    return stacked(one, np.where(np.abs(residuals) > 1e-9 * sizes, residuals, 0))
