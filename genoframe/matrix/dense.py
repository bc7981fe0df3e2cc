"""A Matrix that is a NumPy array in memory."""

from collections.abc import Iterator
from typing import Self

import numpy as np

from ..base.arrays import Array, blocks, gather, is_genotypes
from .protocol import Matrix


class DenseMatrix(Matrix):
    """`rows` and `columns` point into `values`; None is all of them."""

    def __init__(self, values: Array, rows: Array | None = None, columns: Array | None = None) -> None:
        self._values, self._is_whole = values, rows is None and columns is None
        self._rows = np.arange(values.shape[0]) if rows is None else rows
        self._columns = np.arange(values.shape[1]) if columns is None else columns

    @property
    def shape(self) -> tuple[int, int]:
        return len(self._rows), len(self._columns)

    @property
    def holds_calls(self) -> bool:
        return is_genotypes(self._values)

    @property
    def nbytes(self) -> int:
        return len(self._rows) * len(self._columns) * self._values.itemsize

    def take(self, rows: Array | slice = slice(None), columns: Array | slice = slice(None)) -> Self:
        return type(self)(self._values, self._rows[rows], self._columns[columns])

    def to_array(self) -> Array:
        return gather(self._values, self._rows, self._columns)

    def blocks(self) -> Iterator[tuple[slice, slice, Array]]:
        n_rows, n_columns = self.shape
        if self._values.flags.f_contiguous:
            parts = [(slice(0, n_rows), columns) for columns in blocks(n_columns, n_rows)]
        else:
            parts = [(rows, slice(0, n_columns)) for rows in blocks(n_rows, n_columns)]
        for rows, columns in parts:
            yield rows, columns, self._values[rows, columns] if self._is_whole else self.take(rows, columns).to_array()
