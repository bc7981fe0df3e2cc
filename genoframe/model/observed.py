"""The outcomes of new samples, read as the model's training read its own."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import as_text, column_and_values, looks_numeric, match_value, with_column
from ..base.errors import GenoframeError, listing
from ..base.outputs import Note
from ..data.dataset import Dataset
from ..outcomes.classification import Classification
from ..outcomes.protocol import Outcome
from ..study.gathering import gather_records
from ..study.preparation import encoded
from ..study.settings import Settings


def renamed(trained: Outcome, data: Dataset, columns: Mapping[str, str]) -> Dataset:
    """The data with the outcome's further columns under their training names. `COLUMN=VALUE` gives booleans."""
    for option, given in columns.items():
        if (name := getattr(trained, option, None)) not in trained.columns[1:]:
            raise GenoframeError(f"'{option}' names no column of the outcome '{trained.name}'. Leave it out.")
        source, values = column_and_values(given, data.samples)
        column = data.column(source)
        if values:
            texts = as_text(column)
            wanted = [match_value(value, texts, source) for value in values]
            column = pa.array([None if text is None else text in wanted for text in texts])
        elif source != name:
            column = trained.adopted(data.samples, source)
        data = data.described(with_column(data.samples, str(name), column), data.features, data.notes)
    return data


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
        if (name := run.get(key)) and (name in known or known.issuperset(name.split(":"))):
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


def observed(trained: Outcome, data: Dataset, target: str | None, notes: list[Note]) -> tuple[Array, Array]:
    """The samples' outcomes in the model's coding, and a mask of the known. Labels that it lacks are noted."""
    outcome = replace(trained, name=target or trained.name)
    y, known = encoded(outcome, data.samples)
    notes += outcome.notes(data.samples)
    texts = [as_text(data.column(name)) for name in outcome.columns]
    if strays := sorted({row[0] or "" for *row, usable in zip(*texts, known, strict=True) if all(row) and not usable}):
        text = f"Not scored, because the model has no such class: samples labelled {listing(strays)}."
        notes.append(Note(text, warning=True))
    return y, known
