"""Estimators that fit a two-class pipeline to each column of a code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import ClassifierMixin, clone
from sklearn.utils import check_random_state, get_tags

import genoframe as gf

from . import codes

DECODINGS = ("l1", "hamming")
MOST_FIGURES = 8


class Coder(ClassifierMixin, gf.Step):
    """Fits a copy of `estimator` (None is "logistic") to each two-class problem, and predicts the nearest code word.

    `decoding` is "l1", the distance from the problems' probabilities, or "hamming", with ties broken by "l1".
    `code_` is classes by columns, of 1, 0, and -1 for a class left out. `problems_` is the same with each distinct
    problem once, and `estimators_` has a fitted Pipeline for each of those.
    """

    takes_genotypes = True

    def __init__(self, estimator: Any = None, decoding: str = "l1") -> None:
        self.estimator = estimator
        self.decoding = decoding

    def _code(self, n_classes: int) -> gf.Array:
        raise NotImplementedError

    def _pipeline(self) -> gf.Pipeline:
        # The default is no parameter, so nothing else can seed it.
        return gf.Pipeline([gf.create("logistic", random_state=0) if self.estimator is None else self.estimator])

    def _next_pipeline(self) -> gf.Pipeline:
        return self._pipeline()

    def fit(self, X: Any, y: Any, **context: Any) -> Self:
        gf.check_choice("decoding", self.decoding, DECODINGS)
        X, y = self.training_input(X, y, dtype="numeric")
        if (weights := context.get("sample_weight")) is not None and not np.all(weights):
            counted = np.flatnonzero(gf.sample_weights(weights, len(y)))
            X, y, context = X[counted], y[counted], gf.context_rows(context, counted)
        self.classes_, labels = gf.class_codes(y)
        self.code_ = self._code(len(self.classes_))
        self.problems_, self.counts_ = codes.distinct_problems(self.code_)
        self.estimators_: list[gf.Pipeline] = []
        for problem in self.problems_.T:
            sides = problem[labels].astype(int)
            rows = np.flatnonzero(sides != codes.LEFT_OUT)
            given = X if len(rows) == len(X) else X[rows]
            self.estimators_.append(self._next_pipeline().fit(given, sides[rows], **gf.context_rows(context, rows)))
            if progress := context.get("progress"):
                progress("Fitting two-class problems", len(self.estimators_), len(self.counts_))
        return self

    @property
    def takes_gaps(self) -> bool:  # type: ignore[override]
        return bool(get_tags(self._pipeline()).input_tags.allow_nan)

    @property
    def calibrated(self) -> bool:
        """Whether every problem's probabilities hold. Hamming's decoding deals them out in another order."""
        return self.decoding == "l1" and all(pipeline.calibrated for pipeline in getattr(self, "estimators_", ()))

    @property
    def discrimination(self) -> float:
        return float(np.mean([pipeline.discrimination for pipeline in self.estimators_]))

    def held_out_probabilities(self) -> gf.Array | None:
        """Decoded from the problems' own, if each has them for all the samples."""
        parts = [pipeline.held_out_probabilities() for pipeline in self.estimators_]
        if (self.problems_ == codes.LEFT_OUT).any() or any(part is None for part in parts):
            return None
        chances = np.array(parts)[:, :, 1].T
        known = ~np.isnan(chances).any(axis=1, keepdims=True)
        return np.where(known, self._decoded(np.where(known, chances, 0.5)), np.nan)

    def _decoded(self, chances: gf.Array) -> gf.Array:
        return codes.decode(chances, self.problems_, self.counts_, self.decoding == "hamming")

    def predict_proba(self, X: Any, **context: Any) -> gf.Array:
        X = self.new_input(X, dtype="numeric")
        chances = np.column_stack([pipeline.predict_proba(X, **context)[:, 1] for pipeline in self.estimators_])
        return self._decoded(chances)

    def predict(self, X: Any, **context: Any) -> gf.Array:
        nearest = self.predict_proba(X, **context).argmax(axis=1)
        return np.asarray(self.classes_[nearest])

    def screen(self, X: Any, **context: Any) -> list[str | None]:
        """For each sample, the first reason that any problem's pipeline has to refuse it."""
        reasons = zip(*(pipeline.screen(X, **context) for pipeline in self.estimators_), strict=True)
        return [next(filter(None, of_sample), None) for of_sample in reasons]

    @property
    def reads_whole_sample(self) -> bool:
        return any(pipeline.reads_whole_sample for pipeline in getattr(self, "estimators_", ()))

    def weigh(self) -> gf.Weights:
        """For each class, the mean weights of the problems that single it out. Two classes have one row."""
        parts = [pipeline.weigh() for pipeline in self.estimators_]
        if len(self.classes_) == 2:
            return parts[0]
        ones, zeros = self.problems_ == 1, self.problems_ == 0
        # Being among "all the others" says little about a class.
        shares = (ones * 1.0 - zeros * (zeros.sum(axis=0) == ones.sum(axis=0))) / ones.sum(axis=0)
        shares /= np.maximum(np.abs(shares).sum(axis=1, keepdims=True), 1e-300)
        meaning = parts[0].meaning
        values = (shares if meaning == "coefficient" else np.abs(shares)) @ np.array([p.values[-1] for p in parts])
        return gf.Weights(values, np.any([part.used for part in parts], axis=0), meaning)

    def outputs(self, features: pa.Table | None = None, classes: Sequence[str] | None = None) -> Iterator[gf.Output]:
        """The problems, and their pipelines' outputs: like tables joined into one, the rest numbered."""
        features = gf.feature_table(features, self.n_features_in_)
        names = np.array([str(label if classes is None else classes[label]) for label in self.classes_])
        if len(names) == 2:
            yield from self.estimators_[0].outputs(features, names.tolist())
            return
        sides = [[" + ".join(names[problem == side]) for side in (0, 1)] for problem in self.problems_.T]
        yield self._problem_table(features, sides)
        notes: dict[gf.Note, list[int]] = {}
        tables: dict[str, list[gf.Table]] = {}
        n_figures = 0
        for number, (pipeline, labels) in enumerate(zip(self.estimators_, sides, strict=True), 1):
            for item in pipeline.outputs(features, labels):
                if isinstance(item, gf.Note):
                    notes.setdefault(item, []).append(number)
                elif isinstance(item, gf.Table):
                    table = item.table.add_column(0, "problem", pa.repeat(number, len(item.table)))
                    tables.setdefault(item.name, []).append(replace(item, table=table))
                elif isinstance(item, gf.File) or (n_figures := n_figures + 1) <= MOST_FIGURES:
                    title = f"{item.title} (problem {number}: {labels[1]})"
                    yield replace(item, name=f"problem_{number}_{item.name}", title=title)
        for name, parts in tables.items():
            joined = pa.concat_tables([part.table for part in parts], promote_options="permissive")
            yield replace(parts[0], name=f"problems_{name}", table=joined)
        for note, numbers in notes.items():
            if len(numbers) == len(sides):
                yield note
            elif note.warning or len(notes) <= len(names):
                yield replace(note, text=f"Problem {gf.listing(numbers)}: {note.text}")

    def _problem_table(self, features: pa.Table, sides: list[list[str]]) -> gf.Table:
        used = [features["feature_id"].filter(pipeline.weigh().used).to_pylist() for pipeline in self.estimators_]
        columns = {
            "problem": np.arange(1, len(sides) + 1),
            "classes": [labels[1] for labels in sides],
            "against": [labels[0] for labels in sides],
            "n_features": [len(ids) for ids in used],
            "features": [gf.listing(ids, 6) for ids in used],
        }
        return gf.Table("problems", "Two-class problems", pa.table(columns), "Each has a predictor of its own.")


class OneAgainstAll(Coder):
    """A problem for each class, against all the others. See `Coder` for the parameters.

    `max_genes` is shared out among the problems, whose estimator must have a parameter of that name.
    """

    def __init__(self, estimator: Any = None, decoding: str = "l1", max_genes: int | None = None) -> None:
        super().__init__(estimator, decoding)
        self.max_genes = max_genes

    def method(self) -> gf.Method | None:
        if (
            len(steps := self.estimators_[0].steps_) > 1
            or not hasattr(steps[0], "method")
            or not (own := steps[0].method())
        ):
            return None
        total = f", with at most {self.max_genes} features in all" if self.max_genes else ""
        return gf.Method(
            f"Each class was set against all the others by a model of its own{total}. {own.text}", own.citations
        )

    def _next_pipeline(self) -> gf.Pipeline:
        if self.max_genes is None:
            return self._pipeline()
        if gf.check_number("max_genes", self.max_genes, 1, whole=True) < len(self.counts_):
            raise gf.GenoframeError(
                f"{len(self.classes_)} classes need as many genes, not {self.max_genes}. Allow more."
            )
        # What the earlier problems left, or shared, goes to the later ones.
        spent = int(np.any([pipeline.weigh().used for pipeline in self.estimators_], axis=0).sum())
        share = (self.max_genes - spent) // (len(self.counts_) - len(self.estimators_))
        return gf.Pipeline([clone(self.estimator).set_params(max_genes=share)])

    def _code(self, n_classes: int) -> gf.Array:
        return codes.one_against_all(n_classes)


class OneAgainstOne(Coder):
    """A problem for each pair of classes, on their samples alone. See `Coder` for the parameters."""

    def _code(self, n_classes: int) -> gf.Array:
        return codes.one_against_one(n_classes)


class PairsAgainstAll(Coder):
    """A problem for each class and for each pair of classes, against all the others. See `Coder` for the parameters."""

    def _code(self, n_classes: int) -> gf.Array:
        return np.hstack([codes.one_against_all(n_classes), codes.pairs_against_all(n_classes)])


class RandomCode(Coder):
    """`n_columns` random splits of the k classes; None is 10 log2 k. See `Coder` for the other parameters."""

    def __init__(
        self, estimator: Any = None, decoding: str = "l1", n_columns: int | None = None, random_state: int | None = None
    ) -> None:
        super().__init__(estimator, decoding)
        self.n_columns = n_columns
        self.random_state = random_state

    def _code(self, n_classes: int) -> gf.Array:
        n_columns = int(np.ceil(10 * np.log2(n_classes))) if self.n_columns is None else self.n_columns
        if n_columns < (fewest := (n_classes - 1).bit_length()):
            raise gf.GenoframeError(f"ecoc cannot tell {n_classes} classes apart with n_columns under {fewest}.")
        return codes.random_code(n_classes, n_columns, check_random_state(self.random_state))
