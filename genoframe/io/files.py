"""Finds the reader for a file, and puts the file's name on whatever goes wrong."""

from __future__ import annotations

import codecs
import gzip
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..base.decisions import Decision, decide, deciding, report
from ..base.errors import GenoframeError
from ..base.locations import Location, beside, exists, file_name, is_location, is_text_stream, is_uri, local_path, shown
from ..base.protocols import call, takes
from ..base.registry import Component, current_registry
from ..matrix.packed import PackedMatrix, Source
from .companions import file_set
from .frames import as_arrow, grid_of
from .options import READER_OPTIONS, unused
from .reader_results import Grid, Reading
from .sniffing import first_bytes, first_match, is_model, refuse_unreadable

PLAIN_TABLE, FOLDER = "csv", "per-sample"
_R_SUFFIXES = (".rds", ".rda", ".rdata")

stated_encoding: ContextVar[str | None] = ContextVar("stated_encoding", default=None)
"""The encoding that the user gave for the file being read, and for those that belong to it."""


@contextmanager
def blaming(source: object) -> Iterator[None]:
    """Start the message of any `GenoframeError` in a `with` block with a file's name.

    Parameters
    ----------
    source : object
        A path, a URI or a file object. Anything else, such as a table in memory, leaves messages as they are.

    Yields
    ------
    None
        The block runs once.
    """
    try:
        yield
    except GenoframeError as error:
        if not is_location(source) or str(error).startswith(shown(source)):
            raise
        raise GenoframeError(f"{shown(source)}: {error}") from error


def run_reader(
    path: Location,
    format: str | None = None,
    encoding: str | None = None,
    bim: Location | None = None,
    fam: Location | None = None,
    **keywords: Any,
) -> Any:
    """Choose the reader of a file or a folder, and run it.

    Parameters
    ----------
    path : path, URI or file object
        What to read. Anything but a local file is copied to the temporary folder meanwhile.
    format : str, optional
        The name of the reader. By default `choose_reader` decides.
    encoding : str, optional
        The encoding of text, which the reader finds in `stated_encoding`.
    bim : path, URI or file object, optional
        The set's file of variants, which the reader finds with `companion`.
    fam : path, URI or file object, optional
        The set's file of individuals, likewise.
    **keywords : object
        Options such as `as_table` or `layer`. The reader gets those that it names and that are not None. One that
        the user gives, and that the reader does not name, is refused.

    Returns
    -------
    Reading, Grid, pyarrow.Table, Dataset or dict of str to Reading
        Whatever the reader returns. A dict has each of a file's several assays under its name.

    Raises
    ------
    GenoframeError
        If the file cannot be read. Any other exception of the reader is turned into this one.
    """
    # Text that has been decoded is copied as UTF-8.
    encoding = "utf-8" if is_text_stream(path) else encoding or stated_encoding.get()
    path = _with_plink_ending(path)
    with file_set(path, {"bim": bim, "fam": fam}) as local:
        content = _read_local(local, format, encoding, keywords)
        if isinstance(content, Reading) and isinstance(content.X, PackedMatrix):
            source = content.X.source
            if local != local_path(path):
                # The temporary copy is about to be deleted.
                content.X.source = Source(source())
            elif not source.path and bim is None and fam is None:
                # Whichever format packed calls came from, another process can read them there.
                again = partial(_packed_rows, format=format, encoding=encoding, **keywords)
                content.X.source = Source(source.rows, local, again)
    return content


def _with_plink_ending(path: Location) -> Location:
    """The path itself if it exists, or else the .bed or .pgen file of the PLINK set with that prefix."""
    if exists(path):
        return path
    endings = (".bed", ".pgen")
    if is_uri(path):
        names = [beside(str(path), file_name(path) + ending) for ending in endings]
    else:
        names = [f"{path}{ending}" for ending in endings]
    return next(filter(exists, names), path)


def _packed_rows(path: Path, **keywords: Any) -> Any:
    """Read a file of packed calls again, as another process does, and give its `Source.rows`."""
    return run_reader(path, **keywords).X.source.rows


def _read_local(path: Path, format: str | None, encoding: str | None, keywords: dict[str, Any]) -> Any:
    """Run the reader on a local file, refuse options that it has no use for, and explain any failure."""
    if not exists(path):
        raise GenoframeError("There is no such file. Check the path.")
    if not path.is_file() and not path.is_dir():
        raise GenoframeError("It is a device, not a file. Check the path.")
    try:
        codecs.lookup(encoding or "utf-8")
    except LookupError:
        raise GenoframeError(f"There is no encoding '{encoding}'. Give one such as utf-8 or shift_jis.") from None
    name = format or "data"
    token = stated_encoding.set(encoding)
    try:
        record = choose_reader(path, format, keywords.get("as_table", False))
        name, reader = record.name, record.load()
        not_taken = [key for key in READER_OPTIONS if keywords.get(key) and not takes(reader, key)]
        for option in not_taken:
            if option != "layer":
                _refuse_option(option, name)
        with deciding() as made:
            content = call(reader, path, **keywords)
        if format is None:
            decide("format", name, "The file's ending or its first lines show it.", "format", is_routine=True)
        report(_decisions_to_report(made, reader))
        if keywords.get("id_column") and isinstance(content, Reading) and not takes(reader, "id_column"):
            unused("id_column", "Its format says which are the ids, so it takes no")
        # Any table may turn out to be long, with several columns of values. Only R's tables are picked by `layer`.
        is_table = isinstance(content, pa.Table)
        is_r_file = path.name.lower().endswith(_R_SUFFIXES)
        if "layer" in not_taken or (keywords.get("layer") and is_table and not is_r_file):
            if is_table:
                content = grid_of(as_arrow(content), keywords.get("named", ()))
            if isinstance(content, Grid):
                content.layer = keywords["layer"]
            else:
                _refuse_option("layer", name)
        return content
    except GenoframeError:
        raise
    except PermissionError as error:
        raise GenoframeError(f"Cannot open {error.filename}: permission denied. Change its permissions.") from error
    except MemoryError as error:
        raise GenoframeError("It does not fit in memory. Keep a part of it, or use a larger machine.") from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise GenoframeError(f"It is cut short or damaged ({error}). Copy or download it again.") from error
    except Exception as error:
        # Each library has its own exceptions for a bad file, and some raise a bare Exception.
        reason = " ".join(str(error).split())[:200].rstrip(".")
        raise GenoframeError(
            f"It cannot be read as {name} ({type(error).__name__}: {reason}). It may be cut short or damaged: "
            "copy or export it again. If it has another format, name that with --format."
        ) from error
    finally:
        stated_encoding.reset(token)


def _refuse_option(option: str, format: str) -> None:
    hint = ", or if it is a plain table, give --format csv" if option in ("delimiter", "header_row") else ""
    unused(option, f"It is read as {format}, which takes no", f"Leave that out{hint}.")


def _decisions_to_report(made: list[Decision], reader: Any) -> list[Decision]:
    """The decisions that an option could state to this reader, which may have run other readers.

    If it decided an option differently for two files or columns, no one value states it, and it is not `is_fixed`.
    """
    reader_options = (*READER_OPTIONS, "format", "decimal")
    kept = [one for one in made if one.option not in reader_options or takes(reader, one.option)]
    reported = []
    for decision in kept:
        values = [other.value for other in kept if other.option == decision.option]
        is_fixed = decision.is_fixed and all(decision.value == value for value in values)
        reported.append(decision._replace(is_fixed=is_fixed))
    return reported


def choose_reader(path: Path, format: str | None = None, as_table: bool = False) -> Component:
    """Find the reader for a file, from its ending and its first lines.

    Parameters
    ----------
    path : Path
        A local file or folder.
    format : str, optional
        The name of a reader, which overrides the file's ending and content.
    as_table : bool, default False
        Whether the file is wanted as a sheet, an annotation or a map, rather than as data.

    Returns
    -------
    Component
        The reader's record: "per-sample" for a folder, and "csv" if no reader claims the file.

    Raises
    ------
    GenoframeError
        If the file is empty, is a model, is in a known format that cannot be read, or contradicts its ending.
    """
    registry = current_registry()
    if path.is_dir():
        return registry.get(format or FOLDER, "reader")
    if not (head := first_bytes(path)):
        raise GenoframeError("The file is empty. Copy or export it again.")
    if format is not None:
        return registry.get(format, "reader")
    readers = registry.components("reader")
    name = path.name.lower().removesuffix(".gz").removesuffix(".bgz")
    by_name = _reader_by_ending(readers, name)
    # What follows would refuse XML, which another distribution's reader may take, or xz, with which R compresses.
    if by_name and (by_name.origin != "genoframe" or name.endswith(_R_SUFFIXES)):
        return by_name
    start = head.removeprefix(codecs.BOM_UTF8)
    # Several formats are kept in HDF5 or in zip archives, and begin alike.
    starting = [record for record in readers if _starts_like(record, start)]
    by_start = by_name if by_name in starting else next(iter(starting), None)
    if name.endswith(".xls") and not starting:
        # Some programs give this ending to text, so that a spreadsheet opens it.
        by_name = None
    is_plain = by_name is None or by_name.name == PLAIN_TABLE
    refuse_unreadable(head, as_table or not is_plain)
    if name.endswith(".gfm") or is_model(head):
        raise GenoframeError("It is a model, not data. Check the order of the arguments.")
    if by_start and by_name and by_start != by_name and not name.endswith(".txt"):
        raise GenoframeError(
            f"Its name says {by_name.name}, but it starts like {by_start.name} ({by_start.summary}). "
            f"Correct its ending, or give --format {by_start.name}."
        )
    if by_start:
        return by_start
    if by_name and not is_plain:
        return by_name
    by_pattern = first_match(((record, record.pattern) for record in readers if record.pattern), head)
    # A sheet may begin like a file of measurements.
    if by_pattern and (not as_table or takes(by_pattern.load(), "as_table")):
        return by_pattern
    return registry.get(PLAIN_TABLE, "reader")


def _reader_by_ending(readers: Iterable[Component], name: str) -> Component | None:
    """The reader that claims the longest ending of a file's name, if any claims one."""
    claims = [(len(end), record) for record in readers for end in record.suffixes if name.endswith(end)]
    if not claims:
        return None
    return max(claims, key=lambda claim: claim[0])[1]


def _starts_like(record: Component, head: bytes) -> bool:
    """Whether a file's first bytes match one of the reader's `starts`, which are bytes or patterns."""
    return any(head.startswith(one) if isinstance(one, bytes) else one.match(head) for one in record.starts)
