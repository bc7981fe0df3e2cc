"""The .gfm format: a zip of `model.json` and the NumPy arrays that it names.

In the JSON, a value that JSON lacks is an object with one key: "array", "float", "tuple", "mapping", "table" or
"component". A component is found by its registered name, so loading never imports or runs anything that a file names.
"""

import json
import math
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.errors import GenoframeError
from ..base.registry import current_registry
from ..base.writing import atomic_path
from ..learn.pipeline import ByOutcome, Pipeline

FORMAT = "genoframe model"
FORMAT_VERSION = 1
MOST_JSON_BYTES = 256 << 20
MOST_BYTES = 8 << 30
# Registered names have no capitals, so these cannot clash with one.
CORE_STEPS = {"Pipeline": Pipeline, "ByOutcome": ByOutcome}


class Encoder:
    def __init__(self) -> None:
        self.arrays: list[Any] = []

    def encode(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": repr(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, os.PathLike):
            # A model travels, and the folders of the machine that trained it are nobody's business.
            return Path(value).name
        if isinstance(value, list):
            return [self.encode(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self.encode(list(value))}
        if isinstance(value, dict):
            return {"mapping": [self.encode([key, item]) for key, item in value.items()]}
        if isinstance(value, np.ndarray):
            self.arrays.append(np.array(value.tolist()) if value.dtype.hasobject else value)
            if self.arrays[-1].dtype.hasobject:
                raise GenoframeError("an array of Python objects cannot be saved")
            return {"array": len(self.arrays) - 1}
        if isinstance(value, pa.Table):
            return {"table": [[name, *self._column(value[name])] for name in value.column_names]}
        return {"component": self._component(value)}

    def _column(self, column: pa.ChunkedArray) -> tuple[str | None, Any]:
        """The name of a column's type, if it has a plain one, and its values."""
        if any(test(column.type) for test in (pa.types.is_temporal, pa.types.is_dictionary, pa.types.is_decimal)):
            column = column.cast(pa.string())
        if pa.types.is_primitive(column.type) and not column.null_count:
            return str(column.type), self.encode(column.to_numpy())
        values = column.to_pylist()
        return None if pa.types.is_nested(column.type) else str(column.type), self.encode(values)

    def _component(self, step: Any) -> dict[str, Any]:
        name, origin = type(step).__name__, "genoframe"
        if CORE_STEPS.get(name) is not type(step):
            record = current_registry().record_of(step)
            if record is None:
                raise GenoframeError(f"{name} is not a registered component")
            if not (hasattr(step, "get_state") and hasattr(step, "set_state")):
                raise GenoframeError(f"'{record.name}' of {record.origin} has no get_state and set_state")
            name, origin = record.name, record.origin
        is_fitted = any(attribute.endswith("_") and not attribute.startswith("_") for attribute in vars(step))
        return {
            "name": name,
            "origin": origin,
            "parameters": {key: self.encode(item) for key, item in step.get_params(deep=False).items()},
            "state": {key: self.encode(item) for key, item in step.get_state().items()} if is_fitted else None,
        }


def why_unsavable(pipeline: Pipeline) -> str | None:
    """What would stop this pipeline from being saved once it is fitted."""
    try:
        Encoder().encode(pipeline)
    except GenoframeError as error:
        return str(error)
    return None


def write(contents: dict[str, Any], path: str | os.PathLike[str]) -> None:
    encoder = Encoder()
    try:
        encoded = {key: encoder.encode(value) for key, value in contents.items()}
    except GenoframeError as error:
        raise GenoframeError(
            f"The model cannot be saved: {error}. Register it as a plugin, with gf.Saveable."
        ) from error
    text = json.dumps({"format": FORMAT, "version": FORMAT_VERSION, **encoded}, separators=(",", ":")).encode()
    _check_size(path, len(text), len(text) + sum(array.nbytes + 1024 for array in encoder.arrays))
    with (
        atomic_path(path) as temporary,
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


class Decoder:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self.archive = archive
        self.unread = set(archive.namelist())

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(item) for item in value]
        if not isinstance(value, dict):
            return value
        match next(iter(value.items())):
            case "float", text:
                return float(text)
            case "tuple", items:
                return tuple(self.decode(items))
            case "mapping", pairs:
                return dict(self.decode(pairs))
            case "array", index:
                # Reading each member once holds memory to the size that was checked.
                self.unread.remove(f"arrays/{index}.npy")
                with self.archive.open(f"arrays/{index}.npy") as member:
                    return np.lib.format.read_array(member, allow_pickle=False)
            case "table", columns:
                return pa.table({name: pa.array(self.decode(values), kind) for name, kind, values in columns})
            case "component", record:
                return self._component(**record)
        raise ValueError(f"unknown kind of value '{next(iter(value))}'")

    def _component(self, name: str, origin: str, parameters: dict[str, Any], state: dict[str, Any] | None) -> Any:
        registry = current_registry()
        if name not in CORE_STEPS:
            try:
                holder = registry.get(name).origin
            except GenoframeError:
                holder = None
            if holder != origin:
                failures = "".join(f" {failure}" for failure in registry.failures if failure.origin == origin)
                raise _MissingPlugin(
                    f"needs the component '{name}' of the distribution {origin}, which is not available here. "
                    f"Install or upgrade {origin}.{failures}"
                )
        build: Any = CORE_STEPS.get(name) or registry.get(name).load()
        step = build(**{key: self.decode(item) for key, item in parameters.items()})
        if state is not None:
            step.set_state({key: self.decode(item) for key, item in state.items()})
        return step


class _MissingPlugin(Exception):
    pass


def damaged(path: object, error: BaseException) -> GenoframeError:
    return GenoframeError(
        f"{path} is damaged or is not a genoframe model ({' '.join(str(error).split())[:200] or type(error).__name__})."
        " Give the model.gfm that `genoframe train` wrote, or copy it again."
    )


def read(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        with zipfile.ZipFile(path) as archive:
            sizes = sum(member.file_size for member in archive.infolist())
            _check_size(path, archive.getinfo("model.json").file_size, sizes)
            contents = json.loads(archive.read("model.json"))
            if contents.pop("format") != FORMAT:
                raise ValueError("its format has another name")
            if (version := contents.pop("version")) > FORMAT_VERSION:
                raise GenoframeError(
                    f"{path} is a model in format {version}, from a newer genoframe; this one reads up to format "
                    f"{FORMAT_VERSION}. Upgrade genoframe."
                )
            decoder = Decoder(archive)
            return {key: decoder.decode(value) for key, value in contents.items()}
    except GenoframeError:
        raise
    except _MissingPlugin as error:
        raise GenoframeError(f"{path} {error}") from None
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise GenoframeError(f"Cannot open the model {path}: {error.strerror}. Check the name.") from error
    except Exception as error:
        # Damage can surface in the zip, the JSON, an array or any component's own checks.
        raise damaged(path, error) from error
