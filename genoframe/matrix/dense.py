"""A Matrix that is a NumPy array in memory."""

import numpy as np

from ..base.arrays import Array, gather, is_run
from .protocol import Matrix, Moments

TILE_COLUMNS = 2048
WIDEST_WHOLE_ROWS = 1 << 18


class DenseMatrix(Matrix):
    """A view of an array, which is not copied."""

    def __init__(self, values: Array) -> None:
        super().__init__(len(values), values.shape[1], values.dtype)
        self._values, self.by_column = values, values.flags.f_contiguous

    def read(self, rows: Array, columns: Array) -> Array:
        return gather(self._values, rows, columns)

    def _block(self, rows: Array, columns: Array) -> Array:
        if is_run(rows) and is_run(columns):
            return self._values[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return gather(self._values.T, columns, rows).T if self.by_column else self.read(rows, columns)

    def _moments_of_floats(self) -> Moments:
        width = self._values.shape[1]
        if self.by_column or self.shape[1] <= max(WIDEST_WHOLE_ROWS, width / 2):
            return super()._moments_of_floats()
        # The sums of such long rows do not stay in the cache, and nor do the rows if they are read in another order.
        tiles = [
            DenseMatrix(self._values[self._rows, start : start + TILE_COLUMNS]).moments()
            for start in range(0, width, TILE_COLUMNS)
        ]
        return Moments(*(np.concatenate(parts)[self._columns] for parts in zip(*tiles, strict=True)))


def as_matrix(X: Array | Matrix) -> Matrix:
    """Wrap an array as a `Matrix`, without copying it.

    Parameters
    ----------
    X : ndarray or Matrix of shape (n_samples, n_features)
        Floats, or int8 genotypes.

    Returns
    -------
    Matrix
        A view of the array. A `Matrix` is returned as it is.
    """
    return X if isinstance(X, Matrix) else DenseMatrix(X)
