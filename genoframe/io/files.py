"""Finds the reader for a file, and puts the file's name on whatever goes wrong."""

from __future__ import annotations

import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..base.errors import GenoframeError
from ..base.protocols import call
from ..base.registry import Component, current_registry

GZIP_START = b"\x1f\x8b"
PLAIN_TABLE = "csv"

# How a file starts, and the remedy.
_UNREADABLE = {
    (b"<!DOCTYPE", b"<!doctype", b"<html", b"<?xml"): "a web page or XML. Download the data file itself",
    (b"version https://git-lfs",): "a Git LFS pointer. Fetch the file with `git lfs pull`",
    (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf"): "compressed, but not by gzip. Unpack it first",
    (b"RDX2", b"RDX3", b"X\n\x00\x00"): "an R data file. Save the matrix from R with write.csv",
    (b"%PDF", b"\x89PNG"): "a document or a picture. Give the data file itself",
}


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Start the message of any GenoframeError in the block with the file's name."""
    try:
        yield
    except GenoframeError as error:
        if not is_path(source) or str(error).startswith(f"{source}"):
            raise
        raise GenoframeError(f"{source}: {error}") from error


def is_path(source: object) -> bool:
    return isinstance(source, str | os.PathLike)


def run_reader(path: Path, format: str | None, **keywords: Any) -> Any:
    """Call the file's reader with those keywords that it names."""
    if not path.exists() and Path(f"{path}.bed").is_file():
        path = Path(f"{path}.bed")
    if not path.is_file():
        problem = "It is a folder or a stream, not a file" if path.exists() else "There is no such file"
        raise GenoframeError(f"{problem}. Check the path.")
    name = format or "data"
    try:
        record = _choose_reader(path, format)
        name = record.name
        return call(record.load(), path, **keywords)
    except GenoframeError:
        raise
    except PermissionError as error:
        raise GenoframeError(f"Cannot open {error.filename}: permission denied. Change its permissions.") from error
    except MemoryError as error:
        raise GenoframeError("It does not fit in memory. Keep a part of it, or use a larger machine.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise GenoframeError(f"It is cut short or damaged ({error}). Copy or download it again.") from error
    except Exception as error:
        # Each library has its own exceptions for a bad file, and some raise a bare Exception.
        reason = " ".join(str(error).split())[:200].rstrip(".")
        raise GenoframeError(
            f"It cannot be read as {name} ({type(error).__name__}: {reason}). It may be cut short or damaged: "
            "copy or export it again. If it has another format, name that with --format."
        ) from error


def _choose_reader(path: Path, format: str | None) -> Component:
    registry = current_registry()
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(GZIP_START):
        with gzip.open(path) as unpacked:
            start = unpacked.read(64)
    if not start:
        raise GenoframeError("The file is empty. Copy or export it again.")
    if format is not None:
        return registry.get(format, "reader")
    name = path.name.lower().removesuffix(".gz").removesuffix(".bgz")
    claims = [
        (len(end), record) for record in registry.components("reader") for end in record.suffixes if name.endswith(end)
    ]
    by_name = max(claims, key=lambda claim: claim[0])[1] if claims else None
    # What follows would refuse XML, say, which another distribution's reader may well take.
    if by_name and by_name.origin != "genoframe":
        return by_name
    for starts, problem in _UNREADABLE.items():
        if start.lstrip().startswith(starts):
            raise GenoframeError(f"It is {problem}.")
    if name.endswith(".gfm"):
        raise GenoframeError("It is a model, not data. Check the order of the arguments.")
    start = start.removeprefix(b"\xef\xbb\xbf")
    by_start = next((record for record in registry.components("reader") if start.startswith(record.starts)), None)
    if by_name is None or (by_start and name.endswith(".txt")):
        return by_start or registry.get(PLAIN_TABLE, "reader")
    if by_start and by_start != by_name:
        raise GenoframeError(
            f"Its name says {by_name.name}, but it starts like {by_start.name} ({by_start.summary}). "
            f"Correct its ending, or give --format {by_start.name}."
        )
    return by_name
