"""A matrix whose number of rows is not known beforehand."""

import numpy as np

import genoframe as gf
from genoframe.io import check_table_size

_BYTES_BETWEEN_CHECKS = 1 << 24


class GrowingMatrix:
    """Rows in a bytearray, which grows in place. They stay int8 for as long as all of them are calls."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._bytes = bytearray()
        self._next_check = 0
        self._dtype: type = np.int8

    @property
    def values(self) -> gf.Array:
        return np.frombuffer(self._bytes, self._dtype).reshape(-1, self._width)

    def append(self, rows: gf.Array) -> None:
        if self._dtype is np.int8 and not gf.is_genotypes(rows):
            self._bytes = bytearray(gf.as_floats(self.values).tobytes())
            self._dtype = np.float32
        if len(self._bytes) + rows.nbytes > self._next_check:
            check_table_size(len(self.values) + len(rows), self._width, np.dtype(self._dtype).itemsize)
            self._next_check = len(self._bytes) + _BYTES_BETWEEN_CHECKS
        if self._dtype is not np.int8:
            rows = gf.as_floats(rows).astype(np.float32, copy=False)
        self._bytes += rows.data


def narrowed(values: gf.Array) -> gf.Array:
    """The values as int8 calls if all are 0, 1, 2 or missing, and otherwise unchanged."""
    # The first few values rule out most measurements without a pass over the whole.
    for part in (values[:1, :200], values):
        if not ((part == 0) | (part == 1) | (part == 2) | np.isnan(part)).all():
            return values
    calls: gf.Array = np.nan_to_num(values, nan=gf.MISSING_CALL).astype(np.int8)
    return calls
