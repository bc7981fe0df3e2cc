"""DNA methylation."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf

from ..shared.measurements import profiles
from ..shared.measurements.ids import MatchedById, evidence_for
from .scales import M_VALUES, on_scale, scale_of, to_betas

# From EPIC v2 on, a suffix gives a probe's strand, design and replicate.
_SUFFIX = r"_[TB][CO][12]\d+$"


def _sites(features: pa.Table) -> pa.ChunkedArray:
    """The CpG that each probe measures: its id without any suffix."""
    return pc.replace_substring_regex(features["feature_id"], _SUFFIX, "")


def _with_replicates(matched: gf.Matched, data: gf.Dataset, features: pa.Table) -> gf.Matched:
    """The matched values, with the mean of its probes for each CpG that was not found by its very id."""
    is_loose = matched.present & ~np.asarray(pc.is_in(features["feature_id"], data.features["feature_id"]))
    if not is_loose.any():
        return matched
    probes = pa.table({"site": _sites(data.features), "column": np.arange(data.shape[1])})
    sites = probes.group_by("site", use_threads=False).aggregate([("column", "list")])
    sites = sites.filter(pc.greater(pc.list_value_length(sites["column_list"]), 1))
    places = pc.index_in(_sites(features), sites["site"]).fill_null(-1).to_numpy()
    X = matched.X.copy() if matched.X is data.X else matched.X
    for column in np.flatnonzero(is_loose & (places >= 0)):
        replicates = data.X[:, sites["column_list"][places[column]].as_py()]
        X[:, column] = np.where(np.isnan(replicates).all(axis=1), np.nan, gf.column_means(replicates.T))
    return replace(matched, X=X)


class Methylation(MatchedById):
    """Methylation of CpGs, as beta values, percentages or M-values, which are interchangeable.

    Models learn from beta values. Probes match with or without the suffixes of EPIC v2, and a CpG that has several
    probes there takes their mean. They never match by gene.

    Attributes
    ----------
    scale_ : {"beta values", "percentages", "M-values"}
        That of the training samples. Each new sample whose values show another is converted to it.
    reference_, laboratory_ : dict or None
        As for `expression`.
    """

    plural, singular = "CpGs", "CpG"
    remedy = "Arrays of different generations share only some probes."

    @classmethod
    def recognises(cls, data: gf.Dataset) -> str:
        return evidence_for("methylation", data)

    def scale(self, data: gf.Dataset) -> str:
        return scale_of(data.X)

    def guessed_scale(self, data: gf.Dataset) -> str:
        return "log" if self.scale(data) == M_VALUES else "beta"

    def transformer(self) -> Any:
        return gf.create("beta-values")

    def locate(self, wanted: pa.Table, offered: pa.Table) -> tuple[gf.Array, list[str]]:
        exact = pc.index_in(wanted["feature_id"], offered["feature_id"])
        found = pc.coalesce(exact, pc.index_in(_sites(wanted), _sites(offered)))
        if found.null_count == exact.null_count:
            return super().locate(wanted, offered)
        count = gf.counted(exact.null_count - found.null_count, "CpG")
        note = f"Matched {count} without the suffixes of EPIC v2. Replicate probes of a CpG are averaged."
        return found.fill_null(-1).to_numpy().astype(np.intp), [note]

    def fit(self, training: gf.TrainingSet) -> None:
        super().fit(training)
        self.scale_ = scale_of(training.matrix)

    def match(self, data: gf.Dataset, features: pa.Table) -> gf.Matched:
        matched = _with_replicates(super().match(data, features), data, features)
        if (scale := getattr(self, "scale_", None)) is None:
            return matched
        X = matched.X
        for row, (values, sample) in enumerate(zip(matched.X, data.X, strict=True)):
            if (converted := on_scale(values, scale, sample)) is not values:
                X = X.copy() if X is matched.X else X
                X[row] = converted
        notes = () if X is matched.X else (f"The values were converted to {scale}, as in training.",)
        return replace(matched, X=X, notes=(*matched.notes, *notes))

    def pool(self, cohorts: Mapping[str, gf.Dataset], features: pa.Table) -> dict[str, gf.Matched]:
        pooled = super().pool(cohorts, features)
        scales = {name: scale_of(data.X) for name, data in cohorts.items()}
        if len(set(scales.values())) == 1:
            return pooled
        as_betas = {}
        for name, matched in pooled.items():
            note = f"Its {scales[name]} are pooled as betas."
            as_betas[name] = replace(matched, X=to_betas(matched.X, scales[name]), notes=(*matched.notes, note))
        return as_betas

    def profiles(self, matrix: gf.Matrix, count: int, cohorts: Collection[gf.Array], scale: str | None) -> gf.Array:
        values = gf.as_floats(matrix.take(columns=slice(None, None, -(-matrix.shape[1] // count))).to_array())
        return profiles.profiles(gf.as_matrix(to_betas(values, scale_of(values, scale))), count, cohorts, "beta")

    def technical_measures(self, values: gf.Array, scale: str | None) -> Iterable[tuple[str, gf.Array, bool]]:
        """None besides missingness, since the overall level of methylation is biology."""
        return ()
