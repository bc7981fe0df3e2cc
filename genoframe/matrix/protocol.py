"""What the core and the steps ask of the measurements, however they are stored."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from copy import copy
from threading import RLock
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from ..base.arrays import Array, as_floats, blocks
from . import _loops

Value = TypeVar("Value")
ALL = slice(None)
TILE = 128
"""Packed rows are padded to whole tiles of so many calls."""


class Moments(NamedTuple):
    """Statistics of each column's known values. A column with none has mean and variance 0, and NaN as its bounds."""

    counts: Array
    means: Array
    variances: Array
    lows: Array
    highs: Array


def packed_width(n_samples: int) -> int:
    """The number of bytes in one SNP's packed row, with padding."""
    return -(-n_samples // TILE) * TILE // 4


class Matrix(ABC):
    """A lazy matrix of samples by features. A subset is a view, which reads nothing until its values are asked for.

    Indexing gives a NumPy array. Rows and columns are picked independently, so that `X[rows, columns]` is the whole
    rectangle. `numpy.asarray` reads all the values.

    Use `as_matrix` to wrap an array. A new form of storage is a subclass that implements `read`.

    Parameters
    ----------
    n_samples : int
        The number of stored rows.
    n_features : int
        The number of stored columns.
    dtype : data-type
        The type in which values are read: int8 for genotype calls, and otherwise float32 or float64.

    Attributes
    ----------
    by_column : bool
        Whether each column's values lie together in storage.

    Examples
    --------
    >>> import numpy as np
    >>> view = gf.as_matrix(np.arange(12.0).reshape(3, 4)).take(np.array([2, 0]), slice(2))
    >>> view.to_array().tolist()
    [[8.0, 9.0], [0.0, 1.0]]
    >>> view.moments().means.tolist()
    [4.0, 5.0]
    """

    ndim = 2
    by_column = False

    def __init__(self, n_samples: int, n_features: int, dtype: Any) -> None:
        self.dtype = np.dtype(dtype)
        # The stored rows and columns that this view shows.
        self._rows, self._columns = np.arange(n_samples), np.arange(n_features)
        # The shared matrix that this view was taken from, and the view's rows and columns in that.
        self._whole: Matrix | None = None
        self._places = (self._rows, self._columns)
        self._is_shared = False
        self._forget()

    def _forget(self) -> None:
        """Drop what `once` has kept. Every copy does so, since a new view has other values."""
        self._kept: dict[Hashable, Any] = {}
        self._lock = RLock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_kept", "_lock")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()

    @abstractmethod
    def read(self, rows: Array, columns: Array) -> Array:
        """Read values from storage. A subclass implements this; other code uses indexing or `to_array`.

        Parameters
        ----------
        rows : ndarray of int
            Positions among the stored rows, whatever this view shows.
        columns : ndarray of int
            Positions among the stored columns.

        Returns
        -------
        ndarray of shape (len(rows), len(columns))
            A new C-ordered array.
        """

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of samples and of features."""
        return len(self._rows), len(self._columns)

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def size(self) -> int:
        """The number of values."""
        return len(self._rows) * len(self._columns)

    @property
    def nbytes(self) -> int:
        """The size in bytes of the array that `to_array` would give."""
        return self.size * int(self.dtype.itemsize)

    @property
    def holds_calls(self) -> bool:
        """Whether the values are int8 genotype calls. Dosages are floats, and do not count."""
        return bool(self.dtype == np.int8)

    def take(self, rows: Array | slice = ALL, columns: Array | slice = ALL) -> Self:
        """Make a view of some rows and columns, without reading them.

        Parameters
        ----------
        rows : ndarray or slice, optional
            Positions in this view, in the order wanted, or a mask. By default, all the rows.
        columns : ndarray or slice, optional
            Likewise for the columns.

        Returns
        -------
        Matrix
            A view of the same storage.
        """
        view = copy(self)
        view._rows, view._columns = self._rows[rows], self._columns[columns]
        view._is_shared = False
        whole = self if self._is_shared else self._whole
        if whole is not None:
            view._whole = whole
            view._places = (self.places[0][rows], self.places[1][columns])
        return view

    def to_array(self) -> Array:
        """Read all the values of this view into memory.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            A new C-ordered array.
        """
        return self.read(self._rows, self._columns)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self.to_array(), dtype)

    def __getitem__(self, key: Any) -> Array:
        rows, columns = key if isinstance(key, tuple) else (key, ALL)
        rows, columns = self._rows[rows], self._columns[columns]
        return self.read(np.atleast_1d(rows), np.atleast_1d(columns)).reshape(*np.shape(rows), *np.shape(columns))

    def blocks(self, budget: int = 1 << 22) -> Iterator[tuple[slice, slice, Array]]:
        """Read the values in small blocks: of whole columns if `by_column`, and otherwise of whole rows.

        Parameters
        ----------
        budget : int, default=2**22
            The most values in one block, which always has at least one row or column.

        Yields
        ------
        rows : slice
            The block's rows in this view.
        columns : slice
            Its columns.
        values : ndarray
            Its values, which may share memory with the storage. Do not write to them.
        """
        n_rows, n_columns = self.shape
        if self.by_column:
            parts = ((slice(0, n_rows), columns) for columns in blocks(n_columns, n_rows, budget))
        else:
            parts = ((rows, slice(0, n_columns)) for rows in blocks(n_rows, n_columns, budget))
        for rows, columns in parts:
            yield rows, columns, self._block(self._rows[rows], self._columns[columns])

    def _block(self, rows: Array, columns: Array) -> Array:
        """Read values as `read` does, except that they may be in any memory order and may be the storage itself."""
        return self.read(rows, columns)

    def packed(self, columns: Array | slice = ALL) -> Array:
        """Get genotypes at two bits each, coded as in `PackedMatrix`. Only for a matrix that `holds_calls`.

        Parameters
        ----------
        columns : ndarray or slice, optional
            The SNPs wanted. By default, all.

        Returns
        -------
        ndarray of uint8
            A row of bytes for each SNP, padded with heterozygotes to a multiple of 128 samples. It may share memory
            with the storage, so do not write to it.
        """
        values = self._block(self._rows, self._columns[columns])
        packed = np.empty((values.shape[1], packed_width(len(values))), np.uint8)
        _loops.pack(values if 1 in values.strides else values.copy(), packed)
        return packed

    def sharing(self) -> Self:
        """Make a view whose own views all refer back to it, so that folds can share work through `once`.

        Returns
        -------
        Matrix
            The same values. It is the `whole` of every view that is taken from it.
        """
        view = copy(self)
        view._whole = None
        view._is_shared = True
        return view

    @property
    def whole(self) -> Matrix:
        """The shared matrix that this view was taken from (see `sharing`), or else this view itself."""
        return self if self._whole is None else self._whole

    @property
    def places(self) -> tuple[Array, Array]:
        """The positions of this view's rows, and of its columns, in `whole`."""
        if self._whole is None:
            return np.arange(len(self)), np.arange(self.shape[1])
        return self._places

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Compute something once for this view, and keep it. This is safe in threads.

        What is kept with `whole` serves every fold. So that nothing leaks from held-out samples, each part of it must
        depend on only one sample (such as its ranks) or one pair of samples.

        Parameters
        ----------
        key : hashable
            A name for the result, including any parameter that it depends on.
        make : callable
            A function of no arguments that computes it.

        Returns
        -------
        object
            What `make` returned when this key was first used.
        """
        with self._lock:
            if key not in self._kept:
                self._kept[key] = make()
            found: Value = self._kept[key]
        return found

    def moments(self) -> Moments:
        """Summarise each column's known values. The result is kept, so do not write to it.

        Returns
        -------
        Moments
            A named tuple of `counts`, `means`, `variances` (divided by the count), `lows` and `highs`, each of shape
            (n_features,). A column with no known value has a mean and a variance of 0, and NaN as its bounds.
        """
        return self.once("moments", self._moments_of_calls if self.holds_calls else self._moments_of_floats)

    def _moments_of_calls(self) -> Moments:
        counts = np.empty((self.shape[1], 3), np.int64)
        for columns in blocks(self.shape[1], len(self), 1 << 24):
            _loops.count_codes(self.packed(columns), counts[columns])
        zeros, twos, missing = counts.T
        known = len(self) - missing
        ones = known - zeros - twos
        sizes = np.maximum(known, 1)
        # Integer numerators are exactly the same whichever allele is counted.
        variances = (sizes * (zeros + twos) - (twos - zeros) ** 2) / sizes**2
        lows = np.select([zeros > 0, ones > 0, twos > 0], [0, 1, 2], np.nan)
        highs = np.select([twos > 0, ones > 0, zeros > 0], [2, 1, 0], np.nan)
        return Moments(known, (ones + 2 * twos) / sizes, variances, lows, highs)

    def _moments_of_floats(self) -> Moments:
        # The kernel adds to this one array, of which each statistic is a row.
        totals = np.zeros((6, self.shape[1]))
        origins, counts, sums, squares, lows, highs = totals
        lows[:], highs[:] = np.inf, -np.inf
        if len(self):
            # Summing differences from the first sample avoids cancellation in the variance.
            origins[:] = np.nan_to_num(self[0], posinf=0, neginf=0)
        for _, columns, values in self.blocks(1 << 20):
            _loops.add_moments(np.ascontiguousarray(as_floats(values)), totals[:, columns])
        sizes = np.maximum(counts, 1)
        is_known = counts > 0
        # A constant column gets exactly its value and no variance, whatever the rounding.
        variances = np.maximum(squares / sizes - (sums / sizes) ** 2, 0) * (lows < highs)
        means = np.where(lows == highs, lows, origins + sums / sizes)
        return Moments(
            counts.astype(int), means, variances, np.where(is_known, lows, np.nan), np.where(is_known, highs, np.nan)
        )
