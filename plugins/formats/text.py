"""From the bytes of a text file, gzipped or not, to numbered lines and to rows of cells."""

import codecs
import csv
import gzip
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import charset_normalizer
import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import GZIP_START, MAX_LINE, check_expansion, stated_encoding

from . import _cells

Line: TypeAlias = tuple[int, str]
"""A line's number, from 1, and its text."""

QUOTED_DELIMITER = "\x01"
"""Stands for a delimiter inside a cell, so that a row can be cut at every real one."""

UTF8 = "utf-8-sig"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SAMPLE_BYTES = 1 << 24
_CHUNK = 1 << 18
_MOST_LINES_IN_A_CELL = 50
_NOT_TEXT = "Check that its ending names its format; if it is text, save it as UTF-8 or give --encoding."


def read_lines(path: Path) -> Iterator[Line]:
    """Every line, without its ending."""
    return line_source(path)()


@dataclass(frozen=True)
class TextFile:
    """Each call goes through the lines again."""

    path: Path
    encoding: str

    def __call__(self) -> Iterator[Line]:
        return _lines(self.path, self.encoding)


def line_source(path: Path) -> TextFile:
    """For a reader that goes through the lines more than once."""
    with path.open("rb") as file:
        stream = unpacked(file)
        start = stream.read(_SAMPLE_BYTES)
        check_expansion(file.tell(), len(start))
    encoding = codecs.lookup(stated_encoding.get() or _encoding(start)).name
    return TextFile(path, UTF8 if encoding == "utf-8" else encoding)


def unpacked(file: io.BufferedReader) -> gzip.GzipFile | io.BufferedReader:
    return gzip.GzipFile(fileobj=file) if file.peek(2).startswith(GZIP_START) else file


def _lines(path: Path, encoding: str) -> Iterator[Line]:
    with path.open("rb") as file, unpacked(file) as stream, io.TextIOWrapper(stream, encoding) as text:
        number, unfinished = 1, list[str]()
        try:
            while chunk := text.read(_CHUNK):
                check_expansion(file.tell(), stream.tell())
                if "\0" in chunk:
                    raise gf.GenoframeError(f"It holds binary data on or after line {number:,}. {_NOT_TEXT}")
                *lines, rest = tidied(chunk).split("\n")
                if lines:
                    lines[0], unfinished = "".join([*unfinished, lines[0]]), []
                unfinished.append(rest)
                if len(unfinished) * _CHUNK > MAX_LINE:
                    raise gf.GenoframeError(
                        f"Line {number:,} is over the limit of {MAX_LINE:,} characters. Put the features in rows."
                    )
                yield from enumerate(lines, number)
                number += len(lines)
        except UnicodeDecodeError as error:
            raise gf.GenoframeError(
                f"Its encoding changes after line {number:,}. Save it as UTF-8, or correct --encoding."
            ) from error
        if last := "".join(unfinished):
            yield number, last


def tidied(text: str) -> str:
    """Text in which what looks the same is the same: accents are composed, and no-break spaces are spaces."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def _encoding(start: bytes) -> str:
    if start.isascii() and b"\0" not in start:
        return UTF8
    # The sample may end inside a character.
    whole = start if len(start) < _SAMPLE_BYTES else start.rstrip(bytes(range(128, 256)))
    matches = charset_normalizer.from_bytes(whole, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False)
    # The library ranks by how much the text looks like prose, which says nothing about a table of numbers.
    fitting = [name for name in _ENCODINGS if any(name in match.could_be_from_charset for match in matches)]
    if not fitting:
        raise gf.GenoframeError(f"It is not text in a known encoding. {_NOT_TEXT}")
    return fitting[0]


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
    text, row_starts = np.frombuffer(data, np.uint8), np.frombuffer(offsets, np.int32, len(rows) + 1)
    # No text holds more cells than bytes and rows.
    n_cells = min(len(rows) * width, len(text) + len(rows))
    cells, starts = np.empty_like(text), np.empty(n_cells + np.diff(row_starts).max() + 2, np.int32)
    if _cells.split(text, row_starts, ord(delimiter), width, cells, starts) >= 0:
        return None
    return pa.Array.from_buffers(pa.string(), n_cells, [None, pa.py_buffer(starts), pa.py_buffer(cells)])


def _single_spaced(line: str) -> str:
    line = line.replace("\t", " ")
    return " ".join(line.split()) if "  " in line else line


def _unquote(number: int, line: str, remaining: Iterator[Line], delimiter: str) -> str:
    if delimiter == " ":
        line = _single_spaced(line).strip()
    for n_joined in range(_MOST_LINES_IN_A_CELL):
        # Usually only the id is quoted, and the numbers after it need no parsing here.
        cut = line.find(delimiter, line.rfind('"'))
        head, rest = (line, "") if cut < 0 else (line[:cut], line[cut:])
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
