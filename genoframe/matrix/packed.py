"""Genotype calls at two bits each, in memory or in a file."""

import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..base.arrays import Array, blocks, is_run
from ..base.stamps import WatchedFile
from . import _loops
from .dense import DenseMatrix
from .protocol import ALL, Matrix, packed_width
from .streaming import FileRows

STREAMED_BYTES = 64 << 20
"""From this size in bytes, a .bed file is read as needed, and packed genotypes go to other processes as a path."""


class Source:
    """The bytes behind a `PackedMatrix`, held in memory or read from a file as needed.

    Calling it gives the bytes. If they must be read again and the file has changed, that raises `GenoframeError`.

    Parameters
    ----------
    rows : ndarray of uint8 or None
        The packed genotypes, with a row of at least `ceil(n_samples / 4)` bytes for each SNP. None to leave them in the
        file.
    path : pathlib.Path, optional
        The file that holds them. Required if `rows` is None.
    load : callable, optional
        A picklable function that gives `rows` from `path`. Required with `path`. If it returns a `numpy.memmap`, that
        only shows where the rows lie: they are fetched by plain reads, and are not kept.
    """

    def __init__(
        self, rows: Array | None, path: Path | None = None, load: Callable[[Path], Array] | None = None
    ) -> None:
        self.rows = rows
        self.path = path.resolve() if path else None
        self.load = load
        self._file = self.path and WatchedFile(self.path)
        self._stored: FileRows | None = None
        self._checksum: int | None = None

    def __call__(self) -> Array:
        found = self._locate()
        if not isinstance(found, FileRows):
            return found
        with self._reading():
            return found.read_all()

    def check(self) -> None:
        """Raise `GenoframeError` if the bytes are left in a file, and that has changed."""
        if self.rows is None and self._file:
            self._file.check()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Guard a read: if it fails, or the file changes, the error says that the file has changed."""
        assert self._file
        with self._file.unchanged():
            try:
                yield
            except (OSError, EOFError) as error:
                # On a network drive, a read may fail before the file's new status shows.
                raise self._file.changed() from error

    def _locate(self) -> Array | FileRows:
        """The bytes or, if they can stay in the file, their place."""
        if self.rows is not None:
            return self.rows
        if self._stored:
            return self._stored
        assert self._file
        assert self.load
        with self._reading():
            rows = self.load(self._file.path)
        if isinstance(rows, np.memmap):
            self._stored = FileRows.behind(rows)
            return self._stored or rows
        # The bytes may have come from another file of the set than the one that is watched.
        if self._checksum not in (None, zlib.crc32(rows.data)):
            raise self._file.changed()
        self.rows = rows
        return rows

    def _parts(self, samples: Array, snps: Array) -> Iterator[tuple[slice, Array, Array, Array]]:
        """Yields a slice of `snps`, packed bytes, and the places of the samples and of those SNPs in the bytes."""
        found = self._locate()
        if not isinstance(found, FileRows):
            yield slice(None), found, samples, snps
            return
        span = found.narrowed(int(samples.min()) // 4, int(samples.max()) // 4 + 1)
        samples = samples - 4 * span.start
        with self._reading():
            for part, packed, places in found.parts(snps, span):
                yield part, packed, samples, places

    def __getstate__(self) -> dict[str, Any]:
        if not self.path or self.rows is None or self.rows.nbytes < STREAMED_BYTES:
            return vars(self)
        if self._checksum is None:
            self._checksum = zlib.crc32(self.rows.data)
        return vars(self) | {"rows": None}


class PackedMatrix(Matrix):
    """A `Matrix` of genotypes that are stored at two bits each, as in a PLINK .bed file.

    Each byte holds four samples, starting from the low bits. The code 0 is two copies of the counted allele, 1 is
    missing, 2 is one copy and 3 is none. Values are read as int8.

    Parameters
    ----------
    source : genoframe.io.Source
        The packed bytes, with a row for each SNP.
    n_samples : int
        The number of samples.
    n_features : int
        The number of SNPs.

    Examples
    --------
    >>> import numpy as np
    >>> genotypes = np.array([[0, 1], [2, gf.MISSING_CALL], [1, 1]], np.int8)
    >>> gf.PackedMatrix.of([genotypes], 3, 2)[:, 0].tolist()
    [0, 2, 1]
    """

    by_column = True

    def __init__(self, source: Source, n_samples: int, n_features: int) -> None:
        super().__init__(n_samples, n_features, np.int8)
        self.source, self._n_stored, self._is_padded = source, n_samples, False

    @classmethod
    def of(cls, parts: Iterable[Matrix | Array], n_samples: int, n_features: int) -> "PackedMatrix":
        """Pack genotypes in memory, one block of SNPs at a time.

        Parameters
        ----------
        parts : iterable of ndarray or Matrix
            Blocks of int8 genotypes, each of shape (n_samples, n_snps_in_block), in the order of the SNPs.
        n_samples : int
            The number of rows of every block.
        n_features : int
            The most SNPs that the blocks hold in all.

        Returns
        -------
        PackedMatrix
            The blocks side by side, with as many columns as they turned out to have.
        """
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
        """Run a kernel over the columns, which lie along `axis` of `out`."""
        if not len(rows) or not len(columns):
            return out
        consecutive = is_run(rows)
        rows, columns = np.ascontiguousarray(rows), np.ascontiguousarray(columns)
        for part, packed, samples, snps in self.source._parts(rows, columns):
            loop(packed, samples, snps, consecutive, out[:, part] if axis else out[part])
        return out

    def read(self, rows: Array, columns: Array) -> Array:
        return self._fill(_loops.unpack, rows, columns, np.empty((len(rows), len(columns)), np.int8), 1)

    def _block(self, rows: Array, columns: Array) -> Array:
        return self._fill(_loops.unpack, rows, columns, np.empty((len(rows), len(columns)), np.int8, "F"), 1)

    def packed(self, columns: Array | slice = ALL) -> Array:
        wanted, stored = self._columns[columns], self.source.rows
        if stored is not None and self._is_padded and is_run(wanted) and self._has_all_samples_in_order():
            return stored[wanted[0] : wanted[-1] + 1]
        out = np.empty((len(wanted), packed_width(len(self))), np.uint8)
        return self._fill(_loops.select, self._rows, wanted, out, 0)

    def _has_all_samples_in_order(self) -> bool:
        return len(self) == self._n_stored and is_run(self._rows)

    def by_snp(self) -> Array:
        """Unpack the genotypes in Fortran order, which is quicker than `to_array`.

        Returns
        -------
        ndarray of int8 of shape (n_samples, n_features)
            A new array, in which each SNP's genotypes lie together.
        """
        return self._block(self._rows, self._columns)
