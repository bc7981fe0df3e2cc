"""What a run was made with: components, citations, versions and samples."""

import hashlib
import platform
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from ..base.arrays import as_floats
from ..base.protocols import walk
from ..base.registry import Component, current_registry
from ..matrix.protocol import Matrix

LIBRARIES = ("genoframe", "numpy", "scipy", "scikit-learn", "pyarrow")
FINGERPRINT_FEATURES = 200
"""With fewer, a sample's values might be guessed from its fingerprint."""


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
