"""Noticing that a file has changed, without reading all of it.

The sign is the file's inode, size and times, including that of its last change of status. So a copy of the same size
and time is noticed, and `chmod` or a new hard link counts as a change too. Windows keeps no such time, and there a
rewrite that restores the other two goes unseen.
"""

import os
import platform
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from .errors import GenoframeError

_PIECES, _PIECE_BYTES = 16, 4096


class Stamp(NamedTuple):
    """What one machine says of a file. A program can set the time of modification back, but not that of the status."""

    device: int
    inode: int
    size: int
    modified_ns: int
    status_changed_ns: int


def stamp_of(path: Path) -> Stamp | None:
    """The file's stamp, or None if no regular file is there."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return Stamp(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _fingerprint(path: Path, stamp: Stamp | None) -> tuple[int, int, int] | None:
    """What all machines agree on: the size, the second of modification, and a checksum of pieces from end to end."""
    if stamp is None:
        return None
    checksum = 0
    last_start = max(stamp.size - _PIECE_BYTES, 0)
    try:
        with path.open("rb") as file:
            for piece in range(_PIECES):
                file.seek(last_start * piece // (_PIECES - 1))
                checksum = zlib.crc32(file.read(_PIECE_BYTES), checksum)
    except OSError:
        return None
    return stamp.size, stamp.modified_ns // 10**9, checksum


class WatchedFile:
    """A file of genotypes that will be read again, here or on another machine, and must stay as it is now."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._machine = platform.node()
        self._stamp = stamp_of(path)
        self._fingerprint = _fingerprint(path, self._stamp)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        stamp = stamp_of(self.path)
        if stamp is None or self._stamp is None:
            return
        # Another mount of the same storage may have its own inodes and coarser times, so it takes its own stamp.
        is_elsewhere = (platform.node(), stamp.device) != (self._machine, self._stamp.device)
        if is_elsewhere and _fingerprint(self.path, stamp) == self._fingerprint:
            self._machine, self._stamp = platform.node(), stamp

    def changed(self) -> GenoframeError:
        """The error for a file that is not what it was."""
        return GenoframeError(
            f"{self.path} has changed since it was read, or this machine cannot see it. Its genotypes are "
            "read from the file as needed, so leave it in place during a run, on storage that all workers share."
        )

    def check(self) -> None:
        """Raise GenoframeError if the file has changed."""
        if stamp_of(self.path) != self._stamp:
            raise self.changed()

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Vouch for what a block reads. If the file changed meanwhile, that takes the place of any other error."""
        self.check()
        try:
            yield
        finally:
            self.check()
