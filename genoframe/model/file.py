"""The .gfm file: a zip of `model.json` and the NumPy arrays that it names.

It may unpack to 8 GiB, of which 256 MiB may be JSON, with at most two million lists and objects.
"""

import json
import zipfile

import numpy as np

from ..base.errors import GenoframeError
from ..base.inputs import note_input
from ..base.locations import Location, fetched, shown
from ..base.writing import atomic_path
from ..learn.pipeline import Pipeline
from . import schema
from .migrations import migrate
from .values import Decoder, Encoder, Unavailable

MOST_CONTAINERS = 2_000_000
MOST_JSON_BYTES = 256 << 20
MOST_BYTES = 8 << 30


def why_unsavable(pipeline: Pipeline) -> str | None:
    """What would stop this pipeline from being saved once it is fitted."""
    try:
        Encoder().encode(pipeline)
    except GenoframeError as error:
        return str(error)
    return None


def write(model: schema.Stored, target: Location) -> None:
    """Write the whole file, or nothing."""
    path, encoder = shown(target), Encoder()
    try:
        contents = schema.encoded(model, encoder)
    except GenoframeError as error:
        raise GenoframeError(
            f"The model cannot be saved: {error}. Register it as a plugin, with gf.Saveable."
        ) from error
    text = _bounded(path, json.dumps(contents, separators=(",", ":")).encode())
    _check_size(path, len(text), len(text) + sum(array.nbytes + 1024 for array in encoder.arrays))
    with (
        atomic_path(target) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        with archive.open("model.json", "w") as member:
            member.write(text)
        for index, array in enumerate(encoder.arrays):
            with archive.open(f"arrays/{index}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def _check_size(path: object, json_bytes: int, all_bytes: int) -> None:
    if json_bytes > MOST_JSON_BYTES or all_bytes > MOST_BYTES:
        raise GenoframeError(
            f"{path} unpacks to {all_bytes / 2**20:,.0f} MiB, which is past the limit for a model: "
            f"{MOST_BYTES >> 30} GiB, of which {MOST_JSON_BYTES >> 20} MiB may be JSON. Train on fewer features."
        )


def _bounded(path: object, text: bytes) -> bytes:
    """The JSON, unless it has too many lists and objects: each takes some thirty times the memory of its brackets."""
    if text.count(b"[") + text.count(b"{") > MOST_CONTAINERS:
        raise GenoframeError(
            f"{path} is past the limit for a model: its JSON may hold {MOST_CONTAINERS:,} lists and objects."
        )
    return text


def damaged(path: object, error: BaseException) -> GenoframeError:
    """The error for a file that cannot be understood."""
    return GenoframeError(
        f"{path} is damaged or is not a genoframe model ({' '.join(str(error).split())[:200] or type(error).__name__})."
        " Give the model.gfm that `genoframe train` wrote, or copy it again."
    )


def read(source: Location) -> schema.Stored:
    """Read a file of this format or an older one."""
    note_input(source)
    path = shown(source)
    try:
        with fetched(source) as local, zipfile.ZipFile(local) as archive:
            sizes = sum(member.file_size for member in archive.infolist())
            _check_size(path, archive.getinfo("model.json").file_size, sizes)
            contents = json.loads(_bounded(path, archive.read("model.json")))
            if contents["format"] != schema.FORMAT:
                raise ValueError("its format has another name")
            if (version := contents["version"]) > schema.FORMAT_VERSION:
                raise GenoframeError(
                    f"{path} is a model in format {version}, from a newer genoframe; this one reads up to format "
                    f"{schema.FORMAT_VERSION}. Upgrade genoframe."
                )
            migrate(contents)
            return schema.decoded(contents, Decoder(archive))
    except GenoframeError:
        raise
    except Unavailable as error:
        raise GenoframeError(f"{path} {error}") from error.__cause__
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise GenoframeError(f"Cannot open the model {path}: {error.strerror}. Check the name.") from error
    except Exception as error:
        # Damage can surface in the zip, the JSON, an array or any component's own checks.
        raise damaged(path, error) from error
