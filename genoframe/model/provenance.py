"""What a run was made with: components, citations and versions."""

import platform
from functools import cache
from importlib.metadata import PackageNotFoundError, version

from ..base.protocols import walk
from ..base.registry import Component, current_registry

LIBRARIES = ("genoframe", "numpy", "scipy", "scikit-learn", "pyarrow")
# Each reading parses a file, and the code that is running stays the same.
_version = cache(version)


def components_of(pipeline: object) -> list[Component]:
    """The registered components in a pipeline, at any depth, each once and in order. It may also be an outcome."""
    records = map(current_registry().record_of, [pipeline, *walk(pipeline)])
    return list(dict.fromkeys(record for record in records if record))


def versions(pipeline: object) -> dict[str, str]:
    """The versions of Python, of the main libraries and of the distributions that provide a pipeline's components."""
    found = {"python": platform.python_version()}
    for name in (*LIBRARIES, *(record.origin for record in components_of(pipeline))):
        try:
            found[name] = _version(name)
        except PackageNotFoundError:
            # A component may be registered by the running program.
            continue
    return found
