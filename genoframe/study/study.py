"""A Dataset made ready for fitting."""

from __future__ import annotations

import hashlib
from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.base import clone
from sklearn.compose import ColumnTransformer

from ..base.arrays import Array, blocks, gather
from ..base.columns import is_number_type, match_value
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Note
from ..base.protocols import Progress, context_rows, walk
from ..base.threads import one_blas_thread
from ..data.dataset import Dataset
from ..learn.pipeline import Pipeline
from ..outcomes.outcome import Outcome, labels_of
from . import checks
from .covariates import Covariates
from .settings import Settings

FEWEST_SAMPLES = 4
CONFOUNDED_BELOW = 0.01


def id_order(ids: pa.ChunkedArray) -> Array:
    return np.asarray(pc.sort_indices(ids).to_numpy(), np.intp)


class Study:
    """The samples that have an outcome, and the features, both in the order of their ids.

    Working in that order is what makes the order of a file irrelevant. The matrix itself is not copied: `rows` and
    `columns` point into it. `y` holds class codes or floats; `groups` and `batch` hold codes or are None.
    """

    def __init__(self, data: Dataset, settings: Settings, outcome_kind: str | None = None) -> None:
        if not isinstance(data, Dataset):
            raise GenoframeError(f"The data must be a Dataset, not a {type(data).__name__}. Use gf.read or gf.Dataset.")
        if not data.X.shape[1]:
            raise GenoframeError("The data have no features.")
        self.X, self.kind, self.seed = data.X, data.kind, settings.seed
        self.notes = [Note(text) for text in data.notes]
        target = data.column(settings.target)
        self.outcome = Outcome.of(target, settings.target, settings.positive, settings.outcome or outcome_kind)
        values, order = self.outcome.encode(target), id_order(data.samples["sample_id"])
        self.rows, self.unlabelled = order[~np.isnan(values[order])], order[np.isnan(values[order])]
        if (empty := checks.empty_samples(self.X)[self.rows]).any():
            self._warn(
                f"Left out, as they hold no measurements: {listing(np.array(data.sample_ids)[self.rows[empty]])}."
            )
            self.rows = self.rows[~empty]
        self.y = values[self.rows].astype(int if self.outcome.classes else float)
        self.sample_ids = [str(name) for name in data.samples["sample_id"].take(self.rows).to_pylist()]
        if len(self.rows) < FEWEST_SAMPLES:
            raise GenoframeError(
                f"Only {counted(len(self.rows), 'sample')} have measurements and a value of '{settings.target}'; "
                f"at least {FEWEST_SAMPLES} are needed."
            )
        self._describe_outcome(data, settings)
        self._refuse_infinity(data)
        self.columns = self._usable_columns(data)
        self.features = data.features.take(self.columns)

        _, self.named_groups = self._codes(data, settings.group, "group")
        self.batch_names, self.batch = self._codes(data, settings.batch, "batch")
        self.covariates = pa.table({name: data.column(name).take(self.rows) for name in settings.covariates})
        self.split_labels = (
            labels_of(data.column(settings.split_column).take(self.rows), settings.split_column)
            if settings.split_column
            else None
        )
        self._check_covariates()
        self.repeats = self._find_repeats()
        self.groups = self.named_groups
        if self.repeats is not None:
            self.groups = self.repeats if self.groups is None else checks.merged(self.groups, self.repeats)
        self.confounding = None if self.batch is None else checks.association(self.y, self.batch)
        if self.confounding and self.is_confounded:
            self._warn(
                f"The outcome is confounded with '{settings.batch}' (association {self.confounding[0]:.2f} of 1, "
                f"p = {self.confounding[1]:.1g}), so a model may learn the batch and not the biology."
            )

    @property
    def is_confounded(self) -> bool:
        return self.confounding is not None and self.confounding[1] < CONFOUNDED_BELOW

    @property
    def class_counts(self) -> dict[str, int]:
        return {label: int(np.sum(self.y == code)) for code, label in enumerate(self.outcome.classes)}

    @property
    def size(self) -> str:
        """As in "79 samples (42 NEG, 37 BCR/ABL)"."""
        counts = listing((f"{count:,} {label}" for label, count in self.class_counts.items()), 50)
        return counted(len(self.y), "sample") + (f" ({counts})" if counts else "")

    def _warn(self, text: str) -> None:
        self.notes.append(Note(text, warning=True))

    def _describe_outcome(self, data: Dataset, settings: Settings) -> None:
        name = settings.target
        if len(self.unlabelled):
            ids = data.samples["sample_id"].take(self.unlabelled).to_pylist()
            self.notes.append(
                Note(f"Not trained on, for lack of '{name}': {counted(len(ids), 'sample')} ({listing(ids)}).")
            )
        if len(self.outcome.classes) > 2 and is_number_type(data.column(name).type) and not settings.outcome:
            self.notes.append(
                Note(
                    f"'{name}' has {len(self.outcome.classes)} whole values, which are taken as classes. "
                    "If it is a quantity, give --outcome number."
                )
            )

    def _refuse_infinity(self, data: Dataset) -> None:
        for block in blocks(len(self.rows), self.X.shape[1]) if self.kind == "expression" else ():
            for row, column in np.argwhere(np.isinf(self.X[self.rows[block]]))[:1]:
                raise GenoframeError(
                    f"Sample '{self.sample_ids[block.start + row]}' has an infinite value at "
                    f"'{data.feature_ids[column]}', as the logarithm of 0 gives. Supply the values before the "
                    "logarithm, or write NA in such cells."
                )

    def _usable_columns(self, data: Dataset) -> Array:
        columns = id_order(data.features["feature_id"])
        copies = checks.copies_of_outcome(self.X, self.rows, self.y)
        if not len(copies):
            return columns
        names = listing(sorted(data.features["feature_id"].take(copies).to_pylist()))
        if "allele" in data.features.column_names:
            self._warn(f"These markers match the outcome exactly: {names}. Check that it was not derived from them.")
            return columns
        if len(copies) == len(columns):
            raise GenoframeError(f"Every feature ({names}) is a copy of the outcome '{self.outcome.name}'.")
        self._warn(f"Left out as a copy of the outcome: {names}.")
        return columns[~np.isin(columns, copies)]

    def _codes(self, data: Dataset, name: str | None, role: str) -> tuple[list[str], Array | None]:
        if name is None:
            return [], None
        labels = labels_of(data.column(name).take(self.rows), name)
        if blank := [sample for sample, label in zip(self.sample_ids, labels, strict=True) if label is None]:
            if role == "group":
                raise GenoframeError(
                    f"The group column '{name}' is empty for {listing(blank)}. Fill it in; a sample that is related "
                    "to no other can have its own id there."
                )
            self.notes.append(Note(f"With no '{name}', counted as one more batch: {listing(blank)}."))
        names, codes = np.unique([label or "" for label in labels], return_inverse=True)
        return names.tolist(), codes

    def _check_covariates(self) -> None:
        for name, levels in Covariates.fit(self.covariates).levels.items():
            if levels and len(levels) > max(2, len(self.rows) / 2):
                raise GenoframeError(
                    f"The covariate '{name}' has {len(levels):,} levels in {len(self.rows):,} samples, which is too "
                    "many to fit. Leave it out, or give it as the group."
                )
            if gaps := labels_of(self.covariates[name], name).count(None):
                self.notes.append(Note(f"'{name}' is missing for {counted(gaps, 'sample')}, which get its average."))

    def _find_repeats(self) -> Array | None:
        with one_blas_thread():
            codes = checks.repeated_samples(self.X, self.rows, self.columns)
        sets = [np.flatnonzero(codes == code) for code, count in Counter(codes.tolist()).items() if count > 1]
        self.repeated_ids = [[self.sample_ids[row] for row in rows] for rows in sets]
        if not sets:
            return None
        named = listing((" = ".join(ids[:6]) for ids in self.repeated_ids), 5)
        self._warn(f"Repeated or nearly identical samples, kept on one side of every split: {named}.")
        if self.outcome.classes and (torn := sum(len(set(self.y[rows])) > 1 for rows in sets)):
            self._warn(f"In {counted(torn, 'set')} of repeated samples the labels disagree.")
        return codes

    def matrix(self, rows: Array) -> Array:
        """The values of some of the study's samples."""
        return gather(self.X, self.rows[rows], self.columns)

    def fit(
        self, pipeline: Pipeline, rows: Array, y: Array, n_threads: int = 1, progress: Progress | None = None
    ) -> tuple[Pipeline, Covariates]:
        """A fitted copy of the pipeline. It has seen nothing of the other samples."""
        fitted = clone(pipeline)
        for step in walk(fitted):
            parameters = step.get_params(deep=False)
            wanted = {"random_state": self.seed, "n_jobs": n_threads}
            # scikit-learn's own classes would start processes, or warn, for n_jobs.
            if type(step).__module__.startswith("sklearn."):
                del wanted["n_jobs"]
            if isinstance(weights := parameters.get("class_weight"), dict) and self.outcome.classes:
                step.set_params(class_weight=self._by_code(weights))
            step.set_params(**{name: value for name, value in wanted.items() if parameters.get(name, 0) is None})
        coding = Covariates.fit(self.covariates_of(rows))
        context: dict[str, Any] = context_rows({"groups": self.groups, "batch": self.batch}, rows)
        context["covariates"] = coding.transform(self.covariates_of(rows))
        with one_blas_thread():
            fitted.fit(self.matrix(rows), y[rows], features=self.features, progress=progress, **context)
        return fitted, coding

    def _by_code(self, by_label: dict[Any, float]) -> dict[int, float]:
        """Steps see classes as codes, so weights that the user gave by label must follow."""
        classes = self.outcome.classes
        return {classes.index(match_value(key, classes, self.outcome.name)): value for key, value in by_label.items()}

    def covariates_of(self, rows: Array) -> pa.Table:
        return self.covariates.take(rows) if self.covariates.num_columns else self.covariates

    @cached_property
    def checksum(self) -> str:
        """SHA-256 of the ids, the outcome and the values, whatever their order in the file."""
        digest = hashlib.sha256(repr((self.sample_ids, self.features["feature_id"].to_pylist())).encode())
        digest.update(repr(self.outcome.classes).encode() + self.y.astype("<f8").tobytes())
        for block in blocks(len(self.rows), len(self.columns), 1 << 25):
            digest.update(self.matrix(np.arange(len(self.rows))[block]).data)
        return digest.hexdigest()


def prepare(pipelines: list[Pipeline], data: Dataset, settings: Settings) -> Study:
    """The Study, after checking that each pipeline can predict its outcome."""
    only_numbers = not any(pipeline.predicts(2) for pipeline in pipelines)
    only_classes = not any(pipeline.predicts(0) for pipeline in pipelines)
    numeric = (
        isinstance(data, Dataset) and is_number_type(data.column(settings.target).type) and settings.positive is None
    )
    study = Study(data, settings, "number" if only_numbers and numeric else None)
    n_classes = len(study.outcome.classes)
    for pipeline in pipelines:
        if any(isinstance(step, ColumnTransformer) for step in walk(pipeline)) and (np.diff(study.columns) != 1).any():
            raise GenoframeError(
                "A ColumnTransformer picks columns by position, but steps get the features in the order of their ids. "
                "Put the data in that order first, with data.take(features=numpy.argsort(data.feature_ids))."
            )
        if not pipeline.predicts(n_classes):
            what = f"has {n_classes} classes" if n_classes else "is a number"
            hint = ", or give --outcome classes" if only_classes and not n_classes else ""
            raise GenoframeError(
                f"The target '{settings.target}' {what}, which {pipeline.name or 'the pipeline'} cannot predict. "
                f"Choose another recipe or target{hint}."
            )
    return study
