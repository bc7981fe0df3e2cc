"""What a fitted model can tell about itself, without any new samples."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.boundary import name_of
from ..base.errors import counted, listing
from ..base.locations import Location
from ..base.outputs import Note, Output
from ..base.protocols import Weights, fitted_steps
from ..base.threads import one_blas_thread
from ..learn.protocol import Properties
from ..learn.wrapper import Wrapper
from ..outcomes.rules import DecisionRule
from ..study.fitting import Fit
from . import file, schema
from .adaptation import Adaptation
from .formula import Formula
from .linear import Scorer

FEATURE_COLUMNS = ("feature_id", "symbol", "chromosome", "position", "cm", "allele", "other_allele")
"""The columns of a model's feature table that its signature shows."""


def _holds_samples(step: Any) -> bool:
    """A wrapper only passes on what the steps inside it declare."""
    return Properties(step).keeps_samples and not isinstance(step, Wrapper)


class ModelDescription:
    """The outcome, signature, formula and file of a model. `gf.Model` documents the attributes."""

    def __init__(self, fit: Fit, provenance: dict[str, Any]) -> None:
        self.fit, self.kind, self.provenance = fit, fit.kind, provenance
        self.pipeline, self.outcome, self.features = fit.pipeline, fit.outcome, fit.features
        self.weights: Weights = self.pipeline.weigh()
        self.shares = self.pipeline.shares()

    @property
    def classes(self) -> tuple[str, ...]:
        """The class labels, or an empty tuple if the model is not a classifier."""
        return self.outcome.labels

    @property
    def positive(self) -> str | None:
        """The positive class, to which higher scores point. None unless there are two classes."""
        return self.outcome.positive

    @property
    def rule(self) -> DecisionRule | None:
        """How probabilities become a predicted class, or risk scores a risk group. None for regression."""
        return self.fit.rule

    @property
    def adaptation(self) -> Adaptation | None:
        """What `adapt` found in the laboratory's samples. None if the model has not been adapted."""
        return self.fit.laboratory and Adaptation(**self.fit.laboratory.facts)

    @cached_property
    def signature_columns(self) -> Array:
        """The positions in `features` of the signature's features, the largest share first."""
        used = np.flatnonzero(self.weights.used)
        return used[np.argsort(-self.shares[used], kind="stable")]

    def _described(self, columns: Array) -> pa.Table:
        shown = [name for name in FEATURE_COLUMNS if name in self.features.column_names]
        return self.features.select(shown).take(columns)

    @cached_property
    def signature(self) -> pa.Table:
        """A row for each feature that the predictions depend on, the largest share first.

        The columns are `feature_id` and any symbol, position and alleles; the coefficient (`weight`, or
        `weight_<class>` for each of several classes) or the `importance`, if the method gives one; the feature's
        `share` of the model's total weight; and any `remark`, such as that it is a reference gene.
        """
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
        """The features that the model reads from a new sample.

        The column `role` is "signature", or "normalisation" for a feature that only serves to normalise the sample.
        """
        others = np.flatnonzero(~self.weights.used & self.pipeline.reads_whole_sample)
        roles = ["signature"] * len(self.signature_columns) + ["normalisation"] * len(others)
        table = self._described(np.r_[self.signature_columns, others])
        return table.append_column("role", pa.array(roles, pa.string()))

    @property
    def privacy_notes(self) -> list[Note]:
        """A warning if the model stores the values of training samples, and otherwise an empty list."""
        holders = {name_of(step) for step in fitted_steps(self.pipeline) if _holds_samples(step)}
        text = (
            f"The model holds the values of training samples, because {listing(sorted(holders))} cannot predict "
            "without them. Share it only where you may share the data."
        )
        return [Note(text, warning=True)] if holders else []

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.fit, self.provenance)

    @cached_property
    def formula(self) -> Formula | None:
        """The model as an intercept and weights, or None unless it is linear and has a single score.

        `formula.table` is the content of model.tsv.
        """
        with one_blas_thread():
            return Formula.of(self._scorer)

    def outputs(self) -> list[Output]:
        """Gather what the model's steps report about their fit.

        Returns
        -------
        list of Note, Table, File and Figure
            The steps' own outputs, then any notes on privacy, adaptation and calibration.
        """
        pipeline = self.pipeline
        outputs = [*pipeline.outputs(self.features, self.classes or None), *self.privacy_notes]
        if self.adaptation:
            outputs += self.adaptation.notes
        if hasattr(pipeline, "classes_") and pipeline.calibrate and not pipeline.has_true_probabilities:
            text = (
                "The probabilities are not calibrated, because the predictor could not be fitted in any inner fold: "
                "there are too few samples or groups, or its own `cv` is a fixed list of splits. Use them only to rank "
                "samples."
            )
            outputs.append(Note(text, warning=True))
        return outputs

    def save(self, path: Location) -> None:
        """Write the model to a .gfm file, which holds JSON and arrays, and no pickle.

        Parameters
        ----------
        path : path, URI or file object
            Where to write. An existing file is replaced.

        Raises
        ------
        GenoframeError
            If a step is not a registered component that can be saved, or the model exceeds the file's size limits.

        Examples
        --------
        >>> data = gf.read(gf.DEMO_DATA)
        >>> model = gf.train("signature", data, target="label")
        >>> model.save("model.gfm")
        >>> gf.load("model.gfm").predict(data).equals(model.predict(data))
        True
        """
        file.write(schema.Stored(self.fit, self.provenance), path)

    def __repr__(self) -> str:
        outcome = f"{self.outcome.name} ({listing(self.classes)})" if self.classes else self.outcome.name
        size = f"{len(self.signature_columns):,} of {counted(len(self.features), 'feature')}"
        adapted = ", adapted" if self.adaptation else ""
        return f"Model of {outcome}, by {self.pipeline.name or 'a pipeline'}{adapted}: {size}"
