"""The outcomes of new samples, read as the model's training read its own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import as_text, column_and_values, looks_numeric, match_value, stacked_tables, with_column
from ..base.errors import GenoframeError, listing
from ..base.outputs import Note
from ..base.registry import current_registry
from ..data.dataset import Dataset
from ..outcomes.classification import Classification
from ..outcomes.protocol import Outcome
from ..study.agreement import check_labels, check_new_outcomes, check_recoded_columns
from ..study.environments import NO_ENVIRONMENT
from ..study.hybrids import as_trained
from ..study.observed_values import gather_records
from ..study.preparation import encoded
from ..study.recoding import cohort_members, is_as_written, parse_recodings, recoded
from ..study.settings import Settings


def restated(
    trained: Outcome,
    run: Mapping[str, Any],
    data: Dataset,
    target: str | None,
    options: Mapping[str, Any],
    cohorts: Mapping[str, Array] | None = None,
) -> Dataset:
    """The data in the labels and unit of the training `run`, by the option `recode` or else by that run's own.

    `cohorts` are masks of the samples, by further names that the option may use.
    """
    data = as_trained(run, data)
    sources = _sources(data, options).values()
    own = dict.fromkeys([target or trained.name, *trained.columns[1:], *(source for source, _ in sources)])
    stated = parse_recodings(options.get("recode") or (), own)
    check_recoded_columns([one.column for one in stated], own)
    members = cohort_members(data.samples, run.get("cohort"))
    data = recoded(data, stated, {**members, **(cohorts or {})})
    settled = {one.column for one in stated} | {source for source, values in sources if values}
    stored = [one for one in parse_recodings(run.get("recode", ())) if one.column not in settled]
    return recoded(data, stored, members, strict=False)


def _sources(data: Dataset, options: Mapping[str, Any]) -> dict[str, tuple[str, list[str]]]:
    """For each option that names a further column of the outcome: that column, and any values given after "="."""
    return {name: column_and_values(given, data.samples) for name, given in options.items() if name != "recode"}


def renamed(trained: Outcome, data: Dataset, options: Mapping[str, Any]) -> Dataset:
    """The data with the outcome's further columns under their training names, and in their training codes."""
    record = current_registry().record_of(trained)
    for option, (source, values) in _sources(data, options).items():
        name = getattr(trained, option, None)
        if name not in trained.columns[1:] and not (name and record and option in record.column_options):
            raise GenoframeError(f"'{option}' names no column of the outcome '{trained.name}'. Leave it out.")
        column = data.column(source)
        if values:
            texts = as_text(column)
            wanted = [match_value(value, texts, source) for value in values]
            answers = pa.array([None if text is None else text in wanted for text in texts])
            column = trained.adopted(pa.table({option: answers}), option)
        elif source != name:
            column = trained.adopted(data.samples, source)
        data = data.described(with_column(data.samples, str(name), column), data.features, data.notes)
    return data


def in_training_terms(
    trained: Outcome,
    run: Mapping[str, Any],
    cohorts: Mapping[str, tuple[Dataset, set[str]]],
    target: str | None,
    options: Mapping[str, Any],
) -> dict[str, Dataset]:
    """Several new cohorts, `restated` and `renamed`. Each comes with the names by which `recode` may know it."""
    names = set[str]().union(*(own for _, own in cohorts.values()))
    restated_cohorts = {}
    for key, (data, own) in cohorts.items():
        masks = {name: np.full(data.shape[0], name in own) for name in sorted(names)}
        restated_cohorts[key] = restated(trained, run, data, target, options, masks)
    # One COLUMN=VALUE serves all the cohorts, so they must share its codes.
    if options.keys() - {"recode"} and not is_as_written(options.get("recode") or ()):
        samples = stacked_tables([data.samples for data in restated_cohorts.values()])
        owners = np.repeat(list(restated_cohorts), [data.shape[0] for data in restated_cohorts.values()])
        masks = {key.rpartition(": ")[2]: owners == key for key in restated_cohorts}
        check_labels(type(trained), samples, target or trained.name, options, masks)
    return {key: renamed(trained, data, options) for key, data in restated_cohorts.items()}


def with_means(
    trained: Outcome, run: Mapping[str, Any], data: Dataset, target: str | None, notes: list[Note]
) -> Dataset:
    """The data with one value of the outcome for each sample, made from any records as the training `run` did."""
    outcome = replace(trained, name=target or trained.name)
    known = {name for table in (data.samples, data.records or data.samples) for name in table.column_names}
    if not known.issuperset(outcome.columns):
        return data
    roles: dict[str, Any] = {
        key: [name for name in run.get(key, ()) if name in known] for key in ("covariates", "factors")
    }
    for key in ("environment", "weight"):
        # "site:year" is made of two columns.
        if (name := run.get(key)) and (name in {*known, NO_ENVIRONMENT} or known.issuperset(name.split(":"))):
            roles[key] = name
    settings = Settings.of(target=list(outcome.columns) if outcome.is_quantity else outcome.name, **roles)
    source: pa.Table = data.records if data.records and outcome.name in data.records.column_names else data.samples
    if (
        outcome.is_quantity
        and len(outcome.columns) == 1
        and source is not data.samples
        and (run.get("positive") or not looks_numeric(source[outcome.name]))
    ):
        outcome = Classification.of(source, outcome.name, run.get("positive"))
    if source is data.samples and (not outcome.is_quantity or outcome.encode(source)[1].sum() < 3):
        return data
    return gather_records(data, settings, lambda _: outcome, notes).data


def observed(
    trained: Outcome,
    data: Dataset,
    target: str | None,
    notes: list[Note],
    recode: Any = None,
    cohort: str | None = None,
) -> tuple[Array, Array]:
    """The samples' outcomes in the model's coding, and a mask of the known. Labels that it lacks are noted."""
    outcome = replace(trained, name=target or trained.name)
    y, known = encoded(outcome, data.samples)
    check_new_outcomes(outcome, data.samples, y, known, is_as_written(recode or ()), cohort)
    notes += outcome.notes(data.samples)
    texts = [as_text(data.column(name)) for name in outcome.columns]
    # A sample that has all the outcome's columns, and yet no outcome, has a label that the model lacks.
    strays = sorted({row[0] or "" for *row, usable in zip(*texts, known, strict=True) if all(row) and not usable})
    if strays:
        text = f"Not scored, because the model has no such class: samples labelled {listing(strays)}."
        notes.append(Note(text, warning=True))
    return y, known
