"""Array types, and helpers that treat int8 genotypes and floats alike."""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
"""A NumPy array of any shape and type."""

MISSING_CALL = -127
"""The value of a missing genotype (a no-call) in an int8 matrix."""
CACHE_LINE = 64
"""The size of a processor's cache line, in bytes."""


def is_genotypes(X: Any) -> bool:
    """Tell whether a matrix holds genotype calls, which are the only data that genoframe keeps as int8.

    Parameters
    ----------
    X : ndarray or Matrix
        Any values. Only their type is looked at.

    Returns
    -------
    bool
        True for int8. False for floats, even if they are allele dosages.
    """
    return bool(getattr(X, "dtype", None) == np.int8)


def is_matrix(X: Any) -> bool:
    """Whether it is a `Matrix`, which this layer cannot import."""
    return hasattr(type(X), "moments") and hasattr(type(X), "sharing")


def as_floats(X: Any) -> Array:
    """Convert int8 genotypes to floats, and leave any other array as it is.

    Parameters
    ----------
    X : ndarray or Matrix
        Genotypes or measurements. A `Matrix` is read into memory.

    Returns
    -------
    ndarray
        Genotypes as float32, with NaN for no-calls. Any other array is returned without a copy.

    Examples
    --------
    >>> import numpy as np
    >>> gf.as_floats(np.array([[0, 2, gf.MISSING_CALL]], np.int8)).tolist()
    [[0.0, 2.0, nan]]
    """
    X = np.asarray(X) if is_matrix(X) else X
    if not is_genotypes(X):
        return cast("Array", X)
    floats: Array = X.astype(np.float32)
    floats[X == MISSING_CALL] = np.nan
    return floats


def is_missing(X: Array) -> Array:
    """Find the missing values, in genotypes or in floats.

    Parameters
    ----------
    X : ndarray
        int8 genotypes, in which `MISSING_CALL` is missing, or floats, in which NaN is.

    Returns
    -------
    ndarray of bool
        A mask with the shape of `X`.
    """
    mask: Array = X == MISSING_CALL if is_genotypes(X) else np.isnan(X)
    return mask


def blocks(length: int, item_size: int, budget: int = 1 << 22) -> Iterator[slice]:
    """Cut a range of rows or columns into slices, to keep temporary arrays small.

    Parameters
    ----------
    length : int
        The number of rows or columns.
    item_size : int
        The number of values in each.
    budget : int, default=2**22
        The most values in one slice. A slice always has at least one row or column.

    Returns
    -------
    iterator of slice
        Consecutive slices that cover `range(length)`.

    Examples
    --------
    >>> list(gf.blocks(5, 100, budget=300))
    [slice(0, 3, None), slice(3, 5, None)]
    """
    step = max(1, budget // max(1, item_size))
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def aligned(shape: int | tuple[int, ...], dtype: Any, *, zeroed: bool = True) -> Array:
    """Allocate an array that starts on a 64-byte cache line, and shares no line with another array.

    This keeps a kernel's vector loads within one line, and keeps threads from slowing each other by false sharing.

    Parameters
    ----------
    shape : int or tuple of int
        The shape of the array.
    dtype : data-type
        The type of its values.
    zeroed : bool, default=True
        Whether to fill it with zeros. If False, its contents are arbitrary.

    Returns
    -------
    ndarray
        A new C-ordered array.
    """
    size = math.prod(shape if isinstance(shape, tuple) else (shape,)) * np.dtype(dtype).itemsize
    allocate = np.zeros if zeroed else np.empty
    memory = allocate(size + 2 * CACHE_LINE, np.uint8)
    offset = -memory.ctypes.data % CACHE_LINE
    return np.ndarray(shape, dtype, memory, offset)


def is_run(positions: Array) -> bool:
    """Whether the positions are consecutive and ascending, so that a slice can stand for them."""
    return (
        len(positions) > 0
        and positions[-1] - positions[0] == len(positions) - 1
        and bool((np.diff(positions) == 1).all())
    )


def gather(X: Array, rows: Array, columns: Array) -> Array:
    """Copy some rows and columns of an array, as `X[rows][:, columns]` does but without the large temporary.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        An array in C or Fortran order.
    rows : ndarray of int
        The positions of the rows, in the order wanted.
    columns : ndarray of int
        The positions of the columns, from 0 to `n_features - 1`. They are not checked.

    Returns
    -------
    ndarray of shape (len(rows), len(columns))
        A new C-ordered array, of the type of `X`.
    """
    if not X.flags.f_contiguous and is_run(columns):
        return np.ascontiguousarray(X[rows, columns[0] : columns[-1] + 1])
    result = np.empty((len(rows), len(columns)), X.dtype)
    if X.flags.f_contiguous:
        for block in blocks(len(columns), len(X), 1 << 18):
            result[:, block] = X.T[columns[block]].take(rows, axis=1).T
    elif 8 * len(columns) < X.shape[1] and len(columns) <= 50:
        result[:] = X[np.ix_(rows, columns)]
    elif 8 * len(columns) < X.shape[1]:
        for row, part in zip(rows.tolist(), result, strict=True):
            X[row].take(columns, out=part, mode="clip")
    else:
        for block in blocks(len(rows), X.shape[1], 1 << 18):
            X[rows[block]].take(columns, axis=1, out=result[block], mode="clip")
    return result


def column_means(X: Any) -> Array:
    """Average each column, skipping missing values.

    Parameters
    ----------
    X : ndarray or Matrix of shape (n_samples, n_features)
        int8 genotypes or floats.

    Returns
    -------
    ndarray of shape (n_features,)
        The means, as float64. A column with no known value has 0.
    """
    if is_matrix(X):
        return np.array(X.moments().means)
    sums, counts = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    for block in blocks(len(X), X.shape[1]):
        values, missing = X[block], is_missing(X[block])
        counts += len(values)
        if missing.any():
            values = np.where(missing, 0, values)
            counts -= missing.sum(axis=0)
        sums += values.sum(axis=0, dtype=np.float64)
    means: Array = sums / np.maximum(counts, 1)
    return means


def centred(X: Array, means: Array, dtype: Any = np.float64) -> Array:
    """Subtract each column's mean, and set missing values to 0, which imputes them with that mean.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        int8 genotypes or floats. It is not changed.
    means : ndarray of shape (n_features,)
        The means to subtract, usually `column_means` of the training samples.
    dtype : data-type, default=numpy.float64
        The floating-point type of the result.

    Returns
    -------
    ndarray of shape (n_samples, n_features)
        A new array with no missing values.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.array([[0], [2], [gf.MISSING_CALL]], np.int8)
    >>> gf.centred(X, gf.column_means(X)).tolist()
    [[-1.0], [1.0], [0.0]]
    """
    # Subtracting in float64 makes the other allele's column the exact negative, also in float32.
    Z: Array = np.subtract(X, means, out=np.empty_like(X, dtype), casting="same_kind")
    Z[is_missing(X)] = 0
    return Z


def class_scores(scores: Array) -> Array:
    """Expand the single score of a two-class problem to one column per class.

    Parameters
    ----------
    scores : ndarray of shape (n_samples,), (n_samples, 1) or (n_samples, n_classes)
        Decision values. A single one is the score of the second class against the first.

    Returns
    -------
    ndarray of shape (n_samples, n_classes)
        A single score gets a column of zeros before it. Scores that have several columns are returned as they are.
    """
    if scores.ndim == 1 or scores.shape[1] == 1:
        return np.column_stack([np.zeros(len(scores)), scores])
    return scores


def varies(X: Any) -> Array:
    """Find the columns that are not constant.

    Parameters
    ----------
    X : ndarray or Matrix of shape (n_samples, n_features)
        int8 genotypes or floats.

    Returns
    -------
    ndarray of bool of shape (n_features,)
        True where a column holds at least two different known values.
    """
    if is_matrix(X):
        return np.asarray(X.moments().lows < X.moments().highs)
    # In expression data, the first few samples already show that most columns vary.
    found = _has_range(X[:4])
    if found.sum() < 0.9 * len(found):
        return _has_range(X)
    found[~found] = _has_range(X[:, ~found])
    return found


def _has_range(X: Array) -> Array:
    """A mask of the columns whose least known value is below their greatest."""
    if is_genotypes(X):
        # Unsigned, a missing call is the largest value; signed, it is the smallest.
        return np.asarray(X.view(np.uint8).min(axis=0) < X.max(axis=0))
    return np.asarray(np.fmin.reduce(X, axis=0) < np.fmax.reduce(X, axis=0))


def unit_rows(X: Array) -> Array:
    """Scale each row to length 1, so that the products of rows are cosines.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        Centred floats. A missing value counts as 0.

    Returns
    -------
    ndarray of shape (n_samples, n_features)
        A new array of the same type.
    """
    filled = np.where(np.isnan(X), 0, X)
    filled /= np.maximum(np.linalg.norm(filled, axis=1, keepdims=True), 1e-30)
    return np.asarray(filled)
