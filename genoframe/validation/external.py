"""Tests a finished model on cohorts that it has not seen: locked, and adapted to each without its outcomes."""

from __future__ import annotations

from collections.abc import Sequence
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
from ..model.resemblance import Matches, Resemblance
from ..outcomes.protocol import Outcome
from ..study.outliers_and_codes import far_from_others
from ..study.roles import Roles


class Request(NamedTuple):
    """The keywords of `validate` that bear on a single cohort."""

    target: str | None
    prevalence: Any = None
    recode: Any = None
    scale: str | None = None
    new_people: bool = False
    drop_outliers: Sequence[str] = ()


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


def _overlap_evidence(
    resemblance: Resemblance, matches: Matches, X: Array, ids: Array, residuals: Array, new: Array
) -> str:
    """Why the samples in the mask `new`, which the hashes did not find, seem to be training people; or ""."""
    rest = new & ~matches.same
    if matches.overlaps(new):
        return "their values have the pattern of the training samples' own"
    if resemblance.has_same_ids(X[rest], ids[rest].tolist(), residuals[rest]):
        return "they have the ids of training samples, and values that agree with those samples'"
    return ""


def _training_people(
    model: Model, X: Array, data: Dataset, y: Array, known: Array, request: Request, name: str | None, notes: list[Note]
) -> Array:
    """A mask of the samples that the model has learned from. It stops where they cannot be told from the others."""
    recognition, names = model._recognition, np.array(data.sample_ids)
    seen = np.logical_or(*recognition.copies(X, data.sample_ids, model.signature_columns, model._is_of_hybrids))
    if (resemblance := recognition.resemblance) and (known & ~seen).any():
        matches = resemblance.matches(X)
        own = np.c_[model.outcome.residuals(y[known])]
        residuals = np.zeros((len(y), own.shape[1]))
        residuals[known] = own
        evidence = _overlap_evidence(resemblance, matches, X, names, residuals, known & ~seen)
        if evidence and not request.new_people:
            where = f"In the cohort {name}: " if name else ""
            raise GenoframeError(
                f"{where}Many of these {len(y):,} samples seem to be the people "
                f"that the model was trained on, measured again or rescaled: {evidence}. A score on them would show "
                "its fit, not how well it predicts. Give only other people (--where). If these are other people, "
                "whose ids merely recur or who are very close kin, give --new-people."
            )
        if not request.new_people:
            seen |= matches.same
        if evidence:
            notes.append(Note(f"Scored as other people, as --new-people says, although {evidence}.", warning=True))
        elif (alike := matches.alike & ~seen).any():
            text = f"Scored as new, but much like a training sample: {listing(names[alike])}. Check who they are."
            notes.append(Note(text, warning=True))
    if model._is_of_hybrids:
        alike = recognition.copies(X, data.sample_ids, model.signature_columns)[0] & ~seen
        if alike.any():
            crosses = listing(names[alike])
            text = f"Scored as new crosses, by their parents' names, though much like trained ones: {crosses}."
            notes.append(Note(text))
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
        known[known] = ~far_from_others(
            y[known], ids, request.target or outcome.name, False, notes, request.drop_outliers
        )
    return data, y, known


def try_published(
    model: PublishedModel, outcome: Outcome, data: Dataset, request: Request, name: str | None = None
) -> Attempt:
    """Score one cohort by a published signature, which sees the cohort's values and none of its outcomes."""
    notes = list(map(Note, data.notes))
    measured = model.has_its_assay(data)
    if not measured.all():
        lacking = np.array(data.sample_ids)[~measured]
        text = f"Left out {counted(len(lacking), 'sample')} without the signature's assay: {listing(lacking, 5)}."
        data = data.take(measured)
        notes.append(Note(text, warning=True))
    data, y, known = _outcomes(model, outcome, data, request, name, notes)
    cohort_model = model.for_cohort(data, request.scale)
    answers = cohort_model.answer(data)
    adaptation = cohort_model.adaptation
    if adaptation:
        notes += adaptation.notes
    notes += answers.notes
    nobody = np.zeros(len(y), bool)
    return Attempt(data, answers.roles, y, known, nobody, answers.admission.X, answers, None, adaptation, notes)


def try_on(model: Model, data: Dataset, request: Request, name: str | None = None) -> Attempt:
    """Predict one cohort with the locked model and, where that can be done, with the model adapted to it."""
    notes, prevalence = list(map(Note, data.notes)), request.prevalence
    data, y, known = _outcomes(model, model.outcome, data, request, name, notes)
    X = model.match(data).X
    recoded = with_training_codes(model.fit, data)[0]
    roles = model.fit.coding.read(recoded.samples)
    seen = _training_people(model, X, data, y, known, request, name, notes)
    cohort_model = locked = None
    try:
        if not model.fit.assay.is_heritable or prevalence is not None:
            cohort_model = model.adapt(data, prevalence=prevalence)
    except CannotAdapt as error:
        notes.append(Note(f"Not adapted. {error}", warning=True))
    try:
        locked = model.answer(data)
        notes += locked.notes
    except AbsentFeatures as error:
        if cohort_model is None:
            raise
        notes.append(Note(f"The locked model makes no call. {error}", warning=True))
    adaptation = cohort_model.adaptation if cohort_model else None
    X = without_infinity(X)[0]
    prepared = np.where(np.isnan(X), np.nan, model.fit.prepared(X, roles)) if model.fit.assay.effects() else X
    if adaptation:
        notes += adaptation.notes
    usable = model if locked or not cohort_model else cohort_model
    neutral = usable.answer(data, True) if model.fit.coding.covariates.levels else None
    return Attempt(
        data,
        roles,
        y,
        known,
        seen,
        prepared,
        locked,
        cohort_model.answer(data) if cohort_model else None,
        adaptation,
        notes,
        neutral,
    )
