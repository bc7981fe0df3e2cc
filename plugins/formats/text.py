"""Text for the readers: a file's numbered lines, and from those its rows of cells."""

import csv
import re
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

import genoframe as gf

from ..shared.lines import UTF8, Line, TextFile, line_source, read_lines, tidied, unpacked
from . import _cells

__all__ = [
    "QUOTED_DELIMITER",
    "UTF8",
    "Line",
    "TextFile",
    "cells_in",
    "line_source",
    "read_lines",
    "read_rows",
    "split_rows",
    "tidied",
    "unpacked",
]

QUOTED_DELIMITER = "\x01"
"""Stands for a delimiter inside a cell, so that a row can be cut at every real one."""

_MOST_LINES_IN_A_CELL = 50


def read_rows(lines: Iterable[Line], delimiter: str) -> Iterator[Line]:
    """The lines that hold something, without their quotes. A space as the delimiter means any run of white space."""
    is_blank = re.compile(rf"[\s{re.escape(delimiter)}]*").fullmatch
    remaining = iter(lines)
    for number, line in remaining:
        if '"' in line:
            line = _unquote(number, line, remaining, delimiter)
        elif delimiter == " ":
            line = _single_spaced(line).strip()
        if not is_blank(line):
            yield number, line


def cells_in(row: str, delimiter: str) -> list[str]:
    """The cells of a row from `read_rows`, without stray spaces."""
    return [cell.replace(QUOTED_DELIMITER, delimiter).strip() for cell in row.split(delimiter)]


def split_rows(rows: list[str], delimiter: str, width: int) -> pa.Array | None:
    """The cells of all the rows as one array, or None if some row has not `width` of them."""
    if not any(rows):
        return pa.array(rows, pa.string()) if width == 1 or not rows else None
    _, offsets, data = pa.array(rows, pa.string()).buffers()
    text = np.frombuffer(data, np.uint8)
    row_starts = np.frombuffer(offsets, np.int32, len(rows) + 1)
    # No text holds more cells than bytes and rows.
    n_cells = min(len(rows) * width, len(text) + len(rows))
    cells = np.empty_like(text)
    starts = np.empty(n_cells + np.diff(row_starts).max() + 2, np.int32)
    if _cells.split(text, row_starts, ord(delimiter), width, cells, starts) >= 0:
        return None
    return pa.Array.from_buffers(pa.string(), n_cells, [None, pa.py_buffer(starts), pa.py_buffer(cells)])


def _single_spaced(line: str) -> str:
    line = line.replace("\t", " ")
    return " ".join(line.split()) if "  " in line else line


def _unquote(number: int, line: str, remaining: Iterator[Line], delimiter: str) -> str:
    """A row without its quotes, and with `QUOTED_DELIMITER` for each delimiter within them.

    If a quoted cell runs over several lines, those are taken from `remaining`.
    """
    if delimiter == " ":
        line = _single_spaced(line).strip()
    for n_joined in range(_MOST_LINES_IN_A_CELL):
        # Usually only the id is quoted, and the numbers after it need no parsing here.
        cut = line.find(delimiter, line.rfind('"'))
        head, rest = (line, "") if cut < 0 else (line[:cut], line[cut:])
        # The added cell comes out on its own only if every quotation mark before it is closed.
        *cells, end = next(csv.reader([f"{head}{delimiter}end"], delimiter=delimiter, skipinitialspace=True))
        if end == "end":
            if n_joined and delimiter == "\t" and any("\t" in cell for cell in cells):
                break  # Two stray quotes have swallowed the rows between them.
            return delimiter.join(cell.replace(delimiter, QUOTED_DELIMITER) for cell in cells) + rest
        if (following := next(remaining, None)) is None:
            break
        line = f"{line} {following[1]}"
    raise gf.GenoframeError(
        f"Line {number:,} opens a quotation mark and does not close it. Remove the mark, or if the file is cut short, "
        "copy it again."
    )
