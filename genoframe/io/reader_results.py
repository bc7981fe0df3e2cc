"""What a reader plugin returns."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

import pyarrow as pa

from ..base.arrays import Array

SAMPLES_IN_ROWS = "samples-in-rows"
SAMPLES_IN_COLUMNS = "samples-in-columns"
ORIENTATIONS = (SAMPLES_IN_ROWS, SAMPLES_IN_COLUMNS)

BY_POSITION = {b"genoframe": b"rows have no ids"}
"""Schema metadata of a sheet whose format has no ids, so that its rows follow the order of the matrix."""


@dataclass
class Reading:
    """What a reader returns if the format says which are the samples and which the features.

    The core then settles the kind, the missing values and any repeated ids, and joins the sample sheet.

    Parameters
    ----------
    X : ndarray or PackedMatrix, shape (n_samples, n_features)
        Floats with NaN for missing values, or int8 calls with `gf.MISSING_CALL`.
    samples : pyarrow.Table
        A row for each sample, with the column `sample_id`.
    features : pyarrow.Table
        A row for each feature, with the column `feature_id`, whose values may be repeated or null.
    kind : {"expression", "genotypes"}, optional
        By default the values decide.
    notes : list of str, optional
        Sentences that tell the user what was decided or left out.
    is_settled : bool, default False
        Whether this was a Dataset before, so that its ids and values are to be taken as they are.
    tables : dict of str to pyarrow.Table, optional
        A Dataset's `records` and `ungenotyped`, if it has them.
    assay : str, optional
        The name of a registered assay, if the format says what was measured.

    Examples
    --------
    >>> import numpy as np, pyarrow as pa
    >>> samples, features = pa.table({"sample_id": ["a", "b"]}), pa.table({"feature_id": ["TP53"]})
    >>> gf.Reading(np.array([[7.5], [8.1]]), samples, features, "expression").X.shape
    (2, 1)
    """

    X: Any
    samples: pa.Table
    features: pa.Table
    kind: str | None = None
    notes: list[str] = field(default_factory=list)
    is_settled: bool = False
    tables: dict[str, pa.Table] = field(default_factory=dict)
    assay: str | None = None


@runtime_checkable
class Described(Protocol):
    """What a Reading and a Dataset have in common. A reader may return either."""

    X: Array
    samples: pa.Table
    features: pa.Table
    kind: Any
    notes: Any


@dataclass
class Grid:
    """What a reader returns for a parsed table that may lie either way round, and may hold more than measurements.

    It saves a wide table from having an Arrow array for each column. The core settles the ids and the orientation.

    Parameters
    ----------
    names : list of str
        The header.
    values : ndarray of shape (n_rows, len(names))
        The numbers, missing where a cell is text or its column is in `columns`. The core overwrites this array.
    columns : dict of int to pyarrow.Array
        By position, the exact cells of the first column, of the columns of text, and of those that `set_apart` finds.
    rows : dict of int to pyarrow.Array, optional
        The same for rows.
    decimal : str, optional
        The decimal mark, if `columns` and `rows` are raw text that may spell numbers.
    notes : list of str, optional
        Sentences that tell the user what was decided or left out.
    decode : callable, optional
        If `values` are codes for letter calls, a function that turns the `Reading` of those codes into one of
        genotypes, once the orientation is known.
    layer : str, optional
        The column of values, if the table is long. The core sets it where the reader takes no `layer`.
    """

    names: list[str]
    values: Array
    columns: dict[int, pa.Array]
    rows: dict[int, pa.Array] = field(default_factory=dict)
    decimal: str | None = None
    notes: list[str] = field(default_factory=list)
    decode: Callable[[Reading], Reading] | None = None
    layer: str | None = None
