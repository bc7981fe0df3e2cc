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


def _digits_offset(file: io.BufferedIOBase) -> int | None:
    """The offset in the file of the digits after the last `MARK`, or None if it has no mark."""
    for start in reversed(range(0, file.seek(0, os.SEEK_END), _PIECE)):
        file.seek(start)
        # The pieces overlap, as the mark may lie across two.
        within = file.read(_PIECE + len(MARK) - 1).rfind(MARK)
        if within >= 0:
            return start + within + len(MARK)
    return None


def _checksum(file: io.BufferedIOBase, offset: int) -> bytes:
    """The CRC-32, in hexadecimal, of all the file's bytes but the checksum's own digits at `offset`."""
    file.seek(0)
    checksum = 0
    for start in range(0, offset, _PIECE):
        checksum = zlib.crc32(file.read(min(_PIECE, offset - start)), checksum)
    file.seek(offset + _DIGITS)
    while piece := file.read(_PIECE):
        checksum = zlib.crc32(piece, checksum)
    return b"%08x" % checksum


def seal(path: Path) -> None:
    """Fill in the blank checksum of a finished file."""
    with path.open("r+b") as file:
        offset = _digits_offset(file)
        assert offset
        checksum = _checksum(file, offset)
        file.seek(offset)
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
        if (offset := _digits_offset(file)) is None:
            return
        file.seek(offset)
        if file.read(_DIGITS) != _checksum(file, offset):
            raise GenoframeError(
                "It is cut short or damaged: its checksum does not match. Copy it again, or convert the source again."
            )
