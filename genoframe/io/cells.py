"""What the text of a cell means: a number, a missing value or a word.

An empty cell, `NA`, `N/A`, `#N/A`, `NaN`, `null`, `.` and `?` are missing anywhere. So are `-`, `None`, `ND`, `<LOD`
and a spreadsheet's errors among measurements; and `[Not Available]`, `'--`, `not reported`, `unknown` and similar
phrases in sample columns. Measurements from text are held as float32, which keeps about seven digits. Sample columns
keep their full precision.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Array
from ..base.columns import NOT_STATED, is_number

NO_LABEL = ("", "NA", "na", "N/A", "n/a", "#N/A", "#NA", "<NA>", "NaN", "nan", "NAN", "NULL", "null", ".", "?")
# These can be classes (ER status "-", treatment "None"), so they are missing only among numbers.
NO_NUMBER = (
    *NO_LABEL,
    *("Na", "N/a", "N.A.", "n.a.", "Null", "None", "none", "missing", "ND", "n.d.", "\\N", "-", "--", "---"),
    *("\N{EN DASH}", "\N{EM DASH}", "-nan", "#DIV/0!", "#VALUE!", "#NUM!", "#NULL!", "#REF!", "#NAME?"),
    *("'--", "[Not Available]", "[Not Applicable]", "Filtered", "<LOD", "<LOQ", "BDL", "Undetermined"),
)
_NUMBER = r"(?i)^-?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity)$"
_SPACERS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"

_THOUSANDS_POINT = "\x02"
"""Stands for the point of 1.234,5 once the comma has become a point."""

_declared_words: ContextVar[tuple[str, ...]] = ContextVar("_declared_words", default=())


@contextmanager
def spelling_missing(words: tuple[str, ...]) -> Iterator[None]:
    """Within the block, these words too are missing values among numbers."""
    token = _declared_words.set(tuple(word for word in words if not is_number(word)))
    try:
        yield
    finally:
        _declared_words.reset(token)


def parse_numbers(cells: pa.Array, decimal: str = ".", precise: bool = False) -> tuple[Array, Array]:
    """Read cells of text as numbers, allowing for thousands separators and the usual spellings of missing values.

    Parameters
    ----------
    cells : pyarrow.Array of str
        The text of the cells.
    decimal : {".", ","}, default "."
        The decimal mark.
    precise : bool, default False
        Whether to return float64 rather than float32.

    Returns
    -------
    numbers : ndarray of float
        The value of each cell, or NaN if it is missing or a word.
    words : ndarray of bool
        Which cells are neither a number nor a missing value.

    Examples
    --------
    >>> import pyarrow as pa
    >>> from genoframe.io import parse_numbers
    >>> numbers, words = parse_numbers(pa.array(["1,5", "NA", "high"]), ",")
    >>> numbers.tolist(), words.tolist()
    ([1.5, nan, nan], [False, False, True])
    """
    floats = pa.float64() if precise else pa.float32()
    no_words = np.zeros(len(cells), bool)
    # Each attempt is slower than the one before, and nearly every block of a file stops at the first or second.
    if decimal == ".":
        with suppress(pa.ArrowInvalid):
            return cells.cast(floats).to_numpy(zero_copy_only=False), no_words
    cells = _without(pc.utf8_trim_whitespace(cells), NO_NUMBER + _declared_words.get())
    if decimal == ",":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", _THOUSANDS_POINT), ",", ".")
    with suppress(pa.ArrowInvalid):
        return cells.cast(floats).to_numpy(zero_copy_only=False), no_words
    cells = pc.replace_substring_regex(pc.replace_substring(cells, "\N{MINUS SIGN}", "-"), r"^\+", "")
    thousands_mark = "," if decimal == "." else _THOUSANDS_POINT
    spacer = f"[{_SPACERS}{thousands_mark}]"
    grouped = pc.match_substring_regex(cells, rf"^-?[1-9]\d{{0,2}}({spacer}\d{{3}})+(\.\d*)?$")
    cells = pc.if_else(grouped, pc.replace_substring_regex(cells, spacer, ""), cells)
    are_numbers = pc.match_substring_regex(cells, _NUMBER)
    numbers = pc.if_else(are_numbers, cells, None).cast(floats).to_numpy(zero_copy_only=False)
    return numbers, ~are_numbers.fill_null(True).to_numpy(zero_copy_only=False)


def stripped(cells: pa.Array) -> pa.Array:
    """Remove stray spaces, and the `="007"` that keeps a spreadsheet from reading an id as a number.

    Parameters
    ----------
    cells : pyarrow.Array of str
        The text of the cells.

    Returns
    -------
    pyarrow.Array of str
        The bare text. Nothing becomes null, so this suits ids.
    """
    return pc.replace_substring_regex(pc.utf8_trim_whitespace(cells), r'^="(.*)"$', r"\1")


def labels(cells: pa.Array) -> pa.Array:
    """Read cells of text as labels.

    Parameters
    ----------
    cells : pyarrow.Array of str
        The text of the cells.

    Returns
    -------
    pyarrow.Array of str
        The text without stray spaces, and null where it spells a missing value, as `NA` and `not reported` do.
    """
    cells = _without(stripped(cells), NO_LABEL)
    return pc.if_else(pc.match_substring_regex(cells, NOT_STATED), None, cells)


def typed(cells: pa.Array, decimal: str = ".") -> pa.Array:
    """Give a column of text its natural type.

    Parameters
    ----------
    cells : pyarrow.Array of str
        The text of the cells.
    decimal : {".", ","}, default "."
        The decimal mark.

    Returns
    -------
    pyarrow.Array
        int64 or float64 if every cell is a number or missing, and otherwise as from `labels`. A column with codes such
        as `007`, or numbers of 16 digits or more, stays text.

    Examples
    --------
    >>> import pyarrow as pa
    >>> from genoframe.io import typed
    >>> typed(pa.array(["61", "NA"])).to_pylist(), typed(pa.array(["007", "8"])).to_pylist()
    ([61, None], ['007', '8'])
    """
    cells = labels(cells)
    numbers, words = parse_numbers(cells, decimal, precise=True)
    known = ~np.isnan(numbers)
    if words.any() or not known.any():
        return cells
    # As numbers, these would lose their leading zeros or their last digits.
    are_codes = pc.match_substring_regex(cells, r"^(0\d+|\d{16,})$")
    if pc.any(are_codes).as_py():
        return cells
    column = pa.array(numbers, mask=~known)
    is_whole = (numbers[known] == np.rint(numbers[known])).all() and np.abs(numbers[known]).max() < 2**53
    return column.cast(pa.int64()) if is_whole else column


def tidy_column(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column from a typed source, with categories as plain values, text as `labels`, and null for NaN."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_dictionary(column.type):
        column = pa.array(column.to_pylist())
    if column.type in (pa.string(), pa.large_string(), pa.string_view()):
        return labels(column.cast(pa.string()))
    if pa.types.is_floating(column.type):
        return pc.if_else(pc.is_nan(column), None, column)
    return column


def annotation_column(cells: pa.Array, decimal: str | None) -> pa.Array:
    """A Grid's cells as a column of the sample or feature table. Text is typed only if the Grid has a `decimal`."""
    if decimal and cells.type == pa.string():
        return typed(cells, decimal)
    return tidy_column(cells)


def _without(cells: pa.Array, spellings: tuple[str, ...]) -> pa.Array:
    """The cells, with null in place of each of these spellings."""
    return pc.if_else(pc.is_in(cells, pa.array(spellings, cells.type)), None, cells)
