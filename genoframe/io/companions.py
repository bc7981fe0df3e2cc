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
class _Set:
    uri: str | None
    named: dict[str, Path]
    used: set[str] = field(default_factory=set)
    stamps: dict[Path, Stamp | None] = field(default_factory=dict)

    def watch(self, file: Path) -> Path:
        self.stamps.setdefault(file, stamp_of(file))
        return file

    def refuse_changes(self) -> None:
        """A file that changed under its reader gave a mixture of two files, or an error that misleads."""
        for file, stamp in self.stamps.items():
            if stamp_of(file) != stamp:
                raise GenoframeError(
                    f"{file.name} has changed since it was read. Wait until nothing writes to it, and run again."
                )


_current: ContextVar[_Set | None] = ContextVar("file_set", default=None)


@contextmanager
def file_set(source: Any, named: Mapping[str, Any]) -> Iterator[Path]:
    """A local path to the source. Within the block, `companion` finds the rest of its set, and none may change."""
    for file in (source, *named.values()):
        if file is not None:
            note_input(file)
    with ExitStack() as stack:
        own = _Set(
            source if is_uri(source) and local_path(source) is None else None,
            {role: stack.enter_context(fetched(file)) for role, file in named.items() if file is not None},
        )
        for role, file in own.named.items():
            if not exists(file) or not file.is_file():
                raise GenoframeError(f"There is no file {file}. Check the path of --{role}.")
        stack.callback(_current.reset, _current.set(own))
        local = stack.enter_context(fetched(source))
        if own.uri and local.is_dir():
            note_folder_copy(local, own.uri)
        try:
            yield own.watch(local)
        finally:
            own.refuse_changes()
        if unused := sorted(own.named.keys() - own.used):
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
    own, file = _current.get() or _Set(None, {}), path.parent / name
    for role in own.named:
        if name.endswith(ROLES[role]):
            own.used.add(role)
            return own.watch(own.named[role])
    is_within = file.resolve().is_relative_to(path.parent.resolve())
    if own.uri and is_within and not file.exists() and exists(uri := beside(own.uri, name)):
        note_input(uri)
        file.parent.mkdir(parents=True, exist_ok=True)
        download(uri, file)
    if not file.is_file():
        return None
    note_input(file)
    return own.watch(file)
