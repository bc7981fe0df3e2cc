"""The assays within a matrix of several: their columns, their features, and who has them."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

import genoframe as gf

FEWEST_SAMPLES = 4
"""An assay that fewer training samples have is not fitted."""


class Part(NamedTuple):
    """One assay among several."""

    columns: gf.Array
    features: pa.Table
    """The assay's own feature table, as it was before combining."""
    assay_type: str

    def new_assay(self) -> gf.Assay:
        assay: gf.Assay = gf.current_registry().get(self.assay_type, "assay").call()
        return assay


def parts_of(features: pa.Table) -> dict[str, Part]:
    """Each assay by name. A table of a single assay gives one part, whose name is empty."""
    parts = {}
    for name, columns in gf.assay_columns(features).items():
        own = features.take(columns)
        parts[name] = Part(columns, gf.own_features(own), own["assay_type"][0].as_py())
    return parts or {"": Part(np.arange(len(features)), features, "expression")}


def _shared(whole: gf.Matrix, columns: gf.Array) -> tuple[gf.Matrix, gf.Array]:
    """One assay's columns as a matrix of their own, and which samples have it."""
    own, has = whole.take(columns=columns), np.zeros(len(whole), bool)
    for rows, _, values in own.blocks():
        has[rows] |= ~np.isnan(values).all(axis=1)
    return own.sharing(), has


def measured(X: Any, columns: gf.Array) -> tuple[gf.Array, Any]:
    """The rows of the samples that have an assay, and their values in its columns.

    Of a Matrix they are a view, through which all folds share what rests on one sample alone, such as its ranks.
    """
    if isinstance(X, gf.Matrix):
        whole, (samples, features) = X.whole, X.places
        if not np.array_equal(features, np.arange(whole.shape[1])):
            # Columns that a step has chosen differ from fold to fold.
            whole, samples = X, np.arange(len(X))
        own, has = whole.once(("assay", columns.tobytes()), lambda: _shared(whole, columns))
        rows = np.flatnonzero(has[samples])
        return rows, own.take(samples[rows])
    values = gf.gather(X, np.arange(len(X)), columns)
    rows = np.flatnonzero(~np.isnan(values).all(axis=1))
    return rows, values if len(rows) == len(X) else values[rows]
