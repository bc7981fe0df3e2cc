"""A model with its validation, as a report shows them."""

from __future__ import annotations

from collections import Counter
from functools import cached_property

import numpy as np
import pyarrow as pa

from ..base.arrays import Array, blocks, centred, column_means
from ..base.columns import stacked_tables
from ..base.outputs import Note, Output
from ..base.threads import one_blas_thread
from ..learn.protocol import Properties
from ..model.answers import answer, trusted
from ..model.model import Model
from ..study.settings import Settings
from ..study.study import Study
from ..validation.effects import Effects
from ..validation.evaluation import Evaluation
from ..validation.folds import LARGEST_SIGNATURE

MOST_PROXIES = 3
LEAST_PROXY_CORRELATION = 0.6


def display_names(features: pa.Table) -> list[str]:
    """Symbols where known, and else ids."""
    ids = features["feature_id"].to_pylist()
    symbols = features["symbol"].to_pylist() if "symbol" in features.column_names else ids
    return [symbol or name for symbol, name in zip(symbols, ids, strict=True)]


def standardised(X: Array) -> Array:
    """Columns with mean 0 and variance 1, and 0 for missing values."""
    values = centred(X, column_means(X))
    values /= np.maximum(np.sqrt(np.einsum("ij,ij->j", values, values) / len(X)), 1e-9)
    return values


class AnalysisRecord:
    """A model with its validation, as sections read them. `gf.Analysis` documents the attributes."""

    def __init__(
        self,
        study: Study,
        settings: Settings,
        model: Model,
        evaluation: Evaluation | None,
        candidates: pa.Table | None,
    ) -> None:
        self.study, self.settings, self.model = study, settings, model
        self.evaluation, self.candidates = evaluation, candidates

    @cached_property
    def outputs(self) -> list[Output]:
        """The notes, tables, files and figures of the model's steps."""
        return self.model.outputs()

    @property
    def notes(self) -> list[Note]:
        """Remarks and warnings from reading, checking, splitting and fitting."""
        notes = self.evaluation.notes if self.evaluation else self.study.notes
        return notes + [output for output in self.outputs if isinstance(output, Note)]

    @property
    def has_short_signature(self) -> bool:
        """Whether the signature has 1 to 300 features, few enough for a heat map and for correlated proxies."""
        return 0 < len(self.model.signature) <= LARGEST_SIGNATURE

    @cached_property
    def normalised(self) -> Array:
        """The training values after normalisation and imputation, of shape (n_samples, n_features)."""
        return np.asarray(self.model.pipeline.prepared(self.study.view(), **self.model.fit.keywords(self.study.roles)))

    @cached_property
    def effects(self) -> Effects | None:
        """With several cohorts of expression, each feature's correlation with the outcome in each. Otherwise None."""
        if len(cohorts := self.study.roles.cohorts) < 2 or not self.model.fit.assay.effects():
            return None
        parts = {name: (self.normalised[rows], self.study.y[rows]) for name, rows in cohorts.items()}
        return Effects.of(self.model, parts)

    @cached_property
    def breeding_values(self) -> pa.Table | None:
        """The breeding values of all samples and any ungenotyped relatives, highest first, if the model gives them."""
        study, fit = self.study, self.model.fit
        last = Properties(fit.pipeline.steps_[-1])
        if not study.assay.is_heritable or not last.predict_details:
            return None
        with one_blas_thread():
            found = answer(fit, trusted(study.view()), study.roles)
            details, relatives = found.predictor.details(), last.pedigree_details() if last.pedigree_details else None
            answers = study.outcome.table(found.prediction)
        if not (keys := [name for name in details if name.startswith("breeding_value")]):
            return None
        observed = study.outcome.decode(study.y)
        tables = [pa.table({"sample_id": study.sample_ids, **observed, **answers, **details})]
        if self.candidates is not None:
            shared = [name for name in tables[0].column_names if name in self.candidates.column_names]
            tables.append(self.candidates.select(shared))
        table = stacked_tables([*tables, *([pa.table(relatives)] if relatives else [])])
        counts = Counter(study.trial.ids.tolist() if study.trial else study.sample_ids)
        table = table.add_column(1, "records", pa.array([counts[name] for name in table["sample_id"].to_pylist()]))
        if relatives:
            table = table.add_column(1, "genotyped", pa.array(np.arange(len(table)) < sum(map(len, tables))))
        if len(keys) > 1 and fit.rule and (worths := fit.rule.parameters.get("worths")):
            index = np.column_stack([table[key].to_numpy() for key in keys]) @ worths
            table, keys = table.add_column(table.column_names.index(keys[0]), "index", pa.array(index)), ["index"]
        return table.sort_by([(keys[0], "descending"), ("sample_id", "ascending")])

    @cached_property
    def signature(self) -> pa.Table:
        """The model's signature, as in signature.tsv.

        `chosen_in_folds` is the share of validation folds that also chose the feature. For a short signature,
        `stand_ins` lists its correlated proxies: up to three features outside the signature with |r| of 0.6 or more.
        """
        table = self.model.signature
        if self.evaluation:
            frequencies = self.evaluation.stability.frequencies[self.model.signature_columns]
            table = table.append_column("chosen_in_folds", pa.array(frequencies))
        return table.append_column("stand_ins", self._proxies()) if self.has_short_signature else table

    def _proxies(self) -> pa.Array:
        X, own = self.normalised, self.model.signature_columns
        genes = standardised(X[:, own]).T / len(X)
        correlations = np.hstack([genes @ standardised(X[:, block]) for block in blocks(X.shape[1], len(X), 1 << 18)])
        correlations[:, own] = 0
        texts = []
        for row in correlations:
            close = np.flatnonzero(np.abs(row) >= LEAST_PROXY_CORRELATION)
            best = close[np.argsort(-np.abs(row[close]), kind="stable")[:MOST_PROXIES]]
            names = display_names(self.study.features.take(best))
            texts.append(", ".join(f"{name} ({value:.2f})" for name, value in zip(names, row[best], strict=True)))
        return pa.array(texts, pa.string())

    def __repr__(self) -> str:
        return "\n".join(repr(part) for part in (self.model, self.evaluation) if part)
