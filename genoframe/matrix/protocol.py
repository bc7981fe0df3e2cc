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
    """Of each column's known values. One that has none has a mean and a variance of 0, and NaN as its bounds."""

    counts: Array
    means: Array
    variances: Array
    lows: Array
    highs: Array


def packed_width(n_samples: int) -> int:
    return -(-n_samples // TILE) * TILE // 4


class Matrix(ABC):
    """Samples by features. A subset is a view: nothing is read or copied until its values are asked for.

    Indexing gives an array, in which the rows and the columns are picked independently. A subclass writes `read`.
    """

    ndim = 2
    by_column = False
    """Whether a column's values lie together."""

    def __init__(self, n_samples: int, n_features: int, dtype: Any) -> None:
        self.dtype, self._rows, self._columns = np.dtype(dtype), np.arange(n_samples), np.arange(n_features)
        self._whole: Matrix | None = None
        self._places, self._is_shared = (self._rows, self._columns), False
        self._forget()

    def _forget(self) -> None:
        self._kept: dict[Hashable, Any] = {}
        self._lock = RLock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_kept", "_lock")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forget()

    @abstractmethod
    def read(self, rows: Array, columns: Array) -> Array:
        """Those of the stored values, as a new C-ordered array."""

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
        """The size of `to_array()`."""
        return self.size * int(self.dtype.itemsize)

    @property
    def holds_calls(self) -> bool:
        """Whether values come as int8 calls, not as floats. Variants may also come as floats: their dosages."""
        return bool(self.dtype == np.int8)

    def take(self, rows: Array | slice = ALL, columns: Array | slice = ALL) -> Self:
        """A view of these rows and columns, in this order."""
        view = copy(self)
        view._rows, view._columns, view._is_shared = self._rows[rows], self._columns[columns], False
        if (whole := self if self._is_shared else self._whole) is not None:
            view._whole, view._places = whole, (self.places[0][rows], self.places[1][columns])
        return view

    def to_array(self) -> Array:
        """The values, as a new C-ordered array."""
        return self.read(self._rows, self._columns)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self.to_array(), dtype)

    def __getitem__(self, key: Any) -> Array:
        rows, columns = key if isinstance(key, tuple) else (key, ALL)
        rows, columns = self._rows[rows], self._columns[columns]
        return self.read(np.atleast_1d(rows), np.atleast_1d(columns)).reshape(*np.shape(rows), *np.shape(columns))

    def blocks(self, budget: int = 1 << 22) -> Iterator[tuple[slice, slice, Array]]:
        """Rows, columns and their values, in parts that are small and that follow the storage. Do not write to them."""
        n_rows, n_columns = self.shape
        for part in blocks(n_columns, n_rows, budget) if self.by_column else blocks(n_rows, n_columns, budget):
            rows, columns = (slice(0, n_rows), part) if self.by_column else (part, slice(0, n_columns))
            yield rows, columns, self._block(self._rows[rows], self._columns[columns])

    def _block(self, rows: Array, columns: Array) -> Array:
        return self.read(rows, columns)

    def packed(self, columns: Array | slice = ALL) -> Array:
        """Calls at two bits, as in a .bed file: a row of bytes for each column, padded with heterozygotes.

        Do not write to it.
        """
        values = self._block(self._rows, self._columns[columns])
        packed = np.empty((values.shape[1], packed_width(len(values))), np.uint8)
        _loops.pack(values if 1 in values.strides else values.copy(), packed)
        return packed

    def sharing(self) -> Self:
        """The same values, as the `whole` of every view that is taken from them."""
        view = copy(self)
        view._whole, view._is_shared = None, True
        return view

    @property
    def whole(self) -> Matrix:
        """The matrix that other fits also take their samples from, or else this one."""
        return self if self._whole is None else self._whole

    @property
    def places(self) -> tuple[Array, Array]:
        """The rows and the columns of `whole` that it has."""
        return (np.arange(len(self)), np.arange(self.shape[1])) if self._whole is None else self._places

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """What `make` gives, worked out once for this view.

        What is kept with a `whole` serves all folds, so each part must rest on one sample, or one pair, alone.
        """
        with self._lock:
            if key not in self._kept:
                self._kept[key] = make()
            found: Value = self._kept[key]
        return found

    def moments(self) -> Moments:
        """Those of each column. Do not write to them."""
        return self.once("moments", self._moments_of_calls if self.holds_calls else self._moments_of_floats)

    def _moments_of_calls(self) -> Moments:
        counts = np.empty((self.shape[1], 3), np.int64)
        for columns in blocks(self.shape[1], len(self), 1 << 24):
            _loops.count_codes(self.packed(columns), counts[columns])
        nones, twos, missing = counts.T
        known = len(self) - missing
        sizes, ones = np.maximum(known, 1), known - nones - twos
        # Whole numerators are the same whichever allele is counted.
        variances = (sizes * (nones + twos) - (twos - nones) ** 2) / sizes**2
        lows = np.select([nones > 0, ones > 0, twos > 0], [0, 1, 2], np.nan)
        highs = np.select([twos > 0, ones > 0, nones > 0], [2, 1, 0], np.nan)
        return Moments(known, (ones + 2 * twos) / sizes, variances, lows, highs)

    def _moments_of_floats(self) -> Moments:
        found = np.zeros((6, self.shape[1]))
        # Measured from the first sample, little cancels.
        found[0], found[4], found[5] = np.nan_to_num(self[0], posinf=0, neginf=0) if len(self) else 0, np.inf, -np.inf
        for _, columns, values in self.blocks(1 << 20):
            _loops.add_moments(np.ascontiguousarray(as_floats(values)), found[:, columns])
        origins, counts, sums, squares, lows, highs = found
        sizes, is_known = np.maximum(counts, 1), counts > 0
        variances = np.maximum(squares / sizes - (sums / sizes) ** 2, 0) * (lows < highs)
        means = np.where(lows == highs, lows, origins + sums / sizes)
        return Moments(
            counts.astype(int), means, variances, np.where(is_known, lows, np.nan), np.where(is_known, highs, np.nan)
        )
