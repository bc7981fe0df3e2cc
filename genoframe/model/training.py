"""Fits the final model to all of a study's samples."""

from copy import copy
from dataclasses import replace

import numpy as np

from ..base.arrays import Array
from ..base.errors import GenoframeError, listing
from ..base.outputs import Note
from ..base.threads import one_blas_thread, thread_count
from ..learn.pipeline import Pipeline
from ..outcomes.operating import refuse_unreachable
from ..study.fitting import Evidence, fit_records
from ..study.prevalence import for_population
from ..study.settings import Settings
from ..study.study import Study
from .answers import answer, trusted
from .codes import training_codes, unclear_codes
from .formula_checks import FormulaChecks
from .model import Model, log
from .provenance import versions
from .recognition import Recognition


def train_study(pipeline: Pipeline, study: Study, settings: Settings) -> Model:
    """Fit the pipeline to all of a study's samples, but for any that is alone in its class."""
    entries = _entries(study)
    evidence = Evidence.of(study, entries)
    fit = fit_records(pipeline, study, evidence, thread_count(settings.n_jobs), settings.progress)
    codes = training_codes(study.origin, fit.coding.covariates.levels)
    coding = replace(fit.coding, missing_codes=codes, unclear_codes=unclear_codes(study.roles.covariates))
    # A copy of the assay has worked out all that was put off, and no longer refers to the training samples.
    fit = for_population(replace(fit, assay=copy(fit.assay), coding=coding), study, entries)
    matrix, roles = study.view(entries), study.roles.take(entries)
    if fit.rule and study.outcome.needs_held_out:
        predicted = answer(fit, trusted(matrix), roles).prediction.values
        refuse_unreachable(study.outcome.labels, fit.rule, np.asarray(predicted))
    # The records of new samples are summed up as those of training were.
    decided = {one.option: one.value for one in study.origin.decisions if one.option == "environment"}
    provenance = {
        "n_samples": len(entries),
        "class_counts": study.outcome.counts(study.y[entries]),
        "settings": settings.recorded() | decided,
        "seed": settings.seed,
        "checksum": study.checksum,
        "versions": versions(fit.pipeline) | versions(study.outcome) | versions(study.assay),
        "verdict": None,
    }
    heaviest = np.argsort(-fit.pipeline.shares(), kind="stable")
    with one_blas_thread():
        checks = FormulaChecks.of(fit, matrix, roles)
        recognition = Recognition.of(study, entries, heaviest, bool(settings.parents))
    model = Model(fit, provenance, recognition, checks)
    log(model.privacy_notes)
    return model


def _entries(study: Study) -> Array:
    """The entries to train on: all but any that is alone in its class, whose mean would be that sample's values."""
    outcome, ids = study.outcome, np.array(study.sample_ids)
    if not outcome.labels:
        return np.arange(len(ids))
    originals = {name: same[0] for same in study.repeated_ids for name in same}
    people = np.array([originals.get(name, name) for name in study.sample_ids])
    codes = outcome.strata(study.y)
    lone = [code for code in np.unique(codes) if len(np.unique(people[codes == code])) == 1]
    is_alone = np.isin(codes, lone)
    named = listing(f"{ids[codes == code][0]} ({outcome.labels[code]})" for code in lone)
    if len(np.unique(codes[~is_alone])) < 2:
        raise GenoframeError(
            "A model needs two classes of at least two samples each, and would give away the values of a sample that "
            f"is alone in its class: {named}. Add samples, or merge classes."
        )
    if lone:
        text = (
            "Left out of the final model, which would give away the values of a sample that is alone in its class: "
            f"{named}. The model never predicts such a class."
        )
        study.notes.append(Note(text, warning=True))
        log(study.notes[-1:])
    return np.flatnonzero(~is_alone)
