"""Tests a finished model on cohorts that it has not seen: locked, and adapted to each without its outcomes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Note
from ..data.dataset import Dataset
from ..model.adaptation import Adaptation, CannotAdapt
from ..model.admission import AbsentFeatures, without_infinity
from ..model.answers import Answers
from ..model.model import Model
from ..model.observed import observed, with_means
from ..outcomes.choice import choose_metrics
from ..stats.intervals import Sampling
from ..stats.prediction import HeldOut, Prediction
from ..stats.scores import CohortScores, Scores
from ..study.roles import Roles
from .baselines import correlation, predict_from, stacked
from .effects import Effects


@dataclass(frozen=True)
class Attempt:
    """One cohort, in the order of its ids, and the answers for it."""

    data: Dataset
    roles: Roles
    y: Array
    known: Array
    seen: Array
    """A mask of the samples that trained the model, or whose outcomes adapted it."""
    prepared: Array
    locked: Answers | None
    adapted: Answers | None
    adaptation: Adaptation | None
    notes: list[Note]
    neutral: Answers | None = None
    """If the model has covariates: its answers with those at their averages, adapted only if it must be."""

    @property
    def scored(self) -> Array:
        return np.asarray(self.known & ~self.seen)


def try_on(model: Model, data: Dataset, target: str | None, prevalence: Any) -> Attempt:
    """Predict one cohort with the locked model and, where that can be done, with the model adapted to it."""
    notes = list(map(Note, data.notes))
    data = with_means(
        model.outcome, model.provenance["settings"], data.take(np.argsort(data.sample_ids)), target, notes
    )
    X, roles = model.match(data).X, model.fit.coding.read(data.samples)
    y, known = observed(model.outcome, data, target, notes)
    seen = np.logical_or(*model.seen(X, data.sample_ids))
    if seen.any():
        named = f"{counted(int(seen.sum()), 'sample')} ({listing(np.array(data.sample_ids)[seen], 5)})"
        notes.append(Note(f"Not scored, as the model has learned from them: {named}.", warning=True))
    if not model.knows_its_samples:
        text = "The model has too few features to recognise its training samples. Make sure that none is among these."
        notes.append(Note(text, warning=True))
    here = locked = None
    try:
        if not model.fit.assay.is_heritable or prevalence is not None:
            here = model.adapt(data, prevalence=prevalence)
    except CannotAdapt as error:
        notes.append(Note(f"Not adapted. {error}", warning=True))
    try:
        locked = model.answer(data)
        notes += locked.notes
    except AbsentFeatures as error:
        if here is None:
            raise
        notes.append(Note(f"The locked model makes no call. {error}", warning=True))
    adaptation, X = here.adaptation if here else None, without_infinity(X)[0]
    prepared = np.where(np.isnan(X), np.nan, model.fit.prepared(X, roles)) if model.fit.assay.effects() else X
    notes += adaptation.notes if adaptation else []
    usable = model if locked or not here else here
    neutral = usable.answer(data, True) if model.fit.coding.covariates.levels else None
    return Attempt(
        data, roles, y, known, seen, prepared, locked, here.answer(data) if here else None, adaptation, notes, neutral
    )


class ValidationRecord(Scores):
    """How a finished model does on new cohorts.

    Attributes
    ----------
    metrics : dict of str to float
        Those of the locked model, that is the model as trained, over all new samples with an outcome. A no-call
        is scored as if predicted by chance.
    intervals : dict of str to (float, float)
        The 95% limits of each.
    adapted : Scores or None
        The same two for the model adapted to each cohort, without its outcomes. None if none could be adapted.
    """

    def __init__(self, model: Model, attempts: dict[str, Attempt], metrics: Mapping[str, Any]) -> None:
        self.model, self.attempts, parts = model, attempts, list(attempts.values())
        self._scored = np.concatenate([attempt.scored for attempt in parts])
        self._y = np.concatenate([attempt.y for attempt in parts])
        self._cohort = np.repeat(list(attempts), [len(attempt.y) for attempt in parts])
        if self._scored.sum() < 2:
            seen = sum(int((attempt.known & attempt.seen).sum()) for attempt in parts)
            cause = (
                f"the model has learned from {seen:,} of them" if seen else f"they lack a usable '{model.outcome.name}'"
            )
            raise GenoframeError(
                f"Fewer than two of the {len(self._y):,} samples can be scored: {cause}. "
                "Give other samples, or their outcomes (--samples, --target)."
            )
        weights = np.concatenate([attempt.roles.weights_or_ones for attempt in parts])
        keys = [(name, unit) for name, attempt in attempts.items() for unit in attempt.roles.units]
        sampling = Sampling(np.unique(keys, axis=0, return_inverse=True)[1].ravel(), model.outcome.extremes)
        rows = np.flatnonzero(self._scored)
        null = model.outcome.null(self._y[rows], weights[rows])
        definitions = choose_metrics(model.outcome, metrics, self._y[rows], parts[0].roles.weights is not None)

        def held_out(answers: list[Answers | None]) -> list[HeldOut]:
            found = [
                one.prediction.where(one.called, null) if one else null.take(np.zeros(len(attempt.y), int))
                for one, attempt in zip(answers, parts, strict=True)
            ]
            return [HeldOut(rows, self._y[rows], Prediction.joined(found).take(rows), weights[rows], 0 * rows)]

        super().__init__(held_out([attempt.locked for attempt in parts]), definitions, sampling)
        self._neutral = held_out([attempt.neutral for attempt in parts]) if parts[0].neutral else None
        self.adapted: Scores | None = None
        if any(attempt.adapted for attempt in parts):
            self.adapted = Scores(
                held_out([attempt.adapted or attempt.locked for attempt in parts]), definitions, sampling
            )

    @property
    def roles(self) -> dict[str, Any]:
        """Each sample's `cohort`, `groups` and coded `covariates`, and the `neutral` rounds, for `Outcome.outputs`."""
        coded = [self.model.fit.coding.keywords(attempt.roles)["covariates"] for attempt in self.attempts.values()]
        covariates = None if coded[0] is None else np.concatenate(coded)
        return {
            "cohort": self._cohort,
            "groups": self.sampling.units,
            "covariates": covariates,
            "neutral": self._neutral,
        }

    @cached_property
    def rival(self) -> Scores | None:
        """The scores of the covariates alone, fitted to these very samples, which favours them. None without any."""
        if self._neutral is None:
            return None
        (one,) = self.rounds
        table = pa.table({str(j): column for j, column in enumerate(self.roles["covariates"][one.rows].T)})
        found = predict_from(self.model.outcome, table, one.observed, one.weights, table)
        return Scores([replace(one, prediction=found.prediction)], self.definitions, self.sampling)

    @cached_property
    def gain(self) -> tuple[float, float, float] | None:
        """The locked model's headline metric less the `rival`'s, and its 95% limits. None without covariates."""
        if self.rival is None or (name := self.headline.name) not in self.rival.metrics:
            return None
        limits = self.sampling.difference(self.headline, self.rounds, self.rival.rounds)
        return self.metrics[name] - self.rival.metrics[name], *limits

    @cached_property
    def partial_r(self) -> tuple[float, float, float] | None:
        """The correlation of score and outcome, adjusted for covariates and cohorts, and its 95% limits; or None."""
        if self._neutral is None:
            return None
        (one,), cohort = self._neutral, self._cohort[self._neutral[0].rows]
        design = np.c_[self.roles["covariates"][one.rows], cohort[:, None] == np.unique(cohort)]
        values = np.c_[self.model.outcome.residuals(one.observed, design[:, :-1]), one.prediction.scores]
        left = values - design @ np.linalg.lstsq(design, values)[0]
        return correlation([stacked(one, np.where(np.abs(left).max(axis=0) > 1e-9, left, 0))], self.sampling)

    @cached_property
    def cohorts(self) -> dict[str, CohortScores]:
        """The scores of each cohort, by its name: `locked` as trained, and `adapted` to it."""
        found = {}
        for name, attempt in self.attempts.items():
            rows = np.flatnonzero(self._cohort == name)
            called = attempt.scored & (attempt.locked.called if attempt.locked else False)
            adapted = self.adapted.among(rows) if self.adapted and attempt.adapted else None
            found[name] = CohortScores(int(attempt.scored.sum()), int(called.sum()), self.among(rows), adapted)
        return found

    @property
    def notes(self) -> list[Note]:
        """The notes and warnings about each cohort. With several, each starts with its cohort's name."""
        are_several = len(self.attempts) > 1
        return [
            replace(note, text=f"{name}: {note.text}") if are_several else note
            for name, attempt in self.attempts.items()
            for note in dict.fromkeys(attempt.notes)
        ]

    @property
    def training_samples(self) -> list[str]:
        """The ids of the samples that the model has learned from, which are left out of every score."""
        return [
            str(name) for attempt in self.attempts.values() for name in np.array(attempt.data.sample_ids)[attempt.seen]
        ]

    @cached_property
    def effects(self) -> Effects | None:
        """Each feature's correlation with the outcome, in training and in each cohort, whose `table` lists them.

        It covers the model's 300 weightiest features. It is None unless the model is one of expression, and some cohort
        has four scored samples.
        """
        parts = {
            name: (attempt.prepared[attempt.scored], attempt.y[attempt.scored])
            for name, attempt in self.attempts.items()
            if attempt.scored.sum() > 3
        }
        return Effects.of(self.model, parts) if parts else None

    @cached_property
    def lost_features(self) -> pa.Table:
        """A table of the features whose effect is lost or reversed in a cohort, or that it does not measure."""
        if self.effects is None:
            return pa.table({"feature_id": pa.array([], pa.string())})
        table = self.effects.table
        return table.filter(~np.isin(table["fate"].to_pylist(), ("kept", "unclear")))

    @cached_property
    def predictions(self) -> pa.Table:
        """A table of each sample's outcome and prediction. The adapted model's columns start with `adapted_`."""
        tables = []
        for name, attempt in self.attempts.items():
            columns = {"sample_id": attempt.data.samples["sample_id"], "cohort": [name] * len(attempt.y)}
            known = pa.array(np.cumsum(attempt.known) - 1, mask=~attempt.known)
            columns |= {
                key: values.take(known) for key, values in self.model.outcome.decode(attempt.y[attempt.known]).items()
            }
            for prefix, answers in (("", attempt.locked), ("adapted_", attempt.adapted)):
                if answers:
                    columns |= {prefix + key: answers.table[key] for key in answers.table.column_names[1:]}
            columns["in_training"] = pa.array(attempt.seen, mask=~(attempt.seen | self.model.knows_its_samples))
            tables.append(pa.table(columns))
        return pa.concat_tables(tables, promote_options="default")

    def __repr__(self) -> str:
        lines = [
            f"{self.definitions[name].title}: {self.describe(name)}"
            + (f"; adapted {self.adapted.describe(name)}" if self.adapted else "")
            for name in self.metrics
        ]
        return "\n  ".join([f"Validation on {counted(int(self._scored.sum()), 'new sample')}", *lines])
