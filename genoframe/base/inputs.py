"""The files that a command has read, which it must not replace.

Reading reports each file with `note_input`, and all writing asks `refuse_to_replace`. The record is kept only while a
command runs: a Python session may well read a file, change the data and save them under the same name.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, cast

from .errors import GenoframeError
from .locations import Location, identity, is_stream, local_path, shown, stored_in, within


class _Files:
    """A set of files, which knows each under all of its names: links, URIs and open streams."""

    def __init__(self, files: Iterable[Location] = ()) -> None:
        self._by_identity: dict[object, Location] = {}
        self._by_path: dict[Path, Location] = {}
        for file in files:
            self.add(file)

    def add(self, file: Location) -> None:
        # Standard input and output may be one terminal or socket, where writing replaces nothing.
        if is_stream(file) and not _is_stored(file):
            return
        stored = stored_in(file)
        self._by_identity[identity(stored)] = file
        if path := _real_path(stored):
            self._by_path[path] = file

    def find(self, file: Location) -> Location | None:
        """The name under which this file was added, if it was."""
        stored = stored_in(file)
        path = _real_path(stored)
        if path and path in self._by_path:
            return self._by_path[path]
        key = identity(stored)
        known = self._by_identity.get(key)
        # The inode of a deleted file, such as a temporary copy, is given out again.
        if known is not None and identity(stored_in(known)) == key:
            return known
        return None

    def has_any_within(self, folder: Path) -> bool:
        return any(path.is_relative_to(folder) for path in self._by_path)


def _real_path(file: Location) -> Path | None:
    """The file's local path with all links followed, or None if it is not local."""
    path = local_path(file)
    return path and Path(os.path.realpath(path))


def _is_stored(stream: object) -> bool:
    """Whether a regular file is behind a stream."""
    try:
        return stat.S_ISREG(os.fstat(cast(IO[Any], stream).fileno()).st_mode)
    except (AttributeError, OSError, ValueError):
        return False


@dataclass
class _Record:
    """What the running command has read and will write. `folder_copies` gives the URI of each downloaded folder."""

    inputs: _Files = field(default_factory=_Files)
    expected_outputs: _Files = field(default_factory=_Files)
    folder_copies: dict[Path, str] = field(default_factory=dict)


_current: ContextVar[_Record | None] = ContextVar("inputs", default=None)


_listed: ContextVar[tuple[list[Location], ...]] = ContextVar("listed", default=())


@contextmanager
def listing_inputs() -> Iterator[list[Location]]:
    """Collect the files that are read within the block, in a command or not."""
    found: list[Location] = []
    token = _listed.set((*_listed.get(), found))
    try:
        yield found
    finally:
        _listed.reset(token)


@contextmanager
def protecting_inputs() -> Iterator[None]:
    """Within the block, no file that has been read can be replaced or moved."""
    token = _current.set(_Record())
    try:
        yield
    finally:
        _current.reset(token)


def note_input(source: Location) -> None:
    """Report a file that is about to be read, so that the running command will not replace it.

    `gf.read`, `gf.read_table`, `gf.load` and `genoframe.io.companion` report their own files. Call this for a file that
    you open in any other way. The run's plan then holds its checksum too.

    Parameters
    ----------
    source : path, URI or file object
        The file. For a member of an archive, such as `zip://counts.tsv::study.zip`, the archive is protected.

    Raises
    ------
    GenoframeError
        If the command is going to write that file.

    Examples
    --------
    >>> def read_genes(path):
    ...     gf.note_input(path)
    ...     return path.read_text().split()
    """
    for found in _listed.get():
        found.append(source)
    if (record := _current.get()) is None:
        return
    if (path := local_path(source)) is not None:
        for copy, uri in record.folder_copies.items():
            if path.is_relative_to(copy):
                source = within(uri, path.relative_to(copy).as_posix())
    record.inputs.add(source)
    if (output := record.expected_outputs.find(source)) is not None:
        raise _refusal(output)


def note_folder_copy(copy: Path, uri: str) -> None:
    """Say that a folder was downloaded, so that a file read in the copy stands for the original."""
    if record := _current.get():
        record.folder_copies[copy] = uri


def expect_output(output: Location) -> None:
    """Name an output before the work starts, so that the command stops as soon as that file proves to be an input."""
    refuse_to_replace(output)
    if record := _current.get():
        record.expected_outputs.add(output)


def is_input(file: Location) -> bool:
    """Whether the running command has read this file or, if it is a folder, a file in it."""
    if (record := _current.get()) is None:
        return False
    path = _real_path(file)
    if path and os.path.isdir(path):
        return record.inputs.has_any_within(path)
    return record.inputs.find(file) is not None


def refuse_to_replace(output: Location, inputs: Iterable[Location | None] = ()) -> None:
    """Stop if writing an output would overwrite one of the run's inputs.

    `gf.atomic_path` and `gf.write_together` call this themselves. Call it to stop before long work.

    Parameters
    ----------
    output : str or path-like
        The path or URI that is about to be written.
    inputs : iterable of str, path-like or None, default=()
        Paths or URIs to protect, besides those that the running command has read. None is skipped.

    Raises
    ------
    GenoframeError
        If the output is one of the inputs.
    """
    named = _Files(source for source in inputs if source is not None)
    if is_input(output) or named.find(output) is not None:
        raise _refusal(output)


def _refusal(output: Location) -> GenoframeError:
    return GenoframeError(f"{shown(output)} is an input of this run. Choose another place for the output.")
