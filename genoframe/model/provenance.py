"""What a run was made with: components, citations, versions and samples."""

import hashlib
import platform
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from ..base.arrays import Array, as_floats
from ..base.protocols import walk
from ..base.registry import Component, current_registry
from ..matrix.protocol import Matrix

LIBRARIES = ("genoframe", "numpy", "scipy", "scikit-learn", "pyarrow")
FINGERPRINT_FEATURES = 200
"""With fewer, a sample's values might be guessed from its fingerprint."""
MARK_VALUES = 8
MARK_FEATURES = 50


def components_of(pipeline: object) -> list[Component]:
    """The registered components in a pipeline, at any depth, each once and in order. It may also be an outcome."""
    return list(dict.fromkeys(filter(None, map(current_registry().record_of, [pipeline, *walk(pipeline)]))))


def versions(pipeline: object) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in (*LIBRARIES, *(record.origin for record in components_of(pipeline))):
        try:
            found[name] = found.get(name) or version(name)
        except PackageNotFoundError:
            # A component may be registered by the running program.
            continue
    return found


def fingerprints(matrix: Matrix, ids: Sequence[str]) -> list[str]:
    """For each sample, a short hash of its id and values. Empty if the features are too few."""
    if (n_features := matrix.shape[1]) < FINGERPRINT_FEATURES:
        return []
    some = matrix.take(columns=slice(None, None, 1 + n_features // 2000)).to_array()
    values = np.nan_to_num(as_floats(some), nan=-1).astype("<f4")
    return [
        hashlib.sha256(name.encode() + row.tobytes()).hexdigest()[:12] for name, row in zip(ids, values, strict=True)
    ]


def marks(values: Array, ids: Sequence[str] | None = None) -> list[str]:
    """For each sample, a short hash of a few of its values, by which it is known under any id and in any file.

    Where too few differ to tell samples apart, the hash takes in the id or, without `ids`, is empty.
    """
    values = np.nan_to_num(as_floats(values), nan=-1).astype("<f4") + 0
    hashes = []
    for index, row in enumerate(values):
        name = "" if len(set(row.tolist())) >= MARK_VALUES else None if ids is None else ids[index]
        hashes.append("" if name is None else hashlib.sha256(name.encode() + row.tobytes()).hexdigest()[:12])
    return hashes
