"""Rows of bytes in a file, fetched by plain reads.

A memory map would end the process with SIGBUS if the file were cut short, whereas a read only comes back short.
"""

import io
import mmap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..base.arrays import Array, blocks

GAP_BYTES = 8192
"""Reading over a gap of up to this size is quicker than another call to the system."""
BUFFER_BYTES = 8 << 20


@dataclass(frozen=True)
class FileRows:
    """The place of `n_rows` rows of `width` bytes each, which follow one another from `offset` on."""

    path: Path
    offset: int
    n_rows: int
    width: int

    @classmethod
    def behind(cls, rows: np.memmap[tuple[int, ...], np.dtype[np.uint8]]) -> "FileRows | None":
        """Where a memory map's rows lie in its file, if they lie there as they are. No page of the map is touched."""
        whole = rows
        while isinstance(whole.base, np.memmap):
            whole = whole.base
        if not isinstance(whole.base, mmap.mmap) or not whole.filename or whole.mode == "c":
            return None
        if not rows.flags.c_contiguous:
            return None
        # A view reports the offset of the whole map.
        return cls(Path(whole.filename), whole.offset + rows.ctypes.data - whole.ctypes.data, *rows.shape)

    def read_all(self) -> Array:
        """Every row, in a new array."""
        rows = np.empty((self.n_rows, self.width), np.uint8)
        with self.path.open("rb", buffering=0) as file:
            _read_into(file, self.offset, rows.reshape(-1).data)
        return rows

    def narrowed(self, start: int, stop: int) -> range:
        """The bytes to fetch of each row, if only those from `start` to `stop` are needed."""
        if self.width - (stop - start) > GAP_BYTES:
            return range(start, stop)
        return range(self.width)

    def parts(self, wanted: Array, span: range) -> Iterator[tuple[slice, Array, Array]]:
        """Read a `span` of each of the `wanted` rows, some at a time.

        Yields a slice of `wanted`, a buffer, and the row of the buffer that holds each. The buffer is used again.
        """
        width = len(span)
        # Whole rows that are up to this far apart are read together with those between them.
        reach = 1 + GAP_BYTES // width if width == self.width else 0
        buffer = np.empty((0, width), np.uint8)
        with self.path.open("rb", buffering=0) as file:
            for part in blocks(len(wanted), width + GAP_BYTES, BUFFER_BYTES):
                firsts, counts, places = _runs(wanted[part], reach)
                ends = np.cumsum(counts)
                if ends[-1] > len(buffer):
                    buffer = np.empty((ends[-1], width), np.uint8)
                flat = buffer.reshape(-1).data
                start = 0
                offsets = self.offset + span.start + firsts.astype(np.int64) * self.width
                for offset, stop in zip(offsets.tolist(), (ends * width).tolist(), strict=True):
                    _read_into(file, offset, flat[start:stop])
                    start = stop
                yield part, buffer, places


def _runs(rows: Array, reach: int) -> tuple[Array, Array, Array]:
    """Cover rows with runs: each run's first row and its length, and each row's place once the runs are joined."""
    order = np.argsort(rows, kind="stable")
    ascending = rows[order]
    steps = np.diff(ascending)
    is_break = steps > reach
    if not is_break.any():
        return ascending[:1], ascending[-1:] - ascending[0] + 1, rows - ascending[0]
    breaks = np.flatnonzero(is_break)
    firsts = ascending[np.concatenate([[0], breaks + 1])]
    lasts = ascending[np.concatenate([breaks, [-1]])]
    # Once joined, each run starts straight after the one before.
    steps[breaks] = 1
    places = np.zeros(len(rows), np.intp)
    places[order[1:]] = np.cumsum(steps)
    return firsts, lasts - firsts + 1, places


def _read_into(file: io.FileIO, offset: int, target: memoryview) -> None:
    """Fill `target` with the file's bytes from `offset` on, which may take several reads, or raise EOFError."""
    file.seek(offset)
    while (count := file.readinto(target)) != len(target):
        if not count:
            raise EOFError
        target = target[count:]
