"""From the bytes of a text file, gzipped or not, to numbered lines."""

import codecs
import gzip
import io
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import charset_normalizer

import genoframe as gf
from genoframe.io import GZIP_START, MAX_LINE, check_expansion, stated_encoding

Line: TypeAlias = tuple[int, str]
"""A line's number, from 1, and its text."""

UTF8 = "utf-8-sig"
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SAMPLE_BYTES = 1 << 24
_CHUNK = 1 << 18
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
    if not stated_encoding.get():
        name = encoding.removesuffix("-sig")
        gf.decide("encoding", name, "It is the first that fits the bytes.", "encoding", is_routine=True)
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
