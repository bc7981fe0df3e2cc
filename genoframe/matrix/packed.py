"""Genotype calls at two bits each, in memory or in a file."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..base.arrays import Array, blocks
from ..base.errors import GenoframeError
from . import _loops
from .dense import DenseMatrix, is_run
from .protocol import ALL, Matrix, packed_width

STREAMED_BYTES = 64 << 20
"""From this size, packed calls go to other processes as the path of their file, and those of a .bed stay in it."""


class Source:
    """The bytes of packed calls: a row for each SNP. With a `path`, `load` gives them from that file."""

    def __init__(
        self, rows: Array | None, path: Path | None = None, load: Callable[[Path], Array] | None = None
    ) -> None:
        self.rows, self.path, self.load = rows, path and path.resolve(), load
        self.stamp = path and self._stamp()

    def _stamp(self) -> tuple[int, int] | None:
        return (
            (found.st_size, int(found.st_mtime))
            if self.path and self.path.is_file() and (found := os.stat(self.path))
            else None
        )

    def __call__(self) -> Array:
        if self.rows is not None:
            return self.rows
        assert self.path
        assert self.load
        if self._stamp() != self.stamp:
            raise GenoframeError(
                f"{self.path} has changed since it was read, or this machine cannot see it. Its genotypes are "
                "streamed, so leave it in place during a run, on a file system that all workers share."
            )
        rows = self.load(self.path)
        # A mapping is let go after each use, so that its pages do not add up.
        self.rows = None if isinstance(rows, np.memmap) else rows
        return rows

    def __getstate__(self) -> dict[str, Any]:
        is_large = self.path and self.rows is not None and self.rows.nbytes >= STREAMED_BYTES
        return vars(self) | ({"rows": None} if is_large else {})


class PackedMatrix(Matrix):
    """Calls as in a .bed file: 0 is two copies, 1 is missing, 2 is one copy and 3 is none, from the low bits."""

    by_column = True

    def __init__(self, source: Source, n_samples: int, n_features: int) -> None:
        super().__init__(n_samples, n_features, np.int8)
        self.source, self._n_stored, self._is_padded = source, n_samples, False

    @classmethod
    def of(cls, parts: Iterable[Matrix | Array], n_samples: int, n_features: int) -> "PackedMatrix":
        """In memory, from calls that come as one block of columns after another."""
        rows, done = np.empty((n_features, packed_width(n_samples)), np.uint8), 0
        for part in parts:
            matrix = part if isinstance(part, Matrix) else DenseMatrix(part)
            for columns in blocks(matrix.shape[1], n_samples, 1 << 24):
                rows[done:][columns] = matrix.packed(columns)
            done += matrix.shape[1]
        found = cls(Source(rows[:done]), n_samples, done)
        found._is_padded = True
        return found

    def _fill(self, loop: Callable[..., None], rows: Array, columns: Array, out: Array, axis: int) -> Array:
        rows, columns, in_a_row = np.ascontiguousarray(rows), np.ascontiguousarray(columns), is_run(rows)
        # The system maps some 64 kB around each SNP that is read.
        for part in blocks(len(columns), 1, 1024 if self.source.rows is None else 1 << 30) if len(rows) else ():
            loop(self.source(), rows, columns[part], in_a_row, out[:, part] if axis else out[part])
        return out

    def read(self, rows: Array, columns: Array) -> Array:
        return self._fill(_loops.unpack, rows, columns, np.empty((len(rows), len(columns)), np.int8), 1)

    def _block(self, rows: Array, columns: Array) -> Array:
        return self._fill(_loops.unpack, rows, columns, np.empty((len(rows), len(columns)), np.int8, "F"), 1)

    def packed(self, columns: Array | slice = ALL) -> Array:
        wanted, rows = self._columns[columns], self.source.rows
        if (
            rows is not None
            and self._is_padded
            and is_run(wanted)
            and len(self) == self._n_stored
            and is_run(self._rows)
        ):
            return rows[wanted[0] : wanted[-1] + 1]
        return self._fill(
            _loops.select, self._rows, wanted, np.empty((len(wanted), packed_width(len(self))), np.uint8), 0
        )

    def by_snp(self) -> Array:
        """The values as an array in Fortran's order, which is the quicker to fill."""
        return self._block(self._rows, self._columns)
