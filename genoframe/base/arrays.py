"""Array types, and the conversions between genotype calls and floats."""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

MISSING_CALL = -127
"""A missing genotype in an int8 matrix."""
CACHE_LINE = 64


def is_genotypes(X: Any) -> bool:
    """Genotypes, and nothing else, travel as int8."""
    return bool(getattr(X, "dtype", None) == np.int8)


def is_matrix(X: Any) -> bool:
    """Whether it is a `Matrix`, which is a layer above this one."""
    return hasattr(type(X), "moments") and hasattr(type(X), "sharing")


def as_floats(X: Any) -> Array:
    """Genotypes as float32 with NaN for missing calls. Any other array is returned as it is."""
    X = np.asarray(X) if is_matrix(X) else X
    if not is_genotypes(X):
        return cast("Array", X)
    floats: Array = X.astype(np.float32)
    floats[X == MISSING_CALL] = np.nan
    return floats


def is_missing(X: Array) -> Array:
    """A mask of the missing values, in genotypes or floats."""
    mask: Array = X == MISSING_CALL if is_genotypes(X) else np.isnan(X)
    return mask


def blocks(length: int, item_size: int, budget: int = 1 << 22) -> Iterator[slice]:
    """Cut `length` items of `item_size` values each into slices of about `budget` values, to keep temporaries small."""
    step = max(1, budget // max(1, item_size))
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def aligned(shape: int | tuple[int, ...], dtype: Any, *, zeroed: bool = True) -> Array:
    """A new array on cache lines of its own, so that no vector straddles two and no other thread's array shares one."""
    size = math.prod(shape if isinstance(shape, tuple) else (shape,)) * np.dtype(dtype).itemsize
    memory = (np.zeros if zeroed else np.empty)(size + 2 * CACHE_LINE, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % CACHE_LINE)


def gather(X: Array, rows: Array, columns: Array) -> Array:
    """`X[rows][:, columns]` as a new C-ordered matrix, with no temporary of that size."""
    result = np.empty((len(rows), len(columns)), X.dtype)
    if X.flags.f_contiguous:
        for block in blocks(len(columns), len(X), 1 << 18):
            result[:, block] = X.T[columns[block]].take(rows, axis=1).T
    elif 8 * len(columns) < X.shape[1] and len(columns) > 50:
        for row, part in zip(rows.tolist(), result, strict=True):
            X[row].take(columns, out=part, mode="clip")
    else:
        for block in blocks(len(rows), X.shape[1], 1 << 18):
            X[rows[block]].take(columns, axis=1, out=result[block], mode="clip")
    return result


def column_means(X: Any) -> Array:
    """The mean of each column's known values, or 0 where it has none."""
    if is_matrix(X):
        return np.array(X.moments().means)
    sums, counts = np.zeros(X.shape[1]), np.zeros(X.shape[1])
    for block in blocks(len(X), X.shape[1]):
        values, gaps = X[block], is_missing(X[block])
        counts += len(values)
        if gaps.any():
            values = np.where(gaps, 0, values)
            counts -= gaps.sum(axis=0)
        sums += values.sum(axis=0, dtype=np.float64)
    means: Array = sums / np.maximum(counts, 1)
    return means


def centred(X: Array, means: Array, dtype: Any = np.float64) -> Array:
    """`X` less its column means, with 0 for what is missing."""
    # Subtracting in float64 makes the other allele's column the exact negative, also in float32.
    Z: Array = np.subtract(X, means, out=np.empty_like(X, dtype), casting="same_kind")
    Z[is_missing(X)] = 0
    return Z


def class_scores(scores: Array) -> Array:
    """A column of scores for each class, also from the single score that speaks for the second of two."""
    return np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 or scores.shape[1] == 1 else scores


def varies(X: Any) -> Array:
    """Which columns hold two different known values."""
    if is_matrix(X):
        return np.asarray(X.moments().lows < X.moments().highs)
    # A few samples settle most columns of measurements.
    found = _spans(X[:4])
    if found.sum() < 0.9 * len(found):
        return _spans(X)
    found[~found] = _spans(X[:, ~found])
    return found


def _spans(X: Array) -> Array:
    if is_genotypes(X):
        # Unsigned, a missing call is the largest value; signed, it is the smallest.
        return np.asarray(X.view(np.uint8).min(axis=0) < X.max(axis=0))
    return np.asarray(np.fmin.reduce(X, axis=0) < np.fmax.reduce(X, axis=0))
