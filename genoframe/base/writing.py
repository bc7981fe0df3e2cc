"""Files that appear whole or not at all, and tables that are safe to open in a spreadsheet."""

import csv
import errno
import filecmp
import io
import logging
import os
import sys
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from .errors import GenoframeError
from .inputs import is_input, refuse_to_replace
from .locations import Location, file_name, local_path, shown, upload

logger = logging.getLogger(__name__)

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
"""A spreadsheet may run a cell that starts with one of these as a formula."""
_ACCESS_LIST = "system.posix_acl_access"


@contextmanager
def atomic_path(path: Location) -> Iterator[Path]:
    """Write a file so that it appears complete or not at all.

    Parameters
    ----------
    path : path, URI or file object
        The file to write. Missing local folders are made. A local file that is replaced keeps its permissions.

    Yields
    ------
    pathlib.Path
        A temporary local path with the same ending. If the `with` block ends without an error, that file replaces
        `path`, or is uploaded to it. Otherwise it is deleted.

    Raises
    ------
    GenoframeError
        If the file cannot be written, or is an input of the running command.

    Examples
    --------
    >>> with gf.atomic_path("genes.txt") as temporary:
    ...     _ = temporary.write_text("ABL1")
    """
    refuse_to_replace(path)
    if (local := local_path(path)) is None:
        with tempfile.TemporaryDirectory(prefix="genoframe-") as folder:
            temporary = Path(folder, file_name(path))
            yield temporary
            upload(temporary, path)
        return
    target = Path(os.path.realpath(local))
    if target.exists() and not target.is_file():
        raise GenoframeError(f"Cannot write {path}: it is a folder or a device. Give the name of a file.")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with _temporary_beside(target, local.name) as temporary:
            yield temporary
            _keep_access(target, temporary)
            temporary.replace(target)
    except OSError as error:
        raise GenoframeError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error


@contextmanager
def _temporary_beside(target: Path, name: str) -> Iterator[Path]:
    """A temporary path that ends in `name`, from which a file can be renamed to `target`."""
    if target.exists():
        # The file may be private, and the writer chooses its own mode. Only its owner can enter this folder.
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=target.parent) as folder:
            yield Path(folder, name)
        return
    temporary = target.with_name(f".{uuid.uuid4().hex[:8]}.{name}")
    try:
        yield temporary
    finally:
        temporary.unlink(missing_ok=True)


def _keep_access(old: Path, new: Path) -> None:
    """Give a file the owner, the group and the permissions of the one that it replaces, if there is one."""
    if sys.platform == "win32" or not old.is_file():
        return
    status = old.stat()
    # Only root may give a file away, but a member of the group may keep the group.
    for owner, group in ((-1, status.st_gid), (status.st_uid, -1)):
        with suppress(OSError):
            os.chown(new, owner, group)
    has_same_list = _copy_access_list(old, new)
    mode = status.st_mode & 0o777
    if new.stat().st_gid != status.st_gid or not has_same_list:
        # The other bits would apply to other people than before.
        mode &= 0o700
    # FAT and some network drives have one mode for all files, and refuse any change.
    if new.stat().st_mode & 0o777 != mode:
        with suppress(PermissionError):
            new.chmod(mode)


def _copy_access_list(old: Path, new: Path) -> bool:
    """Copy a POSIX access control list, or the lack of one. With a list, the mode's group bits are only a limit."""
    if sys.platform != "linux":
        return True
    with suppress(OSError):
        os.removexattr(new, _ACCESS_LIST)
    try:
        os.setxattr(new, _ACCESS_LIST, os.getxattr(old, _ACCESS_LIST))
    except OSError as error:
        return error.errno in (errno.ENODATA, errno.ENOTSUP)
    return True


def write_together(
    folder: Path, writers: Mapping[str, Callable[[Path], object]], outdated: Iterable[str] = ()
) -> list[Path]:
    """Write several files to a folder, and put them in place only once all are complete.

    No earlier result is lost: files of the same names, and those in `outdated`, move to a subfolder `earlier-1`,
    `earlier-2` and so on, unless they all equal the new ones. A new file gets the permissions of its namesake.

    Parameters
    ----------
    folder : pathlib.Path
        A local folder, which is made if need be.
    writers : mapping of str to callable
        For each file name, which may lead into a subfolder, a function that writes that file to the path that it is
        given.
    outdated : iterable of str, default=()
        The names of other files in the folder that belong to the earlier results. One that the running command has
        read stays where it is.

    Returns
    -------
    list of pathlib.Path
        The files written, in the order of `writers`.

    Raises
    ------
    GenoframeError
        If the folder or a file cannot be written, or a file is an input of the running command.
    """
    for name in writers:
        refuse_to_replace(folder / name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".writing-", dir=folder) as staging:
            for name, write in writers.items():
                Path(staging, name).parent.mkdir(parents=True, exist_ok=True)
                write(Path(staging, name))
                _keep_access(folder / name, Path(staging, name))
            for name in writers:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
            present = {name for name in (*writers, *outdated) if _is_within(folder, name)}
            earlier = sorted(name for name in present if not is_input(folder / name))
            unchanged, _, _ = filecmp.cmpfiles(folder, staging, earlier, shallow=False)
            if len(unchanged) < len(earlier):
                _move_to_subfolder(folder, earlier)
            for name in writers:
                Path(staging, name).replace(folder / name)
    except OSError as error:
        cause = error.strerror or error
        raise GenoframeError(f"Cannot write results to {folder}: {cause}. Choose another folder.") from error
    return [folder / name for name in writers]


def _move_to_subfolder(folder: Path, names: list[str]) -> None:
    """Move a folder's earlier results to the first of `earlier-1`, `earlier-2`... that does not exist yet."""
    subfolders = (folder / f"earlier-{n}" for n in count(1))
    subfolder = next(path for path in subfolders if not path.exists())
    for name in names:
        (subfolder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).rename(subfolder / name)
    logger.warning("The folder's earlier results are now in %s.", subfolder)


def _is_within(folder: Path, name: str) -> bool:
    """Whether the name is that of something in the folder. The summary that lists it may have been edited."""
    path = Path(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts and os.path.lexists(folder / path)


def local_folder(folder: str | os.PathLike[str]) -> Path:
    """The folder as a path. A URI and "-" are refused, since either would be taken for the name of a local folder."""
    if (path := local_path(folder)) is None or folder == "-":
        raise GenoframeError(f"Cannot write results to {shown(folder)}: they are several files. Give a local folder.")
    return path


def write_table(table: pa.Table, path: Location) -> None:
    """Write a table, such as predictions or a signature, as TSV or CSV.

    The file is UTF-8, and appears complete or not at all. Missing values are written as NA, and lists with commas
    between their items. Text that a spreadsheet would run as a formula gets a leading apostrophe.

    Parameters
    ----------
    table : pyarrow.Table
        The table to write.
    path : path, URI or file object
        A file that exists is replaced. A name that ends in .csv gives CSV, and any other TSV.

    Raises
    ------
    GenoframeError
        If the file cannot be written.

    Examples
    --------
    >>> import pyarrow as pa
    >>> from pathlib import Path
    >>> gf.write_table(pa.table({"sample_id": ["s1", "s2"], "risk": [0.25, None]}), "risks.csv")
    >>> print(Path("risks.csv").read_text(), end="")
    sample_id,risk
    s1,0.25
    s2,NA
    """
    with atomic_path(path) as temporary, temporary.open("w", newline="", encoding="utf-8") as stream:
        _write_rows(table, stream, "," if temporary.suffix.lower() == ".csv" else "\t")


def table_text(table: pa.Table) -> str:
    """What `write_table` would write as TSV."""
    stream = io.StringIO()
    _write_rows(table, stream, "\t")
    return stream.getvalue()


def _write_rows(table: pa.Table, stream: TextIO, delimiter: str) -> None:
    writer = csv.writer(stream, delimiter=delimiter, lineterminator="\n")
    writer.writerow(map(_cell, table.column_names))
    for batch in table.to_batches(max_chunksize=10_000):
        writer.writerows(zip(*map(_cells, batch.columns), strict=True))


def _cells(column: pa.Array) -> Iterable[object]:
    """Numbers with no gaps need no look at each cell, which is most of the work on a long table."""
    is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    if is_number and not column.is_null(nan_is_null=True).true_count:
        return list(column.to_numpy().tolist())
    return map(_cell, column.to_pylist())


def _cell(value: object) -> object:
    """A value as it is written in a table: NA if missing, and with an apostrophe before a would-be formula."""
    if value is None or value != value:
        return "NA"
    if isinstance(value, list):
        value = ",".join(map(str, value))
    if isinstance(value, str) and value.startswith(FORMULA_STARTS) and _is_risky(value):
        return f"'{value}"
    return value


def _is_risky(text: str) -> bool:
    """Whether text is more than signs and a number. Labels such as "-1" and "+" are common, and compute nothing."""
    return bool(text.lstrip("+-").replace(".", "", 1).strip("0123456789"))
