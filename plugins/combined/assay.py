"""The assay of a Dataset that holds several, which hands each its own columns."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import replace

import numpy as np
import pyarrow as pa

import genoframe as gf

from .pairing import offered_assays, paired
from .parts import FEWEST_SAMPLES, Part, measured, parts_of


class Combined(gf.Assay):
    """Several assays of the same samples, from `gf.combine`.

    Each is matched, checked, prepared and admitted as its own assay would be. In a run, `by-assay` takes the place of
    `auto-normalize`, and `submodels` holds the steps after it. New data may lack whole assays.

    Attributes
    ----------
    parts_ : dict of str to Assay
        Each assay, fitted to the training samples that have it.
    columns_ : dict of str to ndarray
        The positions of each one's features.
    means_, shares_ : ndarray of shape (n_features,)
        The training samples' mean prepared values, and each feature's share of the model's weight.
    is_adapted_ : bool
        Whether `adapt` made this copy. The submodels are not adapted, so a sample then needs the assays in use.
    """

    remedy = "Give a file for each assay, with the ids that it had in training."

    def __init__(self) -> None:
        self.parts_: dict[str, gf.Assay] = {}
        self.columns_: dict[str, gf.Array] = {}
        self.is_adapted_ = False

    def scale(self, data: gf.Dataset) -> str:
        parts, scales = parts_of(data.features), []
        for name, own in gf.separate(data).items():
            scales.append(f"{name}: {own.assay}, {parts[name].new_assay().scale(own)}")
        return "; ".join(scales) or super().scale(data)

    def arranged(self, pipeline: gf.Pipeline) -> gf.Pipeline:
        registry, steps = gf.current_registry(), pipeline.steps
        names = [record.name if (record := registry.record_of(step)) else None for step in steps]
        if "submodels" in names or "by-assay" in names:
            return pipeline
        first = []
        if "auto-normalize" in names:
            place = names.index("auto-normalize")
            if steps[place].n_references is not None:
                raise gf.GenoframeError(
                    "A panel is a test on one assay, and these data have several. Leave out --panel and "
                    "--reference-genes, or train on one assay."
                )
            first, steps = [*steps[:place], gf.create("by-assay", normalizer=steps[place])], steps[place + 1 :]
        last = gf.create("submodels", estimator=gf.Pipeline(steps, calibrate=pipeline.calibrate))
        return gf.Pipeline([*first, last], pipeline.name, pipeline.repeats, pipeline.calibrate)

    def _assay(self, name: str, part: Part) -> gf.Assay:
        return self.parts_.get(name) or part.new_assay()

    def match(self, data: gf.Dataset, features: pa.Table) -> gf.Matched:
        if not gf.assay_columns(features):
            return super().match(data, features)
        wanted = parts_of(features)
        offered = offered_assays(data, wanted)
        pairs = paired(wanted, offered)
        X = np.full((data.shape[0], len(features)), np.nan, np.float64 if data.X.dtype == np.float64 else np.float32)
        # A whole assay that is lacking is for the submodels, and is no absent feature.
        present, notes = np.full(len(features), bool(pairs)), []
        rows_by_id = {name: row for row, name in enumerate(data.sample_ids)}
        for name, source in pairs.items():
            part, own = wanted[name], offered[source]
            matched = self._assay(name, part).match(own, part.features)
            rows = np.array([rows_by_id[one] for one in own.sample_ids], int)
            X[np.ix_(rows, part.columns)] = gf.as_floats(matched.X)
            present[part.columns] = matched.present
            notes += [f"{name}: {note}" for note in matched.notes]
        if renamed := [f"{source} as {name}" for name, source in pairs.items() if name != source]:
            notes.append(f"Going by their features, took {gf.listing(renamed, 20)}.")
        if lacking := [name for name in wanted if name not in pairs]:
            notes.append(f"The data have no {gf.listing(lacking, 20)}, so predictions rest on the other assays.")
        if unused := [name for name in offered if name not in pairs.values()]:
            notes.append(f"Not used, as the model has no such assay: {gf.listing(unused, 20)}.")
        return gf.Matched(X, present, tuple(notes), self.remedy)

    def common(self, data: gf.Dataset, other: gf.Dataset) -> gf.Dataset:
        is_common = self.match(other, data.features).present
        return data if is_common.all() else super().common(data, data.take(features=is_common))

    def fit(self, training: gf.TrainingSet) -> None:
        X, prepared = gf.as_floats(training.matrix.to_array()), gf.as_floats(np.asarray(training.prepared))
        self.means_, self.shares_ = gf.column_means(prepared), training.shares
        self.parts_, self.columns_ = {}, {}
        for name, part in parts_of(training.features).items():
            rows, values = measured(X, part.columns)
            if len(rows) < FEWEST_SAMPLES:
                continue
            own = replace(
                training,
                matrix=gf.as_matrix(values),
                features=part.features,
                prepared=gf.gather(prepared, rows, part.columns),
                shares=training.shares[part.columns],
                residuals=None if training.residuals is None else training.residuals[rows],
                classes=np.unique(training.classes[rows], return_inverse=True)[1],
            )
            self.parts_[name], self.columns_[name] = part.new_assay(), part.columns
            self.parts_[name].fit(own)

    def units(self) -> None:
        """None, since each assay has its own."""

    def typical(self, n_features: int, prepare: Callable[[gf.Array], gf.Array]) -> gf.Array:
        return self.means_

    def admit(self, matched: gf.Matched, features: pa.Table, weights: gf.Weights, shares: gf.Array) -> gf.Admission:
        X = np.array(gf.as_floats(np.asarray(matched.X)))
        reasons: list[str | None] = [None] * len(X)
        if self.is_adapted_:
            for name, is_lacking in self._lacking(X).items():
                refusal = f"it has no {name}, which the model needs once it is adapted; use it as it was trained"
                for row in np.flatnonzero(is_lacking):
                    reasons[row] = refusal
        notes: list[gf.Note] = []
        for name, part in parts_of(features).items():
            rows, values = measured(X, part.columns)
            if name not in self.parts_ or not len(rows):
                continue
            own_weights = gf.Weights(weights.values[:, part.columns], weights.used[part.columns], weights.meaning)
            own_shares = shares[part.columns]
            if not own_shares.any():
                # Only a submodel may use this assay, with weights of its own.
                own_shares = np.ones(len(part.columns))
                own_weights = gf.Weights(own_shares[None], own_shares > 0, "equal")
            own = gf.Matched(values, matched.present[part.columns], remedy=self.parts_[name].remedy)
            found = self.parts_[name].admit(own, part.features, own_weights, own_shares / own_shares.sum())
            X[np.ix_(rows, part.columns)] = gf.as_floats(np.asarray(found.X))
            for row, reason in zip(rows, found.reasons, strict=True):
                if not reasons[row]:
                    # The type is kept, since `gf.Unbridged` marks a reason that adapting would remove.
                    reasons[row] = reason and type(reason)(f"in {name}, {reason}")
            notes += [replace(note, text=f"{name}: {note.text}") for note in found.notes]
        return gf.Admission(X, reasons, notes)

    def _weighted(self) -> dict[str, gf.Array]:
        """The columns of each assay that the signature uses."""
        return {name: columns for name, columns in self.columns_.items() if self.shares_[columns].any()}

    def _lacking(self, X: gf.Array) -> dict[str, gf.Array]:
        """For each assay that the signature uses, a mask of the samples that lack it."""
        return {name: np.asarray(np.isnan(X[:, columns]).all(axis=1)) for name, columns in self._weighted().items()}

    def _adaptable(self) -> dict[str, gf.Array]:
        """The columns of each assay that the signature uses and that can be adapted to a laboratory."""
        return {name: columns for name, columns in self._weighted().items() if self.parts_[name].can_adapt}

    def effects(self) -> tuple[gf.Array, gf.Array] | None:
        found = [
            (columns[own[0]], own[1])
            for name, columns in self._weighted().items()
            if (own := self.parts_[name].effects())
        ]
        if not found:
            return None
        columns, effects = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(-self.shares_[columns], kind="stable")
        return columns[order], effects[order]

    def region(self) -> gf.TrainingRegion | None:
        # Reading any file loads this module, and should not wait for SciPy.
        from scipy.linalg import block_diag

        found = [(columns, own) for name, columns in self._adaptable().items() if (own := self.parts_[name].region())]
        # An assay whose samples lack a class cannot say where that class lies.
        n_classes = max((len(own.profiles) for _, own in found), default=0)
        found = [(columns, own) for columns, own in found if len(own.profiles) == n_classes]
        if not found:
            return None
        return gf.TrainingRegion(
            np.concatenate([columns[own.columns] for columns, own in found]),
            np.concatenate([own.means for _, own in found]),
            np.hstack([own.profiles for _, own in found]),
            block_diag(*(own.weightings for _, own in found)),
        )

    @property
    def can_adapt(self) -> bool:
        return bool(self._adaptable())

    def adapt(self, X: gf.Array, prepared: gf.Array, is_unbridged: bool) -> gf.Shift:
        for name, is_lacking in self._lacking(X).items():
            if is_lacking.any():
                raise gf.GenoframeError(
                    f"Adapting needs every assay of the signature, and {is_lacking.sum():,} of the {len(X):,} samples "
                    f"have no {name}. Leave those out, or train a model without {name}."
                )
        adapted, is_clear, lost = copy(self), False, []
        adapted.parts_, adapted.is_adapted_ = dict(self.parts_), True
        departures, distance = np.zeros(X.shape[1]), 0.0
        for name, columns in self._adaptable().items():
            shift = self.parts_[name].adapt(X[:, columns], prepared[:, columns], is_unbridged)
            adapted.parts_[name] = shift.assay
            departures[columns] = shift.departures
            is_clear = is_clear or shift.is_clear
            distance = max(distance, shift.distance)
            lost.append(columns[shift.lost])
        return gf.Shift(adapted, is_clear, np.concatenate(lost), departures, distance)

    def aligned(self, prepared: gf.Array, X: gf.Array) -> gf.Array:
        aligned = np.array(prepared)
        for name, columns in self._adaptable().items():
            aligned[:, columns] = self.parts_[name].aligned(aligned[:, columns], X[:, columns])
        return aligned
