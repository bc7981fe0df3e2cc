"""What a reader plugin returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import pyarrow as pa

from ..base.arrays import Array

SAMPLES_IN_ROWS = "samples-in-rows"
SAMPLES_IN_COLUMNS = "samples-in-columns"
ORIENTATIONS = (SAMPLES_IN_ROWS, SAMPLES_IN_COLUMNS)

BY_POSITION = {b"genoframe": b"rows have no ids"}
"""Schema metadata of a sheet whose format has no ids, so that its rows follow the order of the matrix."""


@dataclass
class Reading:
    """A file's content, where its format says which are the samples. The core checks the ids and joins the sheet."""

    X: Any
    """Samples by features: floats with NaN, int8 with `MISSING_CALL`, or a `PackedMatrix`."""
    samples: pa.Table
    """Has `sample_id`."""
    features: pa.Table
    """Has `feature_id`, which may be repeated or null."""
    kind: str | None = None
    notes: list[str] = field(default_factory=list)
    is_settled: bool = False
    """Whether it was a Dataset before, so that its ids and values are to be taken as they are."""
    tables: dict[str, pa.Table] = field(default_factory=dict)
    """A Dataset's `records` and `ungenotyped`, if it has them."""


@runtime_checkable
class Described(Protocol):
    """What a Reading and a Dataset have in common. A reader may return either."""

    X: Array
    samples: pa.Table
    features: pa.Table
    kind: Any
    notes: Any


@dataclass
class Grid:
    """A table that may lie either way round, and may hold more than measurements."""

    names: list[str]
    """The header."""
    values: Array
    """Rows by `names`, missing where a cell is text or its column is in `columns`. The core overwrites it."""
    columns: dict[int, pa.Array]
    """By position, the exact cells of the first column, of columns of text and of those set apart by name."""
    rows: dict[int, pa.Array] = field(default_factory=dict)
    """The same for rows."""
    decimal: str | None = None
    """The decimal mark, if `columns` and `rows` are raw text that may spell numbers."""
    notes: list[str] = field(default_factory=list)
    decode: Callable[[Reading], Reading] | None = None
    """If `values` are codes for the texts of calls: turns them into genotypes, once the samples are known."""
