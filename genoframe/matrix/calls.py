"""Tells genotype calls from other numbers, and gives them their type."""

import numpy as np

from ..base.arrays import MISSING_CALL, Array, blocks, is_genotypes
from .scales import dosage_range, sample_values


def first_non_call(X: Array, also: int | None = None) -> tuple[int, int] | None:
    """The place of a value that is no genotype, and is not `also`."""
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
            return (place, block.start + line) if by_column else (block.start + line, place)
    return None


def as_calls(X: Array) -> Array:
    if is_genotypes(X):
        return X
    calls = np.empty(X.shape, np.int8)
    for block in blocks(*X.shape):
        calls[block] = np.nan_to_num(X[block], nan=MISSING_CALL)
    return calls


def are_dosages(X: Array, declared: bool = False) -> bool:
    """Whether floats are fractional or polyploid allele counts. If the user has `declared` so, any from 0 to 2 are."""
    if not len(values := sample_values(X)) or not (bounds := dosage_range(values) or (declared and (0, 2))):
        return False
    return bool(bounds[0] <= np.nanmin(X) and np.nanmax(X) <= max(bounds[1], 2 + bounds[0] * 2))
