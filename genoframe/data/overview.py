"""The facts about a Dataset that show whether it was read as intended."""

from __future__ import annotations

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import is_missing
from ..base.columns import as_text, folded, is_number_type
from ..matrix.dense import as_matrix
from ..matrix.protocol import Matrix
from .dataset import Dataset

MOST_CLASSES = 12
N_EXAMPLES = 4


def overview(data: Dataset) -> dict[str, Any]:
    """Shape, range, missing values and sample columns, as plain values for JSON."""
    return {
        "kind": data.kind,
        "assay": data.assay,
        "n_samples": data.shape[0],
        "n_features": data.shape[1],
        "first_samples": data.samples["sample_id"][:N_EXAMPLES].to_pylist(),
        "first_features": data.features["feature_id"][:N_EXAMPLES].to_pylist(),
        "feature_columns": data.features.column_names[1:],
        **_matrix_facts(data.matrix),
        "sample_columns": _describe_columns(data.samples),
        "n_records": data.records and len(data.records),
        "record_columns": _describe_columns(data.records) if data.records else {},
        "notes": list(data.notes),
    }


def _matrix_facts(X: Matrix) -> dict[str, Any]:
    """The range of the finite values, and the numbers of missing values and of constant features."""
    by_sample, by_feature = np.zeros(len(X), np.int64), np.zeros(X.shape[1], np.int64)
    lowest, highest = np.full((2, X.shape[1]), np.nan)
    for rows, columns, values in X.blocks():
        missing = is_missing(values)
        by_sample[rows] += missing.sum(axis=1)
        by_feature[columns] += missing.sum(axis=0)
        finite = values if X.holds_calls else np.where(np.isinf(values), np.nan, values)
        moments = as_matrix(finite).moments()
        lowest[columns] = np.fmin(lowest[columns], moments.lows)
        highest[columns] = np.fmax(highest[columns], moments.highs)
    known = ~np.isnan(lowest)
    return {
        "values": {"min": float(lowest[known].min()), "max": float(highest[known].max())} if known.any() else {},
        "missing": {
            "values": int(by_sample.sum()),
            "share": float(by_sample.sum() / max(1, X.size)),
            "samples": int(np.count_nonzero(by_sample)),
            "features": int(np.count_nonzero(by_feature)),
        },
        "constant_features": int(np.count_nonzero(~(highest > lowest))),
    }


def _describe_columns(table: pa.Table) -> dict[str, Any]:
    return {name: _column_facts(table[name]) for name in table.column_names[1:]}


def _column_facts(column: pa.ChunkedArray) -> dict[str, Any]:
    """A sample column's missing values and near-identical labels, with its classes or else its range."""
    counts = Counter(text for text in as_text(column) if text is not None)
    spellings = Counter(map(folded, counts))
    facts: dict[str, Any] = {
        "missing": len(column) - counts.total(),
        "distinct": len(counts),
        "alike": sorted(label for label in counts if spellings[folded(label)] > 1),
    }
    is_number = is_number_type(column.type)
    numbers = column.to_numpy().astype(float) if is_number else np.empty(0)
    numbers = numbers[np.isfinite(numbers)]
    if len(counts) <= MOST_CLASSES and (numbers == np.rint(numbers)).all():
        facts["classes"] = {label: counts[label] for label in sorted(counts, key=float if is_number else str)}
    elif len(numbers):
        facts |= {"min": float(numbers.min()), "median": float(np.median(numbers)), "max": float(numbers.max())}
    return facts
