"""Tests a finished model on cohorts that it has not seen: locked, and adapted to each without its outcomes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..base.arrays import Array
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Note
from ..data.dataset import Dataset
from ..model.adaptation import Adaptation, CannotAdapt
from ..model.admission import AbsentFeatures, without_infinity
from ..model.answers import Answers
from ..model.codes import with_training_codes
from ..model.model import Model
from ..model.observed import observed, with_means
from ..model.published import PublishedModel, Standardisation
from ..outcomes.protocol import Outcome
from ..study.numbers import far_from_others
from ..study.roles import Roles


class TrainingPeople(Exception):
    """A cohort consists largely of the model's training people. The message is the evidence."""


class Request(NamedTuple):
    """The keywords of `validate` that bear on a single cohort."""

    target: str | None
    prevalence: Any = None
    recode: Any = None
    scale: str | None = None
    new_people: bool = False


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
    adaptation: Adaptation | Standardisation | None
    notes: list[Note]
    neutral: Answers | None = None
    """If the model has covariates: its answers with those at their averages, adapted only if it must be."""

    @property
    def scored(self) -> Array:
        return np.asarray(self.known & ~self.seen)


def _training_people(
    model: Model, X: Array, ids: list[str], y: Array, known: Array, new_people: bool, notes: list[Note]
) -> Array:
    """A mask of the samples that the model has learned from. It stops where they cannot be told from the others."""
    recognition, names = model._recognition, np.array(ids)
    seen = np.logical_or(*recognition.copies(X, ids, model.signature_columns))
    if (resemblance := recognition.resemblance) and not new_people:
        matches = resemblance.matches(X)
        again, rest = matches.same & ~seen, known & ~seen & ~matches.same
        if 2 * again.sum() > len(ids) or matches.are_many_near(rest):
            raise TrainingPeople("each have the profile of a training sample")
        if rest.any() and resemblance.has_same_ids(X[rest], names[rest].tolist(), model.outcome.residuals(y[rest])):
            raise TrainingPeople("have both the ids of training samples and, in all, their values")
        seen |= again
        if (alike := matches.alike & ~seen).any():
            text = (
                f"Scored as new, but much like a training sample: {listing(names[alike])}. "
                "Make sure that they are other people."
            )
            notes.append(Note(text, warning=True))
    if seen.any():
        named = f"{counted(int(seen.sum()), 'sample')} ({listing(names[seen], 5)})"
        notes.append(Note(f"Not scored, as the model has learned from them: {named}.", warning=True))
    if not model.knows_its_samples:
        text = "The model has too few features to recognise its training samples. Make sure that none is among these."
        notes.append(Note(text, warning=True))
    return np.asarray(seen)


def _outcomes(
    model: Model, outcome: Outcome, data: Dataset, request: Request, name: str | None, notes: list[Note]
) -> tuple[Dataset, Array, Array]:
    """The data in the order of their ids, their outcomes, and a mask of the usable ones."""
    data = data.take(np.argsort(data.sample_ids))
    data = with_means(outcome, model.provenance["settings"], data, request.target, notes)
    y, known = observed(outcome, data, request.target, notes, request.recode, name)
    if outcome.is_quantity and outcome.measured(y) is None and known.any():
        ids, known = np.array(data.sample_ids)[known], known.copy()
        known[known] = ~far_from_others(y[known], ids, request.target or outcome.name, False, notes)
    return data, y, known


def try_published(
    model: PublishedModel, outcome: Outcome, data: Dataset, request: Request, name: str | None = None
) -> Attempt:
    """Score one cohort by a published signature, which sees the cohort's values and none of its outcomes."""
    notes = list(map(Note, data.notes))
    data, y, known = _outcomes(model, outcome, data, request, name, notes)
    here = model.for_cohort(data, request.scale)
    answers, found = here.answer(data), here.adaptation
    notes += [*(found.notes if found else []), *answers.notes]
    nobody = np.zeros(len(y), bool)
    return Attempt(data, answers.roles, y, known, nobody, answers.admission.X, answers, None, found, notes)


def try_on(model: Model, data: Dataset, request: Request, name: str | None = None) -> Attempt:
    """Predict one cohort with the locked model and, where that can be done, with the model adapted to it."""
    notes, prevalence = list(map(Note, data.notes)), request.prevalence
    data, y, known = _outcomes(model, model.outcome, data, request, name, notes)
    X, roles = model.match(data).X, model.fit.coding.read(with_training_codes(model.fit, data)[0].samples)
    try:
        seen = _training_people(model, X, data.sample_ids, y, known, request.new_people, notes)
    except TrainingPeople as evidence:
        raise GenoframeError(
            f"{f'In the cohort {name}: ' if name else ''}These seem to be the people that the model was trained on, "
            f"measured again or rescaled: too many of the {len(y):,} samples {evidence}. A score on them would show "
            "its fit, not how well it predicts. Give only other people (--where). If these are other people, and "
            "only their ids recur, give --new-people."
        ) from None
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
