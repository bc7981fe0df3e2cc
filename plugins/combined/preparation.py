"""Normalises each of several assays by itself."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.base import OneToOneFeatureMixin, clone

import genoframe as gf

from .parts import FEWEST_SAMPLES, measured, parts_of


class ByAssay(OneToOneFeatureMixin, gf.Transformer):
    """Normalises each assay on its own terms, from the samples that have it, and brings all to one scale.

    A run on a Dataset from `gf.combine` puts this in place of `auto-normalize`. Each feature is then centred, and is
    divided by the root of its variance plus the median variance in its assay. So no assay counts for more because of
    its unit, and a feature that hardly varies is not blown up. An assay that a sample lacks stays missing, and so does
    one that fewer than four training samples have.

    Parameters
    ----------
    normalizer : estimator, optional
        The step of which each assay gets a copy. By default it is `auto-normalize`.

    Attributes
    ----------
    names_ : list of str
        The assays that were fitted.
    columns_ : list of ndarray
        The positions of each one's features.
    steps_ : list of estimators
        Each one's fitted normalizer.
    means_, scales_ : ndarray of shape (n_features,)
        What is subtracted from the normalised values, and what they are divided by.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> logs = simulate_expression()
    >>> both = gf.combine({"logs": logs, "linear": gf.Dataset(2**logs.X, logs.samples)})
    >>> step = gf.create("by-assay").fit(both.X, features=both.features)
    >>> step.names_, [one.scale_ for one in step.steps_]
    (['linear', 'logs'], ['linear intensities', 'log values'])
    """

    takes_gaps = True
    takes_matrix = True
    needs_batch = False

    def __init__(self, normalizer: Any = None) -> None:
        self.normalizer = normalizer

    def fit(self, X: Any, y: Any = None, cohort: Any = None, batch: Any = None, features: Any = None) -> Self:
        X = self.training_input(X)
        self.names_: list[str] = []
        self.columns_: list[gf.Array] = []
        self.steps_: list[Any] = []
        self.means_, self.scales_ = np.zeros(X.shape[1]), np.ones(X.shape[1])
        for name, part in parts_of(gf.feature_table(features, X.shape[1])).items():
            rows, values = measured(X, part.columns)
            if name and len(rows) < FEWEST_SAMPLES:
                continue
            step = gf.create("auto-normalize") if self.normalizer is None else clone(self.normalizer)
            roles = gf.context_rows({"cohort": cohort, "batch": batch}, rows)
            own_y = None if y is None else np.asarray(y)[rows]
            values = gf.input_for(step, values)
            gf.call(step.fit, values, own_y, features=part.features, assay=part.new_assay(), **roles)
            normalised = gf.call(step.transform, values, **roles)
            is_lazy = isinstance(normalised, gf.Matrix)
            moments = (normalised if is_lazy else gf.as_matrix(gf.as_floats(np.asarray(normalised)))).moments()
            varying = moments.variances[moments.variances > 0]
            self.means_[part.columns] = moments.means
            self.scales_[part.columns] = np.sqrt(moments.variances + (np.median(varying) if len(varying) else 1))
            self.names_.append(name)
            self.columns_.append(part.columns)
            self.steps_.append(step)
        return self

    def _parts(self, X: gf.Array) -> Iterator[tuple[int, gf.Array, gf.Array]]:
        """For each assay that any sample has: its number, those samples' rows, and their values."""
        for number, columns in enumerate(self.columns_):
            rows, values = measured(X, columns)
            if len(rows):
                yield number, rows, gf.input_for(self.steps_[number], values)

    def transform(self, X: Any, cohort: Any = None, batch: Any = None) -> gf.Array:
        X = self.new_input(X)
        prepared = np.full(X.shape, np.nan, X.dtype)
        for number, rows, values in self._parts(X):
            columns, roles = self.columns_[number], gf.context_rows({"cohort": cohort, "batch": batch}, rows)
            normalised = gf.as_floats(np.asarray(gf.call(self.steps_[number].transform, values, **roles)))
            means, scales = self.means_[columns], self.scales_[columns]
            for row, own in zip(rows, normalised, strict=True):
                prepared[row][columns] = (own - means) / scales
        return prepared

    def screen(self, X: Any) -> list[str | None]:
        reasons: list[str | None] = [None] * len(X)
        for number, rows, values in self._parts(np.asarray(self.new_input(X))):
            screen = gf.Properties(self.steps_[number]).screen
            if not screen:
                continue
            for row, reason in zip(rows, screen(values), strict=False):
                # A reason that adapting would remove must not hide one that it would not.
                if reason and (reasons[row] is None or isinstance(reasons[row], gf.Unbridged)):
                    reasons[row] = type(reason)(f"in {self.names_[number] or 'its assay'}, {reason}")
        return reasons

    def _step_properties(self) -> list[gf.Properties]:
        return [gf.Properties(step) for step in getattr(self, "steps_", ())]

    @property
    def label_free(self) -> bool:
        return all(step.label_free for step in self._step_properties())

    @property
    def looked_at_outcome_(self) -> bool:
        return any(step.looked_at_outcome_ for step in self._step_properties())

    @property
    def levels_samples(self) -> bool:
        return any(step.levels_samples for step in self._step_properties())

    @property
    def reads_whole_sample(self) -> bool:
        """Whether a sample has an assay at all depends on every one of its features."""
        return True

    @property
    def expected_gaps(self) -> gf.Array | None:
        """All columns, since only `submodels` knows which of them a sample's prediction needs."""
        return np.ones(self.n_features_in_, bool) if any(getattr(self, "names_", ())) else None

    def _described(self, features: pa.Table | None) -> Iterator[tuple[str, gf.Properties, pa.Table]]:
        parts = parts_of(gf.feature_table(features, self.n_features_in_))
        for name, step in zip(self.names_, self._step_properties(), strict=True):
            if name in parts:
                yield name, step, parts[name].features

    def method(self, features: pa.Table | None = None) -> gf.Method:
        sentences, citations = ["Each assay was prepared by itself, from the training samples that had it."], []
        for name, step, own in self._described(features):
            found = step.method and gf.call(step.method, features=own)
            if found and found.text:
                sentences.append(f"For {name}: {found.text}")
                citations += found.citations
        sentences.append(
            "Each feature was then centred, and divided by the root of its variance plus the median variance in its "
            "assay."
        )
        return gf.Method(" ".join(sentences), tuple(citations))

    def outputs(self, features: pa.Table | None = None) -> Iterator[gf.Output]:
        for name, step, own in self._described(features):
            if not step.outputs:
                continue
            for output in gf.call(step.outputs, features=own):
                if isinstance(output, gf.Note):
                    yield replace(output, text=f"{name}: {output.text}")
