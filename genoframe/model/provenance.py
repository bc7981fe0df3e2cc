"""What a run was made with: components, citations, versions and samples."""

import hashlib
import platform
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from ..base.arrays import Array, as_floats, gather
from ..base.protocols import walk
from ..base.registry import Component, current_registry

LIBRARIES = ("genoframe", "numpy", "scipy", "scikit-learn", "pyarrow")
FINGERPRINT_FEATURES = 200
"""With fewer, a sample's values might be guessed from its fingerprint."""


def components_of(pipeline: object) -> list[Component]:
    """The registered components in a pipeline, at any depth, each once and in order."""
    return list(dict.fromkeys(filter(None, map(current_registry().record_of, walk(pipeline)))))


def versions(pipeline: object) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in (*LIBRARIES, *(record.origin for record in components_of(pipeline))):
        try:
            found[name] = found.get(name) or version(name)
        except PackageNotFoundError:
            # A component may be registered by the running program.
            continue
    return found


def fingerprints(X: Array, rows: Array, columns: Array, ids: Sequence[str]) -> list[str]:
    """For each of the `rows`, a short hash of its id and values. Empty if the `columns` are too few."""
    if len(columns) < FINGERPRINT_FEATURES:
        return []
    values = np.nan_to_num(as_floats(gather(X, rows, columns[:: 1 + len(columns) // 2000])), nan=-1).astype("<f4")
    return [
        hashlib.sha256(name.encode() + row.tobytes()).hexdigest()[:12] for name, row in zip(ids, values, strict=True)
    ]
