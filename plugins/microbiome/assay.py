"""Microbial communities."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

import genoframe as gf

from ..shared.measurements.assay import Measurements
from ..shared.measurements.ids import evidence_for, named_like
from .lineages import RANKS, depth_of, has_all_ranks, key_of, lineage_of, places_of, taxonomy_of
from .shares import ABUNDANCES_ONLY, shares_of

# Fewer shares that sum to 1 are more often those of cell types.
FEWEST_TAXA = 30
FEWEST_TO_COMPARE = 10
LEAST_KNOWN = 0.1
"""A sample is refused if the model's taxa hold less of its reads than this."""


class Microbiome(Measurements):
    """Abundances of taxa, as counts, fractions or percentages, which are interchangeable.

    A table of all ranks is cut down to one. A taxon that a table does not list is a zero, so cohorts are pooled on all
    their taxa. Taxa match by id, or else by their last name, and those of a finer rank are summed. A sample with under
    a tenth of its reads in the model's taxa is refused.

    Attributes
    ----------
    reference_, laboratory_ : dict or None
        As for `expression`.
    """

    plural, singular = "taxa", "taxon"
    remedy = "Profile both with one taxonomy, and train at a rank that both have (--rank)."

    @classmethod
    def recognises(cls, data: gf.Dataset) -> str:
        some = data.X[:: 1 + data.shape[0] // 50]
        if not some.size or (some < 0).any():
            return ""
        is_sparse = data.shape[1] >= FEWEST_TAXA and np.mean(some > 0) < 0.8
        return evidence_for("microbiome", data, _sign_of_community(data, some) if is_sparse else "")

    @classmethod
    def tidied(cls, data: gf.Dataset, rank: str | None = None, expected: pa.Table | None = None) -> gf.Dataset:
        lineages = [*map(lineage_of, data.feature_ids)]
        depths = np.array([*map(depth_of, lineages)], int)
        if rank is not None:
            gf.check_choice("rank", rank, RANKS)
        if not has_all_ranks(lineages, np.nansum(data.X, axis=0)):
            return data if rank is None else _summed_to(data, rank)
        held = [RANKS[depth] for depth in np.unique(depths[depths < len(RANKS)])]
        if rank is None:
            # Only some species are split into strains.
            rank = "species" if "species" in held else held[-1]
            if expected is not None and (n_found := _found_by_rank(data.features, depths, expected)).any():
                rank = RANKS[n_found.argmax()]
            evidence = f"The table lists {gf.listing(held, 8)}, each the sum of the next. Only {rank} is used (--rank)."
            data = _noted(data, gf.decide("taxonomic rank", rank, evidence, "rank"))
        elif rank not in held:
            raise gf.GenoframeError(f"The table has no {rank}. Give --rank one of {gf.listing(held, 8)}.")
        return data.take(features=depths == RANKS.index(rank))

    def scale(self, data: gf.Dataset) -> str:
        return "counts" if _are_counts(data.X) else "relative abundances"

    def transformer(self) -> Any:
        return gf.create("log-abundances")

    def match(self, data: gf.Dataset, features: pa.Table) -> gf.Matched:
        data = self.tidied(data, expected=features)
        ids, places = gf.cells_of(features, "feature_id"), places_of(data.features, features)
        X, is_listed = _summed(data.X, places, len(ids)), np.isin(np.arange(len(ids)), places)
        known = shares_of(data.X) @ (places >= 0)
        X[known < LEAST_KNOWN] = 0
        # A sample that has been transformed must show it, whichever taxa are negative.
        X[(data.X < 0).any(axis=1)] = -1
        notes = []
        if not is_listed.all():
            notes.append(f"Of the model's {len(ids):,} taxa, {(~is_listed).sum():,} are not listed, and count as 0.")
        if np.median(known) < 0.99:
            notes.append(f"A typical sample has {1 - np.median(known):.0%} of its reads in taxa that the model lacks.")
        return gf.Matched(X, np.full(len(ids), (known >= LEAST_KNOWN).any()), tuple(notes), self.remedy)

    def common(self, data: gf.Dataset, other: gf.Dataset) -> gf.Dataset:
        """The taxa of either, since both measure every taxon."""
        data, other = self.tidied(data), self.tidied(other)
        is_new = places_of(other.features, data.features) < 0
        # A finer rank is summed to the first cohort's, but a coarser one cannot be split.
        if np.median(shares_of(other.X) @ ~is_new) < LEAST_KNOWN:
            raise gf.GenoframeError(
                f"The two data sets share next to no taxa: one has {gf.listing(data.feature_ids, 2)}, and the other "
                f"{gf.listing(other.feature_ids, 2)}. {self.remedy}"
            )
        if not is_new.any():
            return data
        X = np.c_[data.X, np.zeros((data.shape[0], is_new.sum()), data.X.dtype)]
        features = pa.concat_tables([data.features, other.features.filter(is_new)], promote_options="permissive")
        return gf.Dataset(X, data.samples, features, notes=data.notes, assay=data.assay).with_tables(data.tables)

    def pool(self, cohorts: Mapping[str, gf.Dataset], features: pa.Table) -> dict[str, gf.Matched]:
        pooled, everywhere = {}, np.ones(len(features), bool)
        for name, data in cohorts.items():
            data = self.tidied(data)
            pooled[name] = gf.Matched(_summed(data.X, places_of(data.features, features), len(features)), everywhere)
        return pooled

    def profiles(self, matrix: gf.Matrix, count: int, cohorts: Collection[gf.Array], scale: str | None) -> gf.Array:
        """Sixth roots, as shares of their sum. A dominant taxon then neither outweighs the rest nor lowers them all."""
        X = matrix.to_array()
        if (X < 0).any():
            raise gf.GenoframeError(f"Some values are negative. {ABUNDANCES_ONLY}")
        commonest = np.sort(np.argsort(-(X > 0).sum(axis=0), kind="stable")[:count])
        roots = shares_of(shares_of(X)[:, commonest] ** (1 / 6))
        # Strangers who have only a few taxa may well have the same ones.
        roots[(roots > 0).sum(axis=1) < min(FEWEST_TO_COMPARE, X.shape[1] / 4)] = np.nan
        return gf.Assay.profiles(self, gf.as_matrix(roots), count, cohorts, scale)

    def donors(self, profiles: gf.Array) -> gf.Array | None:
        """One person's samples are plainly alike. Fainter clusters are types of community."""
        # Clustering is slow to import, and predicting needs none.
        from ..shared.measurements.donors import donors

        return donors(profiles, may_be_faint=False)

    def technical_measures(self, values: gf.Array, scale: str | None) -> Iterable[tuple[str, gf.Array, bool]]:
        """Depth, but not the number of taxa, which many diseases lower."""
        if _are_counts(values):
            depths = np.log1p(np.nansum(values, axis=1, keepdims=True))
            yield "sequencing depth", np.broadcast_to(depths, values.shape), True


def _sign_of_community(data: gf.Dataset, some: gf.Array) -> str:
    """Any sign that the values of a sparse table are parts of a community."""
    if named_like(data, r"(?i)^(ENS[A-Z]*[GT]\d{11}|[a-z]{3}-(mir|let)-)", "transcripts"):
        return ""
    totals = np.nansum(some, axis=1)
    for whole in (1, 100):
        # A table may have lost its rarest taxa, or the reads that were not classified.
        if totals.max() < 1.01 * whole and np.median(totals) > 0.9 * whole:
            return f"each sample's values sum to about {whole}, and many are 0"
    # QIIME 2 names each sequence variant by its MD5 digest.
    return named_like(data, r"^[0-9a-f]{32}$", "the digests of sequence variants")


def _are_counts(X: gf.Array) -> bool:
    values = gf.sample_values(X)
    return bool(np.array_equal(values, np.round(values)))


def _noted(data: gf.Dataset, note: str) -> gf.Dataset:
    return data.described(data.samples, data.features, [*data.notes, note])


def _found_by_rank(features: pa.Table, depths: gf.Array, expected: pa.Table) -> gf.Array:
    """How many taxa of each rank are among those expected."""
    keys = {key_of(lineage_of(name)) for name in gf.cells_of(expected, "feature_id")}
    is_found = np.array([key_of(lineage_of(name)) in keys for name in gf.cells_of(features, "feature_id")])
    return np.bincount(depths[is_found], minlength=len(RANKS))[: len(RANKS)]


def _summed(X: gf.Array, places: gf.Array, width: int) -> gf.Array:
    """A matrix of `width` columns, to which each column of `X` is added at its place. A missing value is a zero."""
    # Reading any file loads this module, and should not wait for SciPy.
    from scipy import sparse

    rows = np.flatnonzero(places >= 0)
    members = sparse.csr_array((np.ones(len(rows)), (rows, places[rows])), (len(places), width))
    return np.ascontiguousarray(np.where(np.isnan(X), 0, X) @ members, np.result_type(X, np.float32))


def _truncated(lineage: tuple[str, ...], depth: int) -> tuple[str, ...]:
    """A lineage without its levels that are finer than the rank at `depth`."""
    return tuple(level for place, level in enumerate(lineage) if depth_of(lineage[: place + 1]) <= depth)


def _summed_to(data: gf.Dataset, rank: str) -> gf.Dataset:
    """The data with finer taxa summed to `rank`, by the lineages in their ids or in the column `taxonomy`."""
    names = taxonomy_of(data.features)
    lineages, depth = [*map(lineage_of, names)], RANKS.index(rank)
    cut = [_truncated(lineage, depth) for lineage in lineages]
    if not any(lineage and depth_of(lineage) == depth for lineage in cut):
        raise gf.GenoframeError(
            f"The taxa ({gf.listing(names, 2)}) have no lineages that name a {rank}. Leave out --rank."
        )
    ids, places = np.unique(["|".join(lineage) or "unclassified" for lineage in cut], return_inverse=True)
    note = f"Summed {data.shape[1]:,} taxa to {len(ids):,} at the rank of {rank}."
    summed = gf.Dataset(
        _summed(data.X, places, len(ids)), data.samples, ids.tolist(), None, [*data.notes, note], data.assay
    )
    return summed.with_tables(data.tables)
