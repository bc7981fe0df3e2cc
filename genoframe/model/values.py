"""Python values as JSON and arrays.

A value that JSON lacks is an object with one key: "array", "float", "tuple", "mapping", "table", "component" or
"assay". Those two are found by their registered names, so loading never imports or runs anything that a file names.
"""

import math
import os
import zipfile
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..assays.protocol import Assay
from ..base.errors import GenoframeError
from ..base.registry import current_registry
from ..learn.by_outcome import ByOutcome
from ..learn.pipeline import Pipeline
from ..learn.weighted_sum import WeightedSum
from ..outcomes.protocol import Outcome
from .migrations import upgrade_component

# Registered names have no capitals, so these cannot clash with one.
CORE_STEPS = {"Pipeline": Pipeline, "ByOutcome": ByOutcome, "WeightedSum": WeightedSum}


class Encoder:
    """Turns values into JSON, and collects in `arrays` those that go into files of their own."""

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
        if isinstance(value, Assay):
            return {"assay": self.assay(value)}
        return {"component": self._component(value)}

    def _column(self, column: pa.ChunkedArray) -> tuple[str | None, Any]:
        """The name of a column's type, if it has a plain one, and its values."""
        if any(test(column.type) for test in (pa.types.is_temporal, pa.types.is_dictionary, pa.types.is_decimal)):
            column = column.cast(pa.string())
        if pa.types.is_primitive(column.type) and not column.null_count:
            return str(column.type), self.encode(column.to_numpy())
        values = column.to_pylist()
        type_name = None if pa.types.is_nested(column.type) else str(column.type)
        return type_name, self.encode(values)

    def _component(self, step: Any) -> dict[str, Any]:
        """The record of a step: its registered name, its parameters and, if it is fitted, its state."""
        name, origin = type(step).__name__, "genoframe"
        if CORE_STEPS.get(name) is not type(step):
            name, origin = _identity(step)
            if not (hasattr(step, "get_state") and hasattr(step, "set_state")):
                raise GenoframeError(f"'{name}' of {origin} has no get_state and set_state")
        is_fitted = any(attribute.endswith("_") and not attribute.startswith("_") for attribute in vars(step))
        return self._record(step, name, origin, step.get_params(deep=False), step.get_state() if is_fitted else None)

    def outcome(self, outcome: Outcome) -> dict[str, Any]:
        """An outcome is stored as a component whose parameters are its fields."""
        parameters = {field.name: getattr(outcome, field.name) for field in fields(outcome)}
        return self._record(outcome, *_identity(outcome), parameters, None)

    def assay(self, assay: Assay) -> dict[str, Any]:
        """An assay is stored as a fitted component with no parameters."""
        return self._record(assay, *_identity(assay), {}, assay.get_state())

    def _record(
        self, owner: Any, name: str, origin: str, parameters: Mapping[str, Any], state: Mapping[str, Any] | None
    ) -> dict[str, Any]:
        return {
            "name": name,
            "origin": origin,
            "state_version": getattr(owner, "state_version", 1),
            "parameters": {key: self.encode(item) for key, item in parameters.items()},
            "state": None if state is None else {key: self.encode(item) for key, item in state.items()},
        }


def _identity(component: object) -> tuple[str, str]:
    """The name under which a component is registered, and the distribution that it comes from."""
    if (record := current_registry().record_of(component)) is None:
        raise GenoframeError(f"{type(component).__name__} is not a registered component")
    return record.name, record.origin


class Decoder:
    """Rebuilds the values that an `Encoder` stored, with their arrays from the archive."""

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
                return self.component(record)
            case "assay", record:
                return self.component(record, "assay")
        raise ValueError(f"unknown kind of value '{next(iter(value))}'")

    def component(self, record: dict[str, Any], kind: str = "component") -> Any:
        name, origin, state = record["name"], record["origin"], record["state"]
        build = CORE_STEPS.get(name) or _registered_class(name, origin, kind)
        if (version := record["state_version"]) > getattr(build, "state_version", 1):
            raise Unavailable(f"holds '{name}' as a newer release of {origin} stores it. Upgrade {origin}.")
        parameters = {key: self.decode(item) for key, item in record["parameters"].items()}
        if state is not None:
            state = {key: self.decode(item) for key, item in state.items()}
        try:
            upgrade_component(build, version, parameters, state)
            built = build(**parameters)
            if state is not None:
                built.set_state(state)
        except Exception as error:
            if origin == "genoframe":
                raise
            # The fault may be the plugin's and not the file's.
            cause = f"{type(error).__name__}: {error}"
            raise Unavailable(f"holds '{name}' of {origin}, which failed to load it ({cause}).") from error
        return built


def _registered_class(name: str, origin: str, kind: str) -> Any:
    """The class that this distribution has registered under the name."""
    registry = current_registry()
    try:
        record = registry.get(name, kind)
    except GenoframeError:
        record = None
    if record is None or record.origin != origin:
        failures = "".join(f" {failure}" for failure in registry.failures if failure.origin == origin)
        raise Unavailable(
            f"needs the {kind} '{name}' of the distribution {origin}, which is not available here. "
            f"Install or upgrade {origin}.{failures}"
        )
    return record.load()


class Unavailable(Exception):
    """The file may be sound, but needs code that is not installed or fails. The message follows the file's name."""
