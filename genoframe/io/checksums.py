"""A checksum of all of a stored file's bytes, kept inside the file. A program that rewrites the file drops it."""

import io
import os
import zlib
from pathlib import Path

from ..base.errors import GenoframeError

MARK = b"genoframe-crc32="
BLANK = {"genoframe.checksum": MARK.decode() + "0" * 8}
"""Metadata for the file's last part, which `seal` fills in."""
_DIGITS = 8
# The file is read in pieces, since a memory map of one that is cut short meanwhile would end the process.
_PIECE = 1 << 18


def _place(file: io.BufferedIOBase) -> int | None:
    """Where the digits after the last mark start."""
    for start in reversed(range(0, file.seek(0, os.SEEK_END), _PIECE)):
        file.seek(start)
        if (found := file.read(_PIECE + len(MARK) - 1).rfind(MARK)) >= 0:
            return start + found + len(MARK)
    return None


def _checksum(file: io.BufferedIOBase, place: int) -> bytes:
    """The checksum of all bytes but its own digits."""
    file.seek(0)
    checksum = 0
    for start in range(0, place, _PIECE):
        checksum = zlib.crc32(file.read(min(_PIECE, place - start)), checksum)
    file.seek(place + _DIGITS)
    while piece := file.read(_PIECE):
        checksum = zlib.crc32(piece, checksum)
    return b"%08x" % checksum


def seal(path: Path) -> None:
    """Fill in the blank checksum of a finished file."""
    with path.open("r+b") as file:
        place = _place(file)
        assert place
        checksum = _checksum(file, place)
        file.seek(place)
        file.write(checksum)


def verify_checksum(path: Path) -> None:
    """Check a stored Dataset against the checksum that it holds. A file with no checksum passes.

    Parameters
    ----------
    path : Path
        A Parquet or Arrow file that is not empty.

    Raises
    ------
    GenoframeError
        If the checksum does not match.
    """
    with path.open("rb") as file:
        if (place := _place(file)) is None:
            return
        file.seek(place)
        if file.read(_DIGITS) != _checksum(file, place):
            raise GenoframeError(
                "It is cut short or damaged: its checksum does not match. Copy it again, or convert the source again."
            )
