"""A published signature beside a model, on the same samples."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.errors import GenoframeError
from ..base.outputs import Note
from ..data.dataset import Dataset
from ..model.published import PublishedModel
from ..outcomes.protocol import Outcome
from ..stats.intervals import Sampling
from ..stats.prediction import HeldOut, Prediction
from ..stats.scores import Scores
from ..stats.stratified import ranking_metrics, stratified
from ..study.confounding import Confounder
from ..study.study import Study
from .baselines import correlation, net_of
from .evaluation import Evaluation


def refuse_several_scores(outcome: Outcome, y: Array) -> None:
    if np.ndim(outcome.null(y, np.ones(len(y))).scores) > 1:
        remedy = "Set one class against the others with --positive." if outcome.labels else "Give one target."
        raise GenoframeError(
            f"A published signature gives one score, and the target '{outcome.name}' {outcome.reading}. {remedy}"
        )


def refuse_outcome_by_cohort(model: PublishedModel, study: Study) -> None:
    residuals = study.outcome.residuals(study.y)
    is_constant = [not np.ptp(residuals[rows], axis=0).any() for rows in study.roles.cohorts.values()]
    if model.needs_cohort and is_constant and all(is_constant) and np.ptp(residuals, axis=0).any():
        raise GenoframeError(
            f"The outcome differs only between the cohorts, and {model.pipeline.name} is scored on the z-scores within "
            "each, which removes that difference. If the samples were measured together, give them as one cohort."
        )


def within_cohorts(scores: Scores, study: Study) -> Scores:
    """The scores of a signature, or of a model beside it, with no sample ranked against one of another cohort.

    Z-scores have mean 0 in a cohort of mostly cases and in one of mostly controls, so pooling them hides a signal.
    """
    if len(study.roles.cohorts) < 2:
        return scores
    return stratified(scores, np.asarray(study.roles.cohort)) or scores


def standard_scores(scores: Array, called: Array) -> Array:
    """The scores standardised to mean 0 and spread 1, which changes no rank. A no-call gets 0."""
    known = scores[called] if called.any() else np.zeros(1)
    return np.asarray(np.where(called, scores - known.mean(), 0) / (known.std() or 1))


class Rival(NamedTuple):
    """A published signature's scores for the samples of some cohorts, one after another."""

    model: PublishedModel
    scores: Array
    called: Array
    not_found: list[str]
    notes: list[Note]

    @classmethod
    def of(cls, model: PublishedModel, cohorts: Sequence[Dataset], scale: str | None) -> Self:
        models = [model.for_cohort(data, scale) for data in cohorts]
        answers = [one.answer(data) for one, data in zip(models, cohorts, strict=True)]
        scores = np.concatenate([one.prediction.scores for one in answers])
        adaptations = [one.adaptation for one in models if one.adaptation]
        notes = [note for one in adaptations for note in one.notes]
        notes += [note for one in answers for note in one.notes]
        called = np.concatenate([one.called for one in answers])
        return cls(
            model,
            standard_scores(scores, called),
            called,
            sorted({name for one in adaptations for name in one.lost_features}),
            list(dict.fromkeys(notes)),
        )

    def take(self, rows: Array) -> Self:
        return self._replace(scores=self.scores[rows], called=self.called[rows])


@dataclass(frozen=True)
class Contrast:
    """The model's scores and a published signature's, on the samples that it scores, with their paired difference."""

    rival: Rival
    ours: Scores
    theirs: Scores
    difference: tuple[float, float, float]
    added: tuple[float, float, float] | None
    """The correlation of the model's score with the outcome, adjusted for the signature and any covariates."""

    @classmethod
    def of(cls, rival: Rival, ours: Scores, evaluation: Evaluation) -> Self | None:
        """`rival` has a score for each of the study's samples. None where the headline metric is not defined."""
        study = evaluation.study
        # To count its no-calls as chance, as for the samples that lack its assay, would flatter the model.
        shared = [one.take(rival.called[one.rows]) for one in ours.rounds if rival.called[one.rows].any()]
        if not shared:
            return None
        ours = Scores(shared, {ours.headline.name: ours.headline} | ranking_metrics(ours.usual), ours.sampling)
        ours = within_cohorts(ours, study)
        metric = ours.headline
        if metric.name not in ours.metrics:
            return None
        rounds = [replace(one, prediction=Prediction(rival.scores[one.rows])) for one in ours.rounds]
        # It was not fitted to these samples, so each counts once, and no fold adds to its variance.
        joined = HeldOut.joined(rounds)
        first_places = np.unique(joined.rows, return_index=True)[1]
        once = replace(joined, folds=0 * joined.folds).take(first_places)
        theirs = Scores([once], ranking_metrics(ours.usual), Sampling(ours.sampling.units, ours.sampling.extremes))
        gap = ours.metrics[metric.name] - metric.measure(rounds)

        table = pa.table({"(signature)": rival.scores})
        if study.roles.covariates is not None:
            for name in study.roles.covariates.column_names:
                table = table.append_column(name, study.roles.covariates[name])
        cohorts = []
        if len(study.roles.cohorts) > 1:
            codes = np.unique(np.asarray(study.roles.cohort), return_inverse=True)[1]
            cohorts.append(Confounder("cohort", "batch", codes, 0.0, 1.0))
        adjusted = replace(study, roles=replace(study.roles, covariates=table))
        residuals = net_of(adjusted, evaluation.design, evaluation.results, cohorts)
        residuals = [one.take(rival.called[one.rows]) for one in residuals]
        added = correlation(residuals, ours.sampling) if residuals else None
        return cls(rival, ours, theirs, (gap, *ours.sampling.difference(metric, ours.rounds, rounds)), added)

    @property
    def n_samples(self) -> int:
        return len(self.theirs.rounds[0].rows)

    def as_json(self) -> dict[str, Any]:
        return {
            **published_record(self.rival.model, self.rival.not_found),
            **self.theirs.as_json(),
            "metric": self.ours.headline.name,
            "samples": self.n_samples,
            "model": self.ours.as_json(),
            "difference": list(self.difference),
            "partial_r": self.added and list(self.added),
        }


def published_record(model: PublishedModel, not_found: list[str]) -> dict[str, Any]:
    """How summary.json describes a published signature."""
    return {
        "name": model.pipeline.name,
        "scored_on": "values" if model.is_formula else "z-scores",
        "features": len(model.features),
        "not_found": not_found,
    }
