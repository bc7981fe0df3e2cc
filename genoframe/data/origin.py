"""How a Dataset was read: from which files, with which options, and by which decisions."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, Self, TypeVar

from ..base.decisions import Decision, deciding
from ..base.inputs import listing_inputs
from ..base.locations import is_uri, local_path, shown

IN_MEMORY = "<not a file>"
"""Stands in a plan for what has no name, so that the run cannot be repeated without it."""
FILE_OPTIONS = (
    "data", "samples", "records", "annotation", "bim", "fam", "genetic_map", "tx2gene", "pedigree", "common_with",
    "against",
)  # fmt: skip
Parameters = ParamSpec("Parameters")
Read = TypeVar("Read")


def place_of(source: Any) -> str:
    """A name for a file that holds in any working folder, and has no password."""
    if isinstance(source, str) and source in ("-", IN_MEMORY):
        return source
    if (path := local_path(source)) is not None:
        return str(Path(os.path.realpath(path.parent), path.name))
    return shown(source) if is_uri(source) else IN_MEMORY


def stated(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given, as plain values."""
    found: dict[str, Any] = {}
    for name, value in options.items():
        is_list = isinstance(value, list | tuple | set | frozenset)
        if value is None or (is_list and not value):
            continue
        plain: Callable[[Any], Any] = place_of if name in FILE_OPTIONS else _plain
        found[name] = [plain(one) for one in value] if is_list else plain(value)
    return found


def _plain(value: Any) -> Any:
    """A value as text or a number that a plan can hold, or else `IN_MEMORY`."""
    if isinstance(value, os.PathLike):
        return place_of(value)
    if hasattr(value, "item") and getattr(value, "ndim", 1) == 0:
        # A NumPy scalar.
        value = value.item()
    return value if isinstance(value, str | int | float) else IN_MEMORY


def stamps_of(sources: Iterable[Any]) -> dict[str, tuple[int, int]]:
    """The size and the time of change of each source that is a regular file on this machine, by `place_of`."""
    stamps = {}
    for source in sources:
        path = local_path(source)
        if path and os.path.isfile(path):
            status = path.stat()
            stamps[place_of(path)] = (status.st_size, status.st_mtime_ns)
    return stamps


@dataclass(frozen=True)
class Origin:
    """How a Dataset was read, so that a run's plan can read it again.

    `options` are those of a plan, with the files under "data". `by_file` has any that hold for one file only.
    """

    options: dict[str, Any] = field(default_factory=lambda: {"data": [IN_MEMORY]})
    by_file: dict[str, dict[str, Any]] = field(default_factory=dict)
    stamps: dict[str, tuple[int, int]] = field(default_factory=dict)
    decisions: tuple[Decision, ...] = ()
    blanked: dict[str, dict[str, float]] = field(default_factory=dict)
    """By column and sample, the numbers that were guessed to be codes. A model goes by its own codes instead."""

    def altered(self) -> Self:
        """The origin of data that are no longer what the files hold. It keeps the decisions and the missing codes."""
        codes = {"missing": self.options["missing"]} if "missing" in self.options else {}
        return type(self)({"data": [IN_MEMORY]} | codes, decisions=self.decisions, blanked=self.blanked)


def with_origin(read: Callable[Parameters, Read]) -> Callable[Parameters, Read]:
    """Make `read` record the `_origin` of its result."""
    signature = inspect.signature(read)

    @wraps(read)
    def recorded(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Read:
        with deciding() as made, listing_inputs() as files:
            data: Any = read(*arguments, **keywords)
        given = signature.bind(*arguments, **keywords).arguments
        given["data"] = [given.pop("path")]
        given["expected_features"] = None
        # A plan's own target takes the place of this one, which must still be no feature.
        named = given.get("sample_columns", ())
        given["sample_columns"] = [named] if isinstance(named, str) else list(filter(None, named))
        given["sample_columns"] += filter(None, [given.pop("target", None)])
        options = stated(given)
        decisions = tuple(one._replace(file=options["data"][0]) for one in made)
        data._origin = Origin(options, {}, stamps_of(files), decisions, data._origin.blanked)
        found: Read = data
        return found

    return recorded
