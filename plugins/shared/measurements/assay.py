"""Continuous measurements: matched by id or by gene, and adapted to other laboratories feature by feature."""

from collections.abc import Callable, Collection, Iterable
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import largest

from . import profiles
from .reference import Reference
from .shift import find_shift


def _is_one_platform(columns: gf.Array, n_offered: int) -> bool:
    """Whether ids match for at least half of the smaller set. Different arrays share a few, such as controls."""
    return 2 * int((columns >= 0).sum()) >= min(len(columns), n_offered)


class Measurements(gf.Assay):
    """The base class of assays whose values are continuous.

    Features are matched by id and, between platforms, by gene symbol. Samples from one donor are found by clustering,
    and depth, intensity and the number of detected genes are tested as confounders. A model can be adapted to another
    laboratory.

    Attributes
    ----------
    reference_ : dict or None
        Summaries of the training samples' prepared values. None for several traits, for a model that uses no feature,
        and for one from before release 0.3.
    laboratory_ : dict or None
        After adapting: the `centres` and `gains` that move each of the reference's features onto the training scale,
        and the `levels` that first put an imputed value on the laboratory's.
    """

    remedy = "For another platform, map both to gene symbols with --annotation."

    def __init__(self) -> None:
        self.reference_: dict[str, Any] | None = None
        self.laboratory_: dict[str, gf.Array] | None = None

    def scale(self, data: gf.Dataset) -> str:
        return gf.detect_scale(data.X)

    def match(self, data: gf.Dataset, features: pa.Table) -> gf.Matched:
        columns, notes = self.locate(features, data.features)
        if _is_one_platform(columns, data.shape[1]):
            return super().match(data, features)
        probes = gf.probes_by_gene(data.features)
        groups = [
            [column] if column >= 0 else next((probes[gene] for gene in genes if gene in probes), [])
            for column, genes in zip(columns.tolist(), gf.genes_of(features), strict=True)
        ]
        found = np.array([bool(group) for group in groups], bool)
        if by_symbol := int(found.sum() - np.sum(columns >= 0)):
            note = (
                f"Matched {gf.counted(by_symbol, 'feature')} by gene symbol. Where a gene has several probes, "
                "each sample's largest value is used."
            )
            return gf.Matched(largest(gf.as_floats(data.X), groups), found, (*notes, note), self.remedy)
        note = (
            f"The data's ids ({gf.listing(data.feature_ids, 3)}) are unlike the expected ones "
            f"({gf.listing(gf.cells_of(features, 'feature_id'), 3)}). If the platforms differ, give --annotation."
        )
        return replace(super().match(data, features), notes=(*notes, note))

    def common(self, data: gf.Dataset, other: gf.Dataset) -> gf.Dataset:
        columns, _ = self.locate(data.features, other.features)
        if _is_one_platform(columns, other.shape[1]):
            return super().common(data, other)
        probes = gf.probes_by_gene(data.features)
        genes = sorted(probes.keys() & gf.probes_by_gene(other.features).keys())
        if len(genes) <= np.sum(columns >= 0):
            common = super().common(data, other)
            advice = "If they are different arrays, give each one's --annotation, and far more will match by gene."
            return common.described(common.samples, common.features, [*data.notes, f"{common.notes[-1]} {advice}"])
        note = (
            f"Collapsed {gf.counted(data.shape[1], 'feature')} to the {gf.counted(len(genes), 'gene')} that both "
            "platforms measure, taking each sample's largest value among a gene's probes."
        )
        X, features = largest(data.X, [probes[gene] for gene in genes]), {"feature_id": genes, "symbol": genes}
        return gf.Dataset(X, data.samples, features, notes=[*data.notes, note], assay=data.assay).with_tables(
            data.tables
        )

    def profiles(self, matrix: gf.Matrix, count: int, cohorts: Collection[gf.Array], scale: str | None) -> gf.Array:
        return profiles.profiles(matrix, count, cohorts, scale)

    def donors(self, profiles: gf.Array) -> gf.Array | None:
        # Clustering is slow to import, and predicting needs none.
        from .donors import donors

        return donors(profiles)

    def technical_measures(self, values: gf.Array, scale: str | None) -> Iterable[tuple[str, gf.Array, bool]]:
        return profiles.technical_measures(values, scale)

    def fit(self, training: gf.TrainingSet) -> None:
        if training.residuals is not None and training.shares.any():
            self.reference_ = Reference.of(training, training.residuals)._asdict()

    @property
    def _reference(self) -> Reference:
        assert self.reference_
        return Reference(**self.reference_)

    def units(self) -> None:
        """None, since the first step knows the scale."""

    def typical(self, n_features: int, prepare: Callable[[gf.Array], gf.Array]) -> gf.Array:
        if self.reference_ is None:
            return super().typical(n_features, prepare)
        return np.bincount(self._reference.columns, self._reference.means, n_features)

    def effects(self) -> tuple[gf.Array, gf.Array] | None:
        if self.reference_ is None:
            return None
        reference = self._reference
        places = np.argsort(-reference.shares, kind="stable")[: np.count_nonzero(reference.shares)]
        return reference.columns[places], reference.effects[places]

    def region(self) -> gf.TrainingRegion:
        return self._reference.region

    @property
    def can_adapt(self) -> bool:
        return self.reference_ is not None

    def adapt(self, X: gf.Array, prepared: gf.Array, is_unbridged: bool) -> gf.Shift:
        reference, columns = self._reference, self._reference.columns
        found = find_shift(reference, X[:, columns], prepared[:, columns], is_unbridged)
        is_lost = found.gains == 0
        # The features that are left take the weight of those that are lost.
        boost = 1 / max(1 - reference.shares[is_lost].sum(), 1e-12)
        adapted = copy(self)
        adapted.laboratory_ = {"levels": found.levels, "centres": found.centres, "gains": found.gains * boost}
        departures = np.bincount(columns, found.departures * boost, X.shape[1])
        return gf.Shift(adapted, found.is_clear, columns[is_lost], departures, found.distance)

    def aligned(self, prepared: gf.Array, X: gf.Array) -> gf.Array:
        assert self.laboratory_
        reference, prepared, laboratory = self._reference, np.asarray(prepared), self.laboratory_
        moved = gf.centred(prepared[:, reference.columns], laboratory["centres"])
        # A model that release 0.3 adapted has no levels, and takes every missing value for the mean.
        imputed = moved + laboratory["levels"] if "levels" in laboratory else 0
        moved = np.where(np.isnan(X[:, reference.columns]), imputed, moved)
        aligned = prepared.astype(np.result_type(prepared, np.float32))
        aligned[:, reference.columns] = reference.means + moved * laboratory["gains"]
        return aligned
