"""Tells genotype calls from other numbers, and gives them their type."""

import numpy as np
import pyarrow as pa

from ..base.arrays import MISSING_CALL, Array, blocks, is_genotypes
from .scales import dosage_range, sample_values


def first_non_call(X: Array, also: int | None = None) -> tuple[int, int] | None:
    """Find a value that is not a genotype call: neither 0, 1, 2, `MISSING_CALL` nor NaN.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        Numbers of any type.
    also : int, optional
        One more value to allow, such as a format's own code for a no-call.

    Returns
    -------
    tuple of (int, int) or None
        The row and the column of the first such value in memory order, or None if there is none.
    """
    by_column = X.flags.f_contiguous
    lines = X.T if by_column else X
    for block in blocks(len(lines), lines.shape[1], 1 << 18):
        values = lines[block]
        if is_genotypes(X):
            valid = (values.view(np.uint8) <= 2) | (values == MISSING_CALL)
        else:
            valid = (values == 0) | (values == 1) | (values == 2) | (values == MISSING_CALL) | (values != values)
        if also is not None:
            valid |= values == also
        if not valid.all():
            line, place = (int(index) for index in np.argwhere(~valid)[0])
            line += block.start
            return (place, line) if by_column else (line, place)
    return None


def as_calls(X: Array) -> Array:
    """Values that are known to be genotypes as int8, with `MISSING_CALL` for NaN."""
    if is_genotypes(X):
        return X
    calls = np.empty(X.shape, np.int8)
    for block in blocks(*X.shape):
        calls[block] = np.nan_to_num(X[block], nan=MISSING_CALL)
    return calls


def are_dosages(X: Array, declared: bool = False) -> bool:
    """Whether floats are fractional or polyploid allele counts. If the user has `declared` so, any from 0 to 2 are."""
    values = sample_values(X)
    if not len(values):
        return False
    bounds = dosage_range(values)
    if bounds is None:
        if not declared:
            return False
        bounds = (0, 2)
    low, high = bounds
    # The sample may miss the few values of 2. Codes from -1 to 1 have no such slack.
    if low == 0:
        high = max(high, 2)
    return bool(low <= np.nanmin(X) and np.nanmax(X) <= high)


def stated_ploidy(features: pa.Table) -> Array | None:
    """Get the ploidy that a file stated for each marker.

    Parameters
    ----------
    features : pyarrow.Table
        The feature table.

    Returns
    -------
    ndarray of float or None
        The column `ploidy`, if there is one of numbers. NaN marks dosages whose upper bound is not stated.

    Examples
    --------
    >>> import pyarrow as pa
    >>> from genoframe.io import stated_ploidy
    >>> stated_ploidy(pa.table({"feature_id": ["a", "b"], "ploidy": [4, None]})).tolist()
    [4.0, nan]
    """
    if "ploidy" not in features.column_names:
        return None
    column = features["ploidy"]
    if not (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        return None
    return np.asarray(column.cast(pa.float64()))


def first_non_dosage(X: Array, ploidy: Array) -> tuple[int, int] | None:
    """The row and the column of a float that is negative, or above its column's ploidy."""
    lows, highs = np.fmin.reduce(X, axis=0, initial=0), np.fmax.reduce(X, axis=0, initial=0)
    columns = np.flatnonzero((lows < 0) | (highs > ploidy))
    if not len(columns):
        return None
    column = int(columns[0])
    values = X[:, column]
    return int(np.argmax((values < 0) | (values > ploidy[column]))), column
