"""Finds one study's SNPs in another's, whichever allele and strand each of them counts.

SNPs match by id, and then by chromosome and position, and their alleles must agree on one strand or the other. `chr7`
is `7`. A numbered chromosome is taken for X only if the other file lists all the autosomes before that number and then
X, as with 23 in humans and 30 in cattle.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import chromosome_keys

Alleles = tuple[str | None, str | None]
"""The counted allele and the other one. None is an allele that the file does not state."""

_COMPLEMENT = {"A": "T", "T": "A", "C": "G", "G": "C", None: None}


class Relation(NamedTuple):
    swapped: bool
    flipped: bool
    ambiguous: bool
    """A/T or C/G: the other strand looks like the other allele."""
    stated: bool


@dataclass(frozen=True)
class VariantMatch:
    """Where each wanted variant is among those offered, and how its alleles are coded there.

    Parameters
    ----------
    columns : ndarray of int
        Its position among those offered, or -1.
    swapped : ndarray of bool
        Whether the other allele is counted. An ambiguous SNP is taken to be on the same strand.
    ambiguous : ndarray of bool
        Whether it is an A/T or C/G SNP.
    unstated : ndarray of bool
        Whether one side names no alleles.
    flipped_share : float
        The share on the other strand, of the variants whose alleles show the strand.
    notes : list of str
        What to tell the user.
    conflict : str
        The one of those on SNPs that have other alleles, or "".
    """

    columns: gf.Array
    swapped: gf.Array
    ambiguous: gf.Array
    unstated: gf.Array
    flipped_share: float
    notes: list[str]
    conflict: str


@lru_cache(maxsize=4096)
def relate(wanted: Alleles, offered: Alleles) -> Relation | None:
    """How the offered alleles map onto the wanted ones, or None if they are another variant's."""
    wanted, offered = ((first and first.upper(), second and second.upper()) for first, second in (wanted, offered))
    strands = [offered]
    if all(allele in _COMPLEMENT for allele in offered):
        strands.append((_COMPLEMENT[offered[0]], _COMPLEMENT[offered[1]]))
    for flipped, strand in enumerate(strands):
        for swapped, pair in enumerate((strand, strand[::-1])):
            if all(a is None or b is None or a == b for a, b in zip(wanted, pair, strict=True)):
                ambiguous = {*wanted, *pair} - {None} in ({"A", "T"}, {"C", "G"})
                return Relation(bool(swapped), bool(flipped), ambiguous, any(wanted) and any(offered))
    return None


def match_variants(wanted: pa.Table, offered: pa.Table, columns: gf.Array) -> VariantMatch:
    """Match variants by the `columns` found by id, and the rest by chromosome and position. Alleles must agree."""
    ids, offered_ids = gf.cells_of(wanted, "feature_id"), gf.cells_of(offered, "feature_id")
    alleles, offered_alleles = _alleles(wanted), _alleles(offered)
    relations = [relate(alleles[i], offered_alleles[j]) if j >= 0 else None for i, j in enumerate(columns.tolist())]
    seen, by_place = columns >= 0, 0
    if unmatched := [i for i, relation in enumerate(relations) if relation is None]:
        keys = chromosome_keys(*(set(map(str, gf.cells_of(side, "chromosome"))) for side in (wanted, offered)))
        places, at = _places(wanted, keys), defaultdict[object, list[int]](list)
        for j, place in enumerate(_places(offered, keys)):
            if place:
                at[place].append(j)
        for i in unmatched:
            nearby = at.get(places[i], [])
            seen[i] |= bool(nearby)
            fits = [(fit, offered_ids[j], j) for j in nearby if (fit := relate(alleles[i], offered_alleles[j]))]
            # At a site with several variants, the other strand of one can look like another.
            fits = [entry for entry in fits if len(nearby) == 1 or not entry[0].flipped]
            relations[i], _, columns[i] = min(fits) if fits else (None, "", -1)
            by_place += bool(fits)
    conflicts = [ids[i] for i in np.flatnonzero(seen & (columns < 0))]
    absent = Relation(False, False, False, True)
    swapped, flipped, ambiguous, stated = np.array([one or absent for one in relations], bool).reshape(-1, 4).T
    notes, conflict = [], ""
    if by_place:
        notes.append(f"Matched {gf.counted(by_place, 'SNP')} by chromosome and position, since the ids differ.")
    if flipped.any():
        notes.append(f"Flipped {gf.counted(int(flipped.sum()), 'SNP')} from the other strand.")
    if conflicts:
        is_ab = {allele for pair in offered_alleles for allele in pair} - {None} == {"A", "B"}
        conflict = f"Treated as absent {gf.counted(len(conflicts), 'SNP')} with other alleles: {gf.listing(conflicts)}."
        if is_ab:
            conflict += " The data's alleles are A and B, as on an Illumina chip; export them as A, C, G and T."
        notes.append(conflict)
    share = flipped.sum() / max(np.sum((columns >= 0) & stated & ~ambiguous), 1)
    return VariantMatch(columns, swapped, ambiguous, ~stated, float(share), notes, conflict)


def _alleles(features: pa.Table) -> list[Alleles]:
    return list(zip(gf.cells_of(features, "allele"), gf.cells_of(features, "other_allele"), strict=True))


def _places(features: pa.Table, keys: dict[str, str]) -> list[tuple[str, int] | None]:
    """Each variant's chromosome key and position, or None if it is not mapped."""
    places: list[tuple[str, int] | None] = []
    for chromosome, position in zip(
        gf.cells_of(features, "chromosome"), gf.cells_of(features, "position"), strict=True
    ):
        if chromosome is not None and keys[str(chromosome)] and position and position > 0:
            places.append((keys[str(chromosome)], position))
        else:
            places.append(None)
    return places
