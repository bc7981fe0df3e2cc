"""The setting `recode`, by which a user states a cohort's own labels or unit. docs/cohorts.md gives its forms."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..assays.pooling import pooled_columns
from ..base.arrays import Array
from ..base.columns import as_text, folded, is_number, numbers_of, sample_column, with_column
from ..base.errors import GenoframeError, listing, suggest
from ..data.dataset import Dataset
from ..data.records import rows_of

AS_WRITTEN = "none"
"""The entry which declares that the cohorts agree, whatever their values suggest."""
DAYS_IN = {"hours": 1 / 24, "days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}


class Recoding(NamedTuple):
    """The changes to one column in one cohort or, with no `cohort`, in all samples."""

    column: str
    cohort: str | None
    changes: list[str]


def _pieces(entries: str | Sequence[str]) -> list[str]:
    """The entries of `recode`, split at their commas."""
    entries = [entries] if isinstance(entries, str) else entries
    if not (isinstance(entries, list | tuple) and all(isinstance(entry, str) for entry in entries)):
        raise GenoframeError("recode takes text such as 'label@b:1=0,2=1', or a list of such texts.")
    return [piece.strip() for entry in entries for piece in entry.split(",")]


def is_as_written(entries: str | Sequence[str]) -> bool:
    """Whether the user declares that the cohorts agree."""
    return AS_WRITTEN in _pieces(entries)


def columns_as_written(entries: str | Sequence[str]) -> set[str]:
    """The columns in which the user declares that the cohorts agree, by `COLUMN:none`."""
    return {match[1] for piece in _pieces(entries) if (match := re.fullmatch(f"([^@=]+):{AS_WRITTEN}", piece))}


def parse_recodings(entries: str | Sequence[str], columns: Collection[str] = ()) -> list[Recoding]:
    """Read `COLUMN@COHORT:CHANGE,CHANGE`. For one of `columns`, the cohort may be left out."""
    found: dict[tuple[str, str | None], list[str]] = {}
    place: tuple[str, str | None] | None = None
    # The command line splits its lists at commas, so a change may arrive apart from its column.
    for piece in _pieces(entries):
        if piece in (AS_WRITTEN, "") or columns_as_written(piece):
            continue
        named = [name for name in columns if piece.startswith(f"{name}:")]
        if match := re.fullmatch(r"(.+?)@(.+?):(.*)", piece):
            place, piece = (match[1], match[2]), match[3]
        elif named:
            column = max(named, key=len)
            place, piece = (column, None), piece[len(column) + 1 :]
        if place is None or not ("=" in piece or _factor(piece)):
            raise GenoframeError(
                f"--recode cannot read '{piece}'. It takes COLUMN@COHORT:CHANGE, as in label@b:1=0,2=1 or "
                "time@b:days=months or weight@b:/1000."
            )
        found.setdefault(place, []).append(piece)
    return [Recoding(*place, changes) for place, changes in found.items()]


def _factor(change: str) -> float | None:
    """What a change of unit multiplies by. None if it is another change."""
    old, _, new = (part.strip().lower().removesuffix("s") + "s" for part in change.partition("="))
    if old in DAYS_IN and new in DAYS_IN:
        return DAYS_IN[old] / DAYS_IN[new]
    if change[:1] in ("x", "*", "/") and is_number(change[1:]) and 0 < float(change[1:]) < np.inf:
        return 1 / float(change[1:]) if change[0] == "/" else float(change[1:])
    return None


def divisions(samples: pa.Table, named: str | None) -> list[dict[str, Array]]:
    """A mask of each cohort by its name: for the column that a run names, and for any that `concat` made."""
    found = []
    for column in dict.fromkeys([named, *pooled_columns(samples)]):
        if column in samples.column_names:
            labels = np.array([text or "" for text in as_text(samples[column])])
            found.append({label: labels == label for label in sorted(set(labels.tolist()) - {""})})
    return found


def cohort_members(samples: pa.Table, named: str | None) -> dict[str, Array]:
    """The masks of all `divisions` together."""
    return {name: rows for cohorts in reversed(divisions(samples, named)) for name, rows in cohorts.items()}


def recoded(data: Dataset, recodings: Sequence[Recoding], members: Mapping[str, Array], strict: bool = True) -> Dataset:
    """The data with the changes made in all its tables. If `strict`, a change that finds nothing is refused."""
    if not recodings:
        return data
    tables = {"samples": data.samples, **data.tables}
    for column, cohort, changes in recodings:
        holders = [key for key, table in tables.items() if column in table.column_names]
        if strict and not holders:
            sample_column(data.samples, column)
        if cohort is not None and cohort not in members:
            if not strict:
                continue
            remedy = suggest(cohort, list(members)) if members else "Name the column of the cohorts with --cohort."
            raise GenoframeError(f"--recode names the cohort '{cohort}', which no sample is in. {remedy}")
        seen: set[str] = set()
        for key in holders:
            table = tables[key]
            is_member = np.ones(len(table), bool)
            if cohort is not None:
                is_member = _rows_in(table, data.samples, cohort, members[cohort])
            seen.update(filter(None, as_text(table[column].filter(is_member))))
            tables[key] = with_column(table, column, _changed(table[column], column, is_member, changes))
        # A cohort may lack some of the labels, but not all.
        old = _new_labels(changes)
        if strict and seen and old and set(map(_key, old)).isdisjoint(map(_key, seen)):
            raise GenoframeError(
                f"--recode changes {listing(old)}, but '{column}' has only {listing(sorted(seen), 12)} there. "
                f"The units that it knows are {listing(DAYS_IN)}; for another, give a factor, as in /1000 or x2.54."
            )
    samples = tables.pop("samples")
    return data.with_tables(tables).described(samples, data.features, data.notes)


def _rows_in(table: pa.Table, samples: pa.Table, cohort: str, is_member: Array) -> Array:
    """A mask of a table's rows in the cohort. Those of individuals with no measurements name it themselves."""
    rows = rows_of(samples, table["sample_id"])
    found = (rows >= 0) & is_member[rows]
    for name in pooled_columns(table):
        found |= np.array([text == cohort for text in as_text(table[name])], bool)
    return np.asarray(found)


def _key(label: str) -> str:
    """A label as it is matched: folded, and without commas, which cannot be typed as they separate the changes."""
    return folded(label).replace(",", "")


def _new_labels(changes: Sequence[str]) -> dict[str, str]:
    """Each old label's new one. Changes of unit are left out."""
    pairs = [change.partition("=")[::2] for change in changes if not _factor(change)]
    return {old.strip(): new.strip() for old, new in pairs}


def _changed(column: pa.ChunkedArray, name: str, rows: Array, changes: Sequence[str]) -> pa.Array:
    """The column with the changes made in the masked `rows`: either new labels, or one change of unit."""
    labels = {_key(old): new for old, new in _new_labels(changes).items()}
    if len(labels) < len(changes):
        if len(changes) > 1:
            raise GenoframeError(
                f"--recode changes a value of '{name}' twice: {listing(changes)}. Give one unit, or each label once."
            )
        factors = np.where(rows, _factor(changes[0]) or 1, 1)
        return pa.array(numbers_of(column, name) * factors, from_pandas=True)
    texts = []
    for text, is_changed in zip(as_text(column), rows, strict=True):
        if text and is_changed:
            # An empty new label makes the value missing.
            text = labels.get(_key(text), text) or None
        texts.append(text)
    # The column gets the type that it would have had if its file had been written so.
    present = set(filter(None, texts))
    kind = pa.string()
    if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", text) for text in present):
        kind = pa.int64()
    elif all(map(is_number, present)):
        kind = pa.float64()
    elif present <= {"True", "False"}:
        kind = pa.bool_()
    return pa.array(texts, pa.string()).cast(kind)
