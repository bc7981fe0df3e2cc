"""A fitted Pipeline that knows its features and its outcome by name."""

from __future__ import annotations

import logging
import os
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import as_text
from ..base.errors import GenoframeError, counted, listing
from ..base.outputs import Note, Output
from ..base.protocols import Weights
from ..base.threads import one_blas_thread
from ..data.dataset import Dataset
from ..data.matching import Matched, match_features
from ..learn.pipeline import Pipeline
from ..outcomes.outcome import Outcome
from ..stats.intervals import draw_metrics, intervals
from ..stats.metrics import Predictions, measure
from ..study.covariates import Covariates
from ..study.study import Study
from . import admission
from .file import write
from .provenance import fingerprints

logger = logging.getLogger(__name__)

FEATURE_COLUMNS = ("feature_id", "symbol", "chromosome", "position", "cm", "allele", "other_allele")


@dataclass(frozen=True)
class Scoring:
    """A model's answers for new samples, and how good they are if the samples have the outcome."""

    table: pa.Table
    notes: list[Note]
    n_called: int
    n_scored: int
    metrics: dict[str, float]
    intervals: dict[str, tuple[float, float]]


class FittedModel:
    """Made by `train` or `load`. `provenance` records the seed, the versions and the training data's checksum."""

    def __init__(
        self,
        pipeline: Pipeline,
        outcome: Outcome,
        features: pa.Table,
        kind: str,
        covariates: Covariates,
        provenance: dict[str, Any],
    ) -> None:
        self.pipeline, self.outcome, self.features, self.kind = pipeline, outcome, features, kind
        self.covariates, self.provenance = covariates, provenance
        self.weights: Weights = pipeline.weigh()
        self.shares = pipeline.shares()

    @property
    def classes(self) -> tuple[str, ...]:
        return self.outcome.classes

    @property
    def positive(self) -> str | None:
        return self.outcome.positive

    @cached_property
    def signature_columns(self) -> Array:
        """The positions in `features` of those that carry weight, the heaviest first."""
        used = np.flatnonzero(self.weights.used)
        return used[np.argsort(-self.shares[used], kind="stable")]

    def _described(self, columns: Array) -> pa.Table:
        return self.features.select([name for name in FEATURE_COLUMNS if name in self.features.column_names]).take(
            columns
        )

    @cached_property
    def signature(self) -> pa.Table:
        """One row per input feature that carries weight, with its `share` of all weight and its weight itself."""
        columns, weights = self.signature_columns, self.weights
        table = self._described(columns)
        if weights.meaning == "importance":
            table = table.append_column("importance", pa.array(weights.values.sum(axis=0)[columns]))
        elif weights.meaning == "coefficient" and len(weights.values) == 1:
            table = table.append_column("weight", pa.array(weights.values[0, columns]))
        elif weights.meaning == "coefficient" and len(weights.values) == len(self.classes):
            for label, values in zip(self.classes, weights.values, strict=True):
                table = table.append_column(f"weight_{label}", pa.array(values[columns]))
        table = table.append_column("share", pa.array(self.shares[columns]))
        if remarks := self.pipeline.remarks():
            table = table.append_column("remark", pa.array([remarks.get(column, "") for column in columns.tolist()]))
        return table

    @property
    def inputs(self) -> pa.Table:
        """The features that the model reads: its signature and, if it normalises whole samples, the others."""
        others = np.flatnonzero(~self.weights.used & self.pipeline.reads_whole_sample)
        roles = ["signature"] * len(self.signature_columns) + ["normalisation"] * len(others)
        return self._described(np.r_[self.signature_columns, others]).append_column(
            "role", pa.array(roles, pa.string())
        )

    def outputs(self) -> list[Output]:
        """The notes, tables, files and figures that its components offer."""
        return list(self.pipeline.outputs(self.features, self.classes or None))

    def predict(self, data: Dataset) -> pa.Table:
        """`sample_id`, `prediction` and a probability per class. If any gets no call, `no_call_reason` says why."""
        table, notes, _ = self._answer(data, self._match(data), adjusted=True)
        for note in notes:
            logger.log(logging.WARNING if note.warning else logging.INFO, note.text)
        return table

    def score(self, data: Dataset, target: str | None = None) -> Scoring:
        """`predict`, with its notes and, for the new samples that have the outcome, the metrics."""
        matched = self._match(data)
        table, notes, called = self._answer(data, matched, adjusted=True)
        if target is None and self.outcome.name not in data.samples.column_names:
            return Scoring(table, notes, len(called.rows), 0, {}, {})
        column = data.column(target or self.outcome.name)
        observed = self.outcome.encode(column)
        if strays := sorted({text for text, y in zip(as_text(column), observed, strict=True) if text and y != y}):
            notes.append(
                Note(f"Not scored, as no class of the model: samples labelled {listing(strays)}.", warning=True)
            )
        known = ~np.isnan(observed[called.rows])
        if known.sum() < 2:
            return Scoring(table, notes, len(called.rows), 0, {}, {})
        if (seen := known & self._were_trained_on(matched.X, data.sample_ids)[called.rows]).any():
            trained = f"The model was trained on {seen.sum():,} of the {known.sum():,} samples with an outcome"
            if (known & ~seen).sum() >= 2:
                known &= ~seen
                notes.append(Note(f"{trained}, so the metrics are of the others."))
            else:
                advice = "these metrics show its fit, not how well it predicts. Quote those of its validation."
                notes.append(Note(f"{trained}, so {advice}", warning=True))
        rows, predicted = called.rows[known], called.predicted[known]
        scored = [
            Predictions(
                rows, observed[rows].astype(predicted.dtype), predicted, called.probabilities[known], 0.0 * rows
            )
        ]
        # Units are numbered by id, so that the order of the file changes no interval.
        units = np.unique(data.sample_ids, return_inverse=True)[1]
        metrics = measure(scored)
        limits = intervals(draw_metrics(scored, units, seed=0, refitted=False), metrics)
        return Scoring(table, notes, len(called.rows), len(rows), metrics, limits)

    def rank(self, data: Dataset) -> pa.Table:
        """Predictions with every covariate at its training average, the highest (or most probably positive) first."""
        table = self._answer(data, self._match(data), adjusted=False)[0]
        if len(self.classes) > 2:
            return table.sort_by("sample_id")
        key = f"probability_{self.positive}" if self.classes else "prediction"
        table = table.sort_by([(key, "descending"), ("sample_id", "ascending")])
        ranks = pa.array(np.arange(len(table)) + 1, mask=np.asarray(table[key].is_null()))
        return table.append_column("rank", ranks)

    def _were_trained_on(self, X: Array, ids: list[str]) -> Array:
        found = fingerprints(X, np.arange(len(X)), np.arange(X.shape[1]), ids)
        return np.isin(found, self.provenance.get("fingerprints", [])) if found else np.zeros(len(X), bool)

    def _match(self, data: Dataset) -> Matched:
        if not isinstance(data, Dataset):
            raise GenoframeError(f"predict takes a Dataset, not a {type(data).__name__}. Use gf.read or gf.Dataset.")
        if not len(data.X):
            raise GenoframeError("The data have no samples to predict.")
        return match_features(data, self.features, self.kind)

    def _answer(self, data: Dataset, matched: Matched, adjusted: bool) -> tuple[pa.Table, list[Note], Predictions]:
        notes = [
            *map(Note, matched.notes),
            *admission.absent_features(
                self.features, self.kind, self.signature_columns, self.shares, matched.present, data
            ),
        ]
        X, reasons = admission.without_infinity(matched.X)
        context: dict[str, Any] = {"features": self.features}
        objections = [
            reasons,
            admission.heavy_gaps(self.signature_columns, self.shares, X),
            admission.foreign_calls(self.provenance["markers_are_binary"], X),
        ]
        if adjusted:
            notes += admission.covariate_notes(self.covariates.levels, self.kind, data)
            context["covariates"] = self.covariates.transform(data.samples)
            objections.append(self.covariates.objections(data.samples))
        with one_blas_thread():
            objections.append(self.pipeline.screen(X, **context))
            response = self.pipeline.respond(X, details=True, **context)
        reasons = [next(filter(None, found), None) for found in zip(*objections, strict=True)]
        refused = np.array([reason is not None for reason in reasons])

        columns = {"sample_id": data.samples["sample_id"]}
        columns |= self.outcome.columns(response.predictions, response.probabilities, refused)
        columns |= {name: pa.array(values, mask=refused) for name, values in response.details.items()}
        if refused.any():
            columns["no_call_reason"] = pa.array(reasons, pa.string())
            ids = np.array(data.sample_ids)[refused]
            text = (
                f"No call for {counted(len(ids), 'sample')} ({listing(ids, 5)}). {ids[0]}: {reasons[refused.argmax()]}."
            )
            notes.append(Note(text, warning=True))
        rows = np.flatnonzero(~refused)
        probabilities = np.empty((len(X), 0)) if response.probabilities is None else response.probabilities
        predicted = response.predictions[rows].astype(int if self.classes else float)
        return pa.table(columns), notes, Predictions(rows, predicted, predicted, probabilities[rows], 0.0 * rows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .gfm file: JSON and arrays, with no pickle."""
        contents = {
            "kind": self.kind,
            "provenance": self.provenance,
            "outcome": asdict(self.outcome),
            "covariates": asdict(self.covariates),
            "pipeline": self.pipeline,
            "features": self.features,
        }
        write(contents, path)

    def __repr__(self) -> str:
        outcome = f"{self.outcome.name} ({listing(self.classes)})" if self.classes else self.outcome.name
        size = f"{len(self.signature_columns):,} of {counted(len(self.features), 'feature')}"
        return f"Model of {outcome}, by {self.pipeline.name or 'a pipeline'}: {size}"


def flattened(pipeline: Pipeline, study: Study) -> Pipeline:
    """Only the steps that this outcome needs."""
    return Pipeline(pipeline.steps_for(len(study.outcome.classes)), pipeline.name, pipeline.repeats)
