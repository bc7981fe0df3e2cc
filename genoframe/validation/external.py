"""Tests a finished model on cohorts that it has not seen: locked, and adapted to each without its outcomes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.errors import counted, listing
from ..base.outputs import Note
from ..data.dataset import Dataset
from ..model.adaptation import Adaptation, CannotAdapt
from ..model.admission import AbsentFeatures, without_infinity
from ..model.answers import Answers
from ..model.codes import with_training_codes
from ..model.model import Model
from ..model.observed import observed, with_means
from ..study.roles import Roles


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


def try_on(
    model: Model, data: Dataset, target: str | None, prevalence: Any, recode: Any = None, name: str | None = None
) -> Attempt:
    """Predict one cohort with the locked model and, where that can be done, with the model adapted to it."""
    notes = list(map(Note, data.notes))
    data = with_means(
        model.outcome, model.provenance["settings"], data.take(np.argsort(data.sample_ids)), target, notes
    )
    X, roles = model.match(data).X, model.fit.coding.read(with_training_codes(model.fit, data)[0].samples)
    y, known = observed(model.outcome, data, target, notes, recode, name)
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
