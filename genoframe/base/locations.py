"""Where a file is: at a local path, at an fsspec URI, or behind an open file object."""

import io
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, TypeAlias, cast
from urllib.parse import unquote

from .errors import GenoframeError

Location: TypeAlias = str | os.PathLike[str] | IO[Any]
"""A path, an fsspec URI such as `s3://bucket/counts.tsv`, or an open file object."""

# One letter would be a Windows drive.
_URI = re.compile(r"(\w+::)*[a-z][\w+.-]+://", re.IGNORECASE)
# In a chain such as zip://counts.tsv::s3://bucket/study.zip, the first address is that of the file itself.
_OWN_PATH = re.compile(r"://((?:(?!::|\?[\w-]+=).)*)")
_CHUNK = 1 << 20


def is_uri(source: object) -> bool:
    """Whether it is text that starts with a scheme, such as `s3://`."""
    return isinstance(source, str) and bool(_URI.match(source))


def is_stream(source: object) -> bool:
    """Whether it is a file object. A `write` method does not show that, since AnnData has one too."""
    return any(callable(getattr(source, name, None)) for name in ("read", "flush"))


def is_text_stream(source: object) -> bool:
    """Whether it is a file object of text. Those of `tempfile` only wrap one, and show it by their encoding."""
    return isinstance(source, io.TextIOBase) or (is_stream(source) and hasattr(source, "encoding"))


def is_location(source: object) -> bool:
    """Whether it is a path, a URI or a file object, rather than a table or an array."""
    return isinstance(source, str | os.PathLike) or is_stream(source)


def local_path(source: object) -> Path | None:
    """Its path on this machine, if it has one."""
    if isinstance(source, str) and source.startswith(("file://", "local://")):
        # Path.as_uri writes a space as %20, which fsspec takes literally.
        literal = Path(file_system(source)[1])
        return literal if os.path.exists(literal) else Path(unquote(str(literal)))
    return Path(source) if isinstance(source, str | os.PathLike) and not is_uri(source) else None


def shown(source: object) -> str:
    """How to name it in a message or a report. A URI loses its password and its query, which may be a token."""
    if is_uri(source):
        return re.sub(r"(?<=://)[^/]*@|\?[\w-]+=(?:(?!::).)*", "", str(source))
    if isinstance(source, str | os.PathLike):
        return str(source)
    name = getattr(source, "name", None) or getattr(source, "path", None)
    return shown(name) if isinstance(name, str | os.PathLike) else "<stream>"


def file_name(source: object) -> str:
    """The last part of its name, whose ending may tell the format."""
    if (path := local_path(source)) is not None:
        return path.name
    return _names(source)[-1]


def _names(source: object) -> list[str]:
    """The names of its folder and of itself, such that any file system takes them. Either is "data" if unknown."""
    name = shown(source)
    if found := _OWN_PATH.search(name):
        name = found[1]
    elif name != "<stream>":
        name = os.path.abspath(name)
    parts = ["", *re.split(r"[/\\]", name.rstrip("/"))]
    return [re.sub(r'[<>:"|?*]', "", part).strip(".") or "data" for part in parts[-2:]]


def beside(uri: str, name: str) -> str:
    """The URI of another file in the same folder."""
    own = _OWN_PATH.search(uri)
    assert own
    return uri[: own.start(1) + own[1].rfind("/") + 1] + name + uri[own.end() :]


def within(uri: str, name: str) -> str:
    """The URI of a file in the folder at this URI."""
    own = _OWN_PATH.search(uri)
    assert own
    return f"{uri[: own.start(1)]}{own[1].rstrip('/')}/{name}{uri[own.end() :]}"


def exists(source: Any) -> bool:
    """Whether a file or a folder is at this path or URI. A stream always exists."""
    if (path := local_path(source)) is not None:
        return os.path.exists(path)
    if not is_uri(source):
        return True
    system, inner = file_system(source)
    try:
        return bool(system.exists(inner))
    except Exception as error:
        raise unreachable(source, error) from error


def file_system(uri: str) -> tuple[Any, str]:
    """The fsspec file system of a URI, and the path within it."""
    from fsspec.core import url_to_fs

    try:
        system, path = url_to_fs(uri)
    except Exception as error:
        raise unreachable(uri, error) from error
    return system, path


def unreachable(source: object, error: BaseException) -> GenoframeError:
    """The error to raise for what a file system or a stream raised."""
    if isinstance(error, FileNotFoundError):
        return GenoframeError(f"{shown(source)}: There is no such file. Check the address.")
    reason = re.sub(r"\w+://\S+", lambda found: shown(found[0]), " ".join(str(error).split()))[:200].rstrip(".")
    remedy = "Check the address and your access to it" if is_uri(source) else "Check that it is open, and its mode"
    return GenoframeError(f"{shown(source)}: It cannot be used ({type(error).__name__}: {reason}). {remedy}.")


@contextmanager
def fetched(source: Any) -> Iterator[Path]:
    """A local path to its content. Readers seek and read twice, so anything but a local file is copied first.

    The copy lasts for the block, and a GenoframeError that names it is made to name the source.
    """
    path = local_path(source)
    # A named pipe can be read only once, so it is copied as a stream is.
    if path is not None and not (os.path.exists(path) and path.is_fifo()):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="genoframe-", ignore_cleanup_errors=True) as folder:
        # The folder's name is kept too, since it names the sample of a file such as quant.sf.
        copy = Path(folder, *_names(source)).resolve()
        copy.parent.mkdir()
        with path.open("rb") if path else nullcontext(source) as stream:
            download(stream, copy)
        if is_stream(source) and not copy.stat().st_size and _position(source):
            raise GenoframeError(f"{shown(source)}: The stream is already at its end. Rewind it with seek(0).")
        try:
            yield copy
        except GenoframeError as error:
            error.args = (str(error).replace(str(copy), shown(source)).replace(f"{copy.parent}{os.sep}", ""),)
            raise


def _position(stream: Any) -> int:
    """How far a stream has been read, or 0 if it cannot tell."""
    try:
        return int(stream.tell())
    except (AttributeError, OSError):
        return 0


def download(source: Any, target: Path) -> None:
    """Copy a URI's file or folder, or the rest of a stream, to a local path. Text is written as UTF-8."""
    try:
        if is_uri(source):
            system, path = file_system(source)
            if system.isfile(path):
                with system.open(path, "rb") as stream:
                    download(stream, target)
            elif not _download_folder(system, path, target):
                raise FileNotFoundError(path)
            return
        with target.open("wb") as copy:
            while chunk := source.read(_CHUNK):
                copy.write(chunk.encode() if isinstance(chunk, str) else chunk)
    except GenoframeError:
        raise
    except Exception as error:
        # Each file system has its own exceptions.
        raise unreachable(source, error) from error


def _download_folder(system: Any, folder: str, target: Path) -> bool:
    """Copy the files of a remote folder, to four levels deep. Returns whether it had any."""
    files = system.find(folder, maxdepth=4)
    for path in files:
        copy = target / path.removeprefix(folder).lstrip("/")
        # An archive's members may be named so as to climb out of the folder.
        if copy.resolve().is_relative_to(target.resolve()):
            copy.parent.mkdir(parents=True, exist_ok=True)
            system.get_file(path, str(copy))
    return bool(files)


def upload(file: Path, target: Any) -> None:
    """Copy a finished local file to a URI or a stream, which is left open."""
    try:
        if is_uri(target):
            if str(target).startswith("zip://"):
                raise GenoframeError(
                    f"Cannot write {shown(target)}: a zip archive can only be read. Give another place."
                )
            system, path = file_system(target)
            system.put_file(str(file), path)
            return
        is_text = is_text_stream(target)
        with file.open(encoding="utf-8", newline="") if is_text else file.open("rb") as copy:
            shutil.copyfileobj(cast(IO[bytes], copy), target, _CHUNK)
        target.flush()
    except (GenoframeError, BrokenPipeError):
        raise
    except UnicodeDecodeError:
        raise GenoframeError(f"{shown(target)}: This file is not text. Open the stream with the mode 'wb'.") from None
    except Exception as error:
        raise unreachable(target, error) from error


def stored_in(source: Location) -> Location:
    """The file that holds its bytes. For a chain of URIs that is the last link: the archive, or what a cache copies."""
    if not is_uri(source) or "::" not in str(source):
        return source
    *links, last = str(source).split("::")
    if not is_uri(last):
        last = f"file://{last}"
    # dir:// is no archive: it names a file within the folder that follows it.
    if links[-1].startswith("dir://"):
        return f"{last.rstrip('/')}/{links[-1].removeprefix('dir://')}"
    return last


def identity(source: object) -> object:
    """A value that is equal for two names of one file."""
    if (path := local_path(source)) is not None:
        if not os.path.exists(path):
            return os.path.realpath(path)
        status = path.stat()
        return status.st_dev, status.st_ino
    if isinstance(source, str):
        system, inner = file_system(source)
        return system, inner.rstrip("/")
    try:
        status = os.fstat(cast(IO[Any], source).fileno())
    except (AttributeError, OSError, ValueError):
        return id(source)
    return status.st_dev, status.st_ino


def first_of(source: object, count: int) -> bytes:
    """The first bytes of the file at a path or a URI. There are none if nothing is there, or only a stream."""
    try:
        if (path := local_path(source)) is not None:
            if not path.is_file():
                return b""
            with path.open("rb") as file:
                return file.read(count)
        if isinstance(source, str):
            system, inner = file_system(source)
            return bytes(system.cat_file(inner, 0, count)) if system.isfile(inner) else b""
    except OSError as error:
        raise unreachable(source, error) from error
    return b""
