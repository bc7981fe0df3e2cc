"""Keywords that take one value or several."""

from typing import Any


def as_list(value: Any) -> list[Any]:
    """The values of a list or a tuple, none for None, and otherwise the value alone."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]
