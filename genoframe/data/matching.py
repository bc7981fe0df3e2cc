"""Lines a second cohort's features up with a model's."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ..base.arrays import MISSING_CALL, Array, as_floats, blocks, gather, is_genotypes, is_missing
from ..base.columns import cells_of
from ..base.errors import GenoframeError, counted, listing
from ..io.ids import largest, match_rest, positions
from ..io.names import respelled
from ..matrix.calls import as_calls
from .annotation import genes_of, probes_by_gene
from .dataset import Dataset
from .frequencies import SURE, Frequencies, mirrored
from .variants import match_variants


@dataclass(frozen=True)
class Matched:
    """A Dataset's values in the order of other features."""

    X: Array
    """NaN or `MISSING_CALL` where a feature is absent. Of expression, this may be the Dataset's own matrix."""
    present: Array
    """For each wanted feature, whether the Dataset has it."""
    notes: tuple[str, ...] = ()


def match_features(data: Dataset, features: pa.Table, kind: str, frequencies: Frequencies | None = None) -> Matched:
    """The samples of `data` by the rows of `features`, as values of the given kind. Extra features are ignored.

    `frequencies` are a model's. They show which allele is counted where the alleles' names do not.
    """
    return _match_genotypes(data, features, frequencies) if kind == "genotypes" else _match_expression(data, features)


def _pick(X: Array, columns: Array) -> Array:
    if len(columns) == X.shape[1] and (columns == np.arange(len(columns))).all():
        return X
    return gather(X, np.arange(len(X)), np.maximum(columns, 0))


def _match_genotypes(data: Dataset, features: pa.Table, usual: Frequencies | None) -> Matched:
    match = match_variants(features, data.features)
    present, notes = match.columns >= 0, match.notes
    X = data.matrix[:, np.maximum(match.columns, 0)]
    if data.kind != "genotypes" and present.any():
        part = Dataset(X[:, present], data.samples, features.filter(present), "genotypes")
        X = as_calls(np.where(present, X, 0)) if part.matrix.holds_calls else X
    total = 2 if usual is None else usual.low + usual.high

    def recoded(X: Array, swapped: Array) -> Array:
        if not swapped.any() and present.all():
            return X
        for block in blocks(*X.shape):
            values = X[block]
            np.subtract(total, values, out=values, where=swapped & ~is_missing(values))
            values[:, ~present] = MISSING_CALL if is_genotypes(X) else np.nan
        return X

    X = recoded(X if total in (1, 2) else as_floats(X), match.swapped)
    if match.swapped.any():
        notes.append(f"Recoded {counted(int(match.swapped.sum()), 'SNP')} for which the other allele is counted.")
    for doubtful, noun, expected in (
        (match.ambiguous, "A/T or C/G SNP", match.flipped_share),
        (match.unstated, "marker", 0.0),
    ):
        if not doubtful.any():
            continue
        chances = np.zeros(len(present))
        chances[doubtful] = expected if usual is None else mirrored(usual, X, doubtful, expected)
        unclear = (chances > 1 - SURE) & (chances < SURE)
        present &= ~unclear
        X = recoded(X, chances >= SURE)
        if chances.max() <= 1 - SURE and (
            noun != "marker" or "allele" in features.column_names + data.features.column_names
        ):
            notes.append(
                f"Took {counted(int(doubtful.sum()), noun)} to count the same allele, which their names cannot show."
            )
        elif chances.max() > 1 - SURE:
            notes.append(
                f"Of {counted(int(doubtful.sum()), noun)} whose alleles cannot show it, {np.sum(chances >= SURE):,} "
                "count the other allele, going by the other SNPs and the training frequencies, and were recoded."
                + f" For {unclear.sum():,} it is unclear, and they are treated as absent; name or align their alleles."
                * bool(unclear.any())
            )
    return Matched(X, present, tuple(notes))


def _by_id(wanted: pa.Table, offered: pa.Table) -> tuple[Array, list[str]]:
    if wanted["feature_id"].equals(offered["feature_id"]):
        return np.arange(len(wanted)), []
    ids, offered_ids = cells_of(wanted, "feature_id"), cells_of(offered, "feature_id")
    columns = positions(ids, offered_ids)
    if not (loose := match_rest(columns, ids, offered_ids, respelled)):
        return columns, []
    example = f"'{offered_ids[columns[loose[0]]]}' to '{ids[loose[0]]}'"
    return columns, [f"Matched {counted(len(loose), 'feature')} by another spelling of the id, such as {example}."]


def _is_one_platform(columns: Array, n_offered: int) -> bool:
    """Whether ids match for at least half of the smaller set. Different arrays share a few, such as controls."""
    return 2 * int((columns >= 0).sum()) >= min(len(columns), n_offered)


def _match_expression(data: Dataset, features: pa.Table) -> Matched:
    columns, notes = _by_id(features, data.features)
    present = columns >= 0
    if not _is_one_platform(columns, data.shape[1]):
        probes = probes_by_gene(data.features)
        groups = [
            [column] if column >= 0 else next((probes[gene] for gene in genes if gene in probes), [])
            for column, genes in zip(columns.tolist(), genes_of(features), strict=True)
        ]
        found = np.array([bool(group) for group in groups], bool)
        if by_symbol := int(found.sum() - present.sum()):
            notes.append(
                f"Matched {counted(by_symbol, 'feature')} by gene symbol. Where a gene has several probes, "
                "each sample's largest value is used."
            )
            return Matched(largest(as_floats(data.X), groups), found, tuple(notes))
        notes.append(
            f"The data's ids ({listing(data.feature_ids, 3)}) are unlike the expected ones "
            f"({listing(cells_of(features, 'feature_id'), 3)}). If the platforms differ, give --annotation."
        )
    X = as_floats(_pick(data.X, columns))
    if not present.all():
        X[:, ~present] = np.nan
    return Matched(X, present, tuple(notes))


def common_with(data: Dataset, other: Dataset) -> Dataset:
    """`data` with only what `other` also measures. Between platforms, probes are collapsed to gene symbols."""
    n_features = data.shape[1]
    if data.kind == "genotypes":
        columns = match_variants(data.features, other.features).columns
    else:
        columns, _ = _by_id(data.features, other.features)
        if not _is_one_platform(columns, other.shape[1]):
            probes = probes_by_gene(data.features)
            genes = sorted(probes.keys() & probes_by_gene(other.features).keys())
            if len(genes) > (columns >= 0).sum():
                note = (
                    f"Collapsed {counted(n_features, 'feature')} to the {counted(len(genes), 'gene')} that both "
                    "platforms measure, taking each sample's largest value among a gene's probes."
                )
                X = largest(data.X, [probes[gene] for gene in genes])
                return Dataset(X, data.samples, {"feature_id": genes, "symbol": genes}, data.kind, [*data.notes, note])
    if not (kept := int((columns >= 0).sum())):
        remedy = "use one genome build" if data.kind == "genotypes" else "give each platform's --annotation"
        raise GenoframeError(
            f"The two data sets share no feature: one has {listing(data.feature_ids, 3)}, and the other "
            f"{listing(other.feature_ids, 3)}. If they measure the same things, {remedy}."
        )
    if kept == n_features:
        return data
    common = data.take(features=columns >= 0)
    note = f"Kept the {kept:,} of {counted(n_features, 'feature')} that both data sets measure."
    if data.kind == "expression" and not _is_one_platform(columns, other.shape[1]):
        note += " If they are different arrays, give each one's --annotation, and far more will match by gene."
    return common.described(common.samples, common.features, [*data.notes, note])
