"""The other files of a set, such as a .bed file's .bim and .fam: beside it, at its URI, or named by an option."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..base.errors import GenoframeError
from ..base.inputs import note_folder_copy, note_input
from ..base.locations import beside, download, exists, fetched, is_uri, local_path
from ..base.stamps import Stamp, stamp_of

# PLINK's other formats, and Oxford's, have a file that does the same job.
ROLES = {"bim": (".bim", ".pvar", ".map"), "fam": (".fam", ".psam", ".tfam", ".sample")}


@dataclass
class _FileSet:
    """The files that are being read together.

    `uri` is that of the main file, if it is remote. `named` has the files that the user gave, by role, and `used` the
    roles that the reader has asked for.
    """

    uri: str | None
    named: dict[str, Path]
    used: set[str] = field(default_factory=set)
    stamps: dict[Path, Stamp | None] = field(default_factory=dict)

    def watch(self, file: Path) -> Path:
        """Note the file's present stamp for `refuse_changes`, and return the file."""
        self.stamps.setdefault(file, stamp_of(file))
        return file

    def refuse_changes(self) -> None:
        """Stop if a watched file has changed: its reader got a mixture of two files, or an error that misleads."""
        for file, stamp in self.stamps.items():
            if stamp_of(file) != stamp:
                raise GenoframeError(
                    f"{file.name} has changed since it was read. Wait until nothing writes to it, and run again."
                )


_current: ContextVar[_FileSet | None] = ContextVar("file_set", default=None)


@contextmanager
def file_set(source: Any, named: Mapping[str, Any]) -> Iterator[Path]:
    """A local path to the source. Within the block, `companion` finds the rest of its set, and none may change."""
    for file in (source, *named.values()):
        if file is not None:
            note_input(file)
    with ExitStack() as stack:
        is_remote = is_uri(source) and local_path(source) is None
        copies = {role: stack.enter_context(fetched(file)) for role, file in named.items() if file is not None}
        files = _FileSet(source if is_remote else None, copies)
        for role, file in files.named.items():
            if not exists(file) or not file.is_file():
                raise GenoframeError(f"There is no file {file}. Check the path of --{role}.")
        stack.callback(_current.reset, _current.set(files))
        local = stack.enter_context(fetched(source))
        if files.uri and local.is_dir():
            note_folder_copy(local, files.uri)
        try:
            yield files.watch(local)
        finally:
            files.refuse_changes()
        if unused := sorted(files.named.keys() - files.used):
            raise GenoframeError(
                f"It was read in a format that has no use for --{unused[0]}. Leave that option out or, if the file is "
                "a .ped, .tped, .lgen or .gen under another name, give --format."
            )


def companion(path: Path, name: str) -> Path | None:
    """Find another file of the set that is being read.

    Parameters
    ----------
    path : Path
        The file that the reader was given.
    name : str
        The other file's name, relative to the folder of `path`.

    Returns
    -------
    Path or None
        The file that the user named for that ending, or else the one beside `path`, which is downloaded if the data
        came from a URI. None if there is neither. The file counts as an input, which no command replaces.
    """
    files = _current.get() or _FileSet(None, {})
    for role in files.named:
        if name.endswith(ROLES[role]):
            files.used.add(role)
            return files.watch(files.named[role])
    file = path.parent / name
    is_within = file.resolve().is_relative_to(path.parent.resolve())
    if files.uri and is_within and not file.exists():
        uri = beside(files.uri, name)
        if exists(uri):
            note_input(uri)
            file.parent.mkdir(parents=True, exist_ok=True)
            download(uri, file)
    if not file.is_file():
        return None
    note_input(file)
    return files.watch(file)
