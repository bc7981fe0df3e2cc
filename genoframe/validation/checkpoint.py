"""Keeps finished tasks on disk, under a key that changes with the data, the settings and the code.

The key covers the data, the split, the seed, the columns' roles, the pipeline's parameters and the files that they
name, the source files of its steps, and the libraries' versions. A step with no source file, as in a notebook, is never
reused. A change in a module that a step imports is not noticed.
"""

import hashlib
import inspect
import os
import uuid
import zipfile
from collections.abc import Iterator
from pathlib import Path
from pickle import PicklingError
from typing import Any

import joblib
import numpy as np
import pyarrow as pa

from ..base.writing import atomic_path
from ..model.provenance import versions
from ..study.study import Study
from .folds import Result, Task


def _file_digest(path: str | os.PathLike[str]) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _code(functions: list[Any]) -> Iterator[str]:
    """A digest of each file that defines the functions. Code with no file, as in a notebook, gets a random one."""
    for name in sorted({function.__code__.co_filename for function in functions}):
        if not name.startswith("<frozen"):
            yield _file_digest(name) if os.path.isfile(name) else uuid.uuid4().hex


def _description(value: Any) -> Iterator[str]:
    """Everything about a pipeline that could change its results."""
    if isinstance(value, list | tuple | dict):
        yield f"{type(value).__name__} of {len(value)}"
        for item in value.items() if isinstance(value, dict) else value:
            yield from _description(item)
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield type(value).__qualname__
        methods = [_python_method(value, name) for name in ("fit", "transform", "predict")]
        yield from _code([method for method in methods if method])
        yield from _description(value.get_params(deep=False))
    elif inspect.isfunction(value):
        yield f"{value.__qualname__} {value.__code__.co_firstlineno}"
        yield from _code([value])
        yield from _description([value.__defaults__, [cell.cell_contents for cell in value.__closure__ or ()]])
    elif isinstance(value, str | os.PathLike) and os.path.isfile(value):
        yield _file_digest(value)
    else:
        yield joblib.hash(value)


def _python_method(estimator: object, name: str) -> Any:
    """The function behind the estimator's method, without decorators. None if it is not written in Python."""
    method = inspect.unwrap(getattr(type(estimator), name, _python_method))
    return method if inspect.isfunction(method) else None


def _trial_key(study: Study) -> str | None:
    """A hash of the trial's records, pedigree and relatives' values. None if the study is no trial."""
    if (trial := study.trial) is None:
        return None
    parts = {name: value.to_pydict() if isinstance(value, pa.Table) else value for name, value in vars(trial).items()}
    relatives = study.matrix.take(np.array([*trial.relatives.values()], np.intp)).to_array()
    parts["pedigree"] = trial.pedigree and (trial.pedigree.ids, trial.pedigree.parents)
    return str(joblib.hash([parts, relatives]))


class Checkpoint:
    """Stores and finds the results of a study's tasks. With no folder, it keeps nothing."""

    def __init__(self, folder: str | os.PathLike[str] | None, study: Study) -> None:
        self.folder = None if folder is None else Path(folder)
        self._pipeline_keys: dict[int, tuple[object, str]] = {}
        if self.folder:
            roles = study.roles
            tables = [table.to_pydict() for table in (study.features, roles.covariates) if table is not None]
            facts = (
                study.checksum,
                type(study.assay).__name__,
                versions(study.assay),
                study.seed,
                study.split_labels,
                study.outcome,
                versions(study.outcome),
            )
            # Which roles were named decides whether held-out samples are screened, even where the groups are the same.
            digest = hashlib.sha256(repr((facts, tables, sorted(study.role_columns))).encode()).digest()
            labels = roles.groups, roles.batch, roles.cohort, roles.weights, roles.families
            self._study_key = joblib.hash([digest, *labels, study.preparation, _trial_key(study)])

    def _path(self, task: Task, folder: Path) -> Path:
        if id(task.pipeline) not in self._pipeline_keys:
            try:
                key = hashlib.sha256(repr([*_description(task.pipeline), versions(task.pipeline)]).encode()).hexdigest()
            except (PicklingError, TypeError, AttributeError, RecursionError):
                # What cannot be described cannot be recognised in a later run.
                key = uuid.uuid4().hex
            # Holding the pipeline keeps its id from being used again.
            self._pipeline_keys[id(task.pipeline)] = task.pipeline, key
        digest = hashlib.sha256(f"{self._study_key} {self._pipeline_keys[id(task.pipeline)][1]}".encode())
        donors = None if task.donors is None else task.donors.tolist()
        digest.update(repr((donors, task.train.tolist(), task.test.tolist(), task.try_random_sets)).encode())
        return folder / f"{digest.hexdigest()[:32]}.npz"

    def load(self, task: Task) -> Result | None:
        if self.folder is None:
            return None
        try:
            with self._path(task, self.folder).open("rb") as stream, np.load(stream) as arrays:
                return Result.of(**arrays)
        except (OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile):
            return None

    def store(self, task: Task, result: Result) -> None:
        if self.folder is not None:
            with atomic_path(self._path(task, self.folder)) as temporary:
                np.savez(temporary, **result.arrays())
