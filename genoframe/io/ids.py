"""Ids that are blank, repeated, respelled or turned into dates.

A repeated sample id is an error. Features of one id are summed if they are counts or TPM, and otherwise give each
sample's largest value. A variant with no id is named `chromosome:position`, and a repeated one gains its position and
alleles. A gene that has become a date, such as `1-Mar`, is kept, with a note.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Array, gather
from ..base.columns import cells_of, repeated, with_column
from ..base.decisions import decide
from ..base.errors import GenoframeError, counted, listing
from ..matrix.protocol import Matrix
from ..matrix.scales import LINEAR, detect_scale, sample_values
from .names import SYMBOL_AND_ENTREZ, is_summary
from .options import unused
from .orientation import Clues
from .reader_results import Reading

MERGES = ("sum", "largest")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|sept|oct|nov|dec|mrz|okt|dez)"
_DATE = (
    rf"(?i)^(\d{{1,2}}[-./ ] ?{_MONTH}([-./ ]\d{{2,4}})?|{_MONTH}[-./ ]\d\d"
    r"|\d{4}-\d\d-\d\d([ T][\d:]+)?|\d{1,2}[/.]\d{1,2}[/.]\d{4}|\d{1,2}/\d{1,2}/\d\d|\d\.\d+E\+\d\d)$"
)


def positions(wanted: Sequence[Any], ids: Sequence[Any]) -> Array:
    """Where each of `wanted` is in `ids`, or -1."""
    index = {name: position for position, name in enumerate(ids) if name is not None}
    return np.array([index.get(name, -1) for name in wanted], np.intp)


def match_rest(found: Array, wanted: Sequence[Any], ids: Sequence[Any], key: Callable[[str], str]) -> list[int]:
    """Match the `wanted` ids that are at -1 in `found` to unused `ids` with the same key, and return their positions.

    `found` is filled in place. A key that several ids have, on either side, matches nothing.
    """
    unmatched = [i for i in np.flatnonzero(found < 0).tolist() if wanted[i] is not None]
    if not unmatched:
        return []
    used = set(found.tolist())
    asked = {i: key(wanted[i]) for i in unmatched}
    offered = {i: key(name) for i, name in enumerate(ids) if name is not None and i not in used}
    unclear = {*repeated(asked.values()), *repeated(offered.values())}
    index = {name: i for i, name in offered.items() if name not in unclear}
    filled = [i for i in unmatched if asked[i] in index]
    found[filled] = [index[asked[i]] for i in filled]
    return filled


def largest(X: Array, groups: Sequence[Sequence[int]]) -> Array:
    """Merge groups of columns, such as the probes of a gene, by each sample's largest known value.

    Unlike a mean, this picks the same probe before and after a log transform, and leaves counts whole.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        Floats.
    groups : sequence of sequence of int
        The positions of each group's columns.

    Returns
    -------
    ndarray of shape (n_samples, n_groups)
        With NaN for an empty group.
    """
    merged = gather(X, np.arange(len(X)), np.array([group[0] if group else 0 for group in groups], np.intp))
    for position, group in enumerate(groups):
        if len(group) != 1:
            merged[:, position] = np.fmax.reduce(X[:, list(group)], axis=1) if group else np.nan
    return merged


def _summed(X: Array, groups: Sequence[Sequence[int]]) -> Array:
    """Merge groups of columns by each sample's sum, which is NaN where all of a group's values are."""
    merged = largest(X, groups)
    for position, group in enumerate(groups):
        if len(group) > 1:
            # nansum gives 0 where every value is missing. The largest is NaN there, and so is 0 times it.
            merged[:, position] = np.nansum(X[:, list(group)], axis=1) + 0 * merged[:, position]
    return merged


def settle_sample_ids(reading: Reading) -> None:
    """Where individuals' ids repeat between families, put the family's id in front."""
    ids, families = cells_of(reading.samples, "sample_id"), cells_of(reading.samples, "FID")
    if all(ids) and all(families) and (clashes := repeated(ids)):
        joined = [f"{family}_{name}" for family, name in zip(families, ids, strict=True)]
        reading.samples = with_column(with_column(reading.samples, "sample_id", [joined]), "IID", [ids])
        reading.notes.append(f"IIDs repeat ({listing(clashes)}), so the samples are named FID_IID.")


def leave_out(reading: Reading, names: Collection[str]) -> Reading:
    """Drop the features that have these ids."""
    if names:
        ids, X = reading.features["feature_id"], reading.X
        refuse_absent(names, ids.to_pylist())
        kept = np.flatnonzero(~np.asarray(pc.is_in(ids, pa.array(names, pa.string()))))
        reading.X = X.take(columns=kept) if isinstance(X, Matrix) else X[:, kept]
        reading.features = reading.features.take(kept)
    return reading


def refuse_absent(left_out: Collection[str], names: Sequence[str | None]) -> None:
    """Refuse a name to leave out that the data lack: if it is misspelt, the real row or column would stay in."""
    if absent := sorted(set(left_out).difference(names)):
        unused("leave_out", f"It lacks {listing(absent)}, of the names given to", "Correct that option.")


def settle_feature_ids(reading: Reading, clues: Clues) -> None:
    """Give every feature an id of its own, and name those that a spreadsheet has damaged."""
    ids = reading.features["feature_id"]
    last = (ids[-1].as_py() or "") if len(ids) > 1 else ""
    if is_summary(last) and last not in clues.expected:
        reading.X = reading.X[:, :-1]
        reading.features = reading.features[:-1]
        ids = ids[:-1]
        reading.notes.append(decide("totals", [last], f"Left out the totals in '{last}'.", "leave_out"))
    if dates := ids.filter(pc.match_substring_regex(ids, _DATE)).to_pylist():
        reading.notes.append(
            f"A spreadsheet seems to have turned {counted(len(dates), 'gene name')} into dates or numbers: "
            f"{listing(dates)}. They will match no symbol; restore them from the source."
        )
    has_symbols = "symbol" in reading.features.column_names
    if not has_symbols and pc.match_substring_regex(ids[:1], SYMBOL_AND_ENTREZ)[0].as_py():
        symbols = pc.struct_field(pc.extract_regex(ids, SYMBOL_AND_ENTREZ), "symbol")
        reading.features = with_column(reading.features, "symbol", pc.if_else(pc.equal(symbols, "?"), None, symbols))
    if ids.null_count or pc.count_distinct(ids).as_py() < len(ids):
        if reading.kind == "genotypes":
            _rename_variants(reading)
        else:
            _merge_genes(reading, clues.repeated_features)


def _are_counts(X: Array) -> bool:
    """Whether these are counts. Estimated counts and TPM are fractions, but unlike intensities they hold zeros."""
    values = sample_values(X)
    if values.min(initial=0) < 0:
        return False
    if (values == np.rint(values)).all():
        return True
    return bool(detect_scale(X) in LINEAR and np.mean(values == 0) > 0.02)


def _merge_genes(reading: Reading, merge: str | None) -> None:
    """Merge the features that share an id, and drop those with none. `merge` is the user's choice of `MERGES`."""
    groups: dict[str, list[int]] = {}
    ids = cells_of(reading.features, "feature_id")
    for position, name in enumerate(ids):
        if name is not None:
            groups.setdefault(name, []).append(position)
    if 5 * len(groups) < len(ids) - ids.count(None) or not groups:
        raise GenoframeError(
            f"Its {counted(len(ids), 'feature')} share {counted(len(groups), 'id')} ({listing(groups) or 'blank'}). "
            "Give a matrix with one row or column for each feature, or name the column of ids with --id-column."
        )
    if nameless := ids.count(None):
        reading.notes.append(f"Left out {counted(nameless, 'feature')} with no id.")
    are_counts = merge == "sum" if merge else _are_counts(reading.X)
    if repeats := repeated(ids):
        # Numbering the repeats would match them to another cohort's by their order in the file.
        reading.notes.append(
            f"Merged the features of {counted(len(repeats), 'repeated id')}, taking each sample's "
            f"{'sum' if are_counts else 'largest value'}: {listing(repeats)}."
        )
        if not merge:
            decide("repeated features", "sum" if are_counts else "largest", reading.notes[-1], "repeated_features")
    merged = _summed if are_counts else largest
    reading.X = merged(reading.X, list(groups.values()))
    reading.features = reading.features.take(np.array([group[0] for group in groups.values()], np.intp))


def _rename_variants(reading: Reading) -> None:
    """Name the variants that have no id, and make repeated ids unique. `source_id` keeps what those were."""
    ids, chromosomes, places, *alleles = (
        cells_of(reading.features, name) for name in ("feature_id", "chromosome", "position", "allele", "other_allele")
    )
    if nameless := ids.count(None):
        ids = [
            name or (f"{chromosome}:{place}" if place else "unnamed")
            for name, chromosome, place in zip(ids, chromosomes, places, strict=True)
        ]
        reading.notes.append(f"Named {counted(nameless, 'variant')} with no id by chromosome and position.")
    if repeats := repeated(ids):
        clashing = set(repeats)
        known = zip(cells_of(reading.features, "source_id"), ids, strict=True)
        sources = [source or (name if name in clashing else None) for source, name in known]
        reading.features = with_column(reading.features, "source_id", pa.array(sources, pa.string()))
        seen = Counter[str]()
        for i in [i for i, name in enumerate(ids) if name in clashing]:
            parts = [ids[i]]
            if places[i] and not re.search(rf":{places[i]}$", ids[i]):
                parts.append(str(places[i]))
            parts += sorted(allele[i] for allele in alleles if allele[i])
            name = ":".join(parts)
            seen[name] += 1
            ids[i] = name if seen[name] == 1 else f"{name}__{seen[name]}"
        reading.notes.append(
            f"Made {counted(len(repeats), 'repeated variant id')} unique by adding the position, the alleles or a "
            f"number: {listing(repeats)}."
        )
    reading.features = with_column(reading.features, "feature_id", pa.array(ids, pa.string()))
