"""Columns of the sample and feature tables: their values as text, and their ids."""

from collections import Counter
from collections.abc import Iterable
from typing import Any
from unicodedata import normalize

import pyarrow as pa

from .errors import GenoframeError, suggest


def is_number_type(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def folded(label: str) -> str:
    """One key for the spellings of a label that differ in case or spacing."""
    return "".join(normalize("NFKC", label).split()).casefold()


def as_text(column: pa.ChunkedArray | pa.Array) -> list[str | None]:
    """A column's values as a user would type them (1.0 is "1"), with None for missing and blank."""
    return [_text(value) for value in column.to_pylist()]


def _text(value: object) -> str | None:
    if value is None or value != value:
        return None
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip() or None


def match_value(value: object, texts: Iterable[str | None], column: str) -> str:
    """The one of a column's `texts` that the user means by `value`."""
    known = sorted({text for text in texts if text is not None})
    wanted = _text(value) or ""
    for candidate in (wanted, wanted.removesuffix(".0")):
        if candidate in known:
            return candidate
    raise GenoframeError(f"No sample has '{value}' in the column '{column}'. {suggest(wanted, known)}")


def cells_of(table: pa.Table, name: str) -> list[Any]:
    """A column's values, or all None if the table lacks it."""
    return list(table[name].to_pylist()) if name in table.column_names else [None] * table.num_rows


def with_column(table: pa.Table, name: str, column: Any) -> pa.Table:
    """The table with this column replaced, or added at the end."""
    if name in table.column_names:
        return table.set_column(table.column_names.index(name), name, column)
    return table.append_column(name, column)


def repeated(ids: Iterable[str | None]) -> list[str]:
    return [name for name, count in Counter(ids).items() if count > 1 and name is not None]


def numbered(noun: str, length: int) -> list[str]:
    """Ids for things that have none. Padding makes the order of the ids the order of the matrix."""
    return [f"{noun}_{i + 1:0{len(str(length))}}" for i in range(length)]
