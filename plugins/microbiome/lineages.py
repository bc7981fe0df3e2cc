"""The ids of taxa: lineages such as `k__Bacteria|p__Firmicutes`, and the ranks that a table holds."""

import re

import numpy as np
import pyarrow as pa

import genoframe as gf

RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species", "strain")
_DEPTHS = dict(zip("kpcofgst", range(len(RANKS)), strict=True)) | {"d": 0}
# R writes the separators as dots.
_SEPARATOR = re.compile(r"\s*[|;]\s*|\.+(?=[dkpcofgst]__)")
_NAMELESS = re.compile(r"$|(uncultured|unclassified|unknown|unassigned|unidentified|other|metagenome|na|incertae)\b")

Lineage = tuple[str, ...]


def lineage_of(name: str) -> Lineage:
    return tuple(_SEPARATOR.split(name.strip().rstrip(";")))


def _prefix(level: str) -> str:
    """The letter that gives a level's rank, such as the g of `g__Blautia`, or "" if it has none."""
    return level[0] if level[1:3] == "__" and level[0] in _DEPTHS else ""


def depth_of(lineage: Lineage) -> int:
    """The position in `RANKS` of its last level, by that level's prefix or else by its place."""
    return _DEPTHS.get(_prefix(lineage[-1]), len(lineage) - 1)


def _plain_name(level: str) -> str:
    """A level's name in lower case, without its prefix or punctuation."""
    name = level[3:] if _prefix(level) else level
    return re.sub(r"[\W_]+", " ", name).strip().lower()


def key_of(lineage: Lineage) -> str:
    """What a taxon is known by, whatever its higher ranks are called: its last name, and any nameless levels after."""
    names = [_plain_name(level) for level in lineage]
    last = max((place for place, name in enumerate(names) if not _NAMELESS.match(name)), default=0)
    if last and _prefix(lineage[last]) == "s" and " " not in names[last]:
        # Greengenes gives only the epithet.
        names[last] = f"{names[last - 1]} {names[last]}"
    return "|".join(names[last:])


def has_all_ranks(lineages: list[Lineage], totals: gf.Array) -> bool:
    """Whether the table also lists taxa's ancestors, as their sums. An ancestor may instead hold what is unassigned."""
    rows = {lineage: row for row, lineage in enumerate(lineages)}
    parents = np.array([rows.get(lineage[:-1], -1) for lineage in lineages])
    is_child = (parents >= 0) & (totals > 0)
    if not is_child.any():
        return False
    sums = np.bincount(parents[is_child], totals[is_child], len(totals))
    return bool(np.mean(totals[sums > 0] >= 0.98 * sums[sums > 0]) > 0.9)


def taxonomy_of(features: pa.Table) -> list[str]:
    """Each feature's lineage as text: that in the column `taxonomy`, or else its id."""
    pairs = zip(gf.cells_of(features, "taxonomy"), gf.cells_of(features, "feature_id"), strict=True)
    return [str(lineage or name) for lineage, name in pairs]


def _check_numbering(offered: pa.Table, wanted: pa.Table, places: gf.Array) -> None:
    """Refuse tables whose shared ids name other taxa, as when each study numbers its OTUs or variants afresh."""
    theirs, ours = gf.cells_of(offered, "taxonomy"), gf.cells_of(wanted, "taxonomy")
    pairs = [(row, theirs[row], ours[place]) for row, place in enumerate(places) if place >= 0]
    pairs = [(row, first, second) for row, first, second in pairs if first and second]
    clashes = [pair for pair in pairs if key_of(lineage_of(pair[1])) != key_of(lineage_of(pair[2]))]
    # Another release of a taxonomy renames many taxa, but not most.
    if len(clashes) > 0.75 * len(pairs) and len(pairs) >= 10:
        row, first, second = clashes[0]
        raise gf.GenoframeError(
            f"The same ids stand for other taxa: '{offered['feature_id'][row]}' is {second} in one table and {first} "
            "in the other. Read both at a named rank, as with --rank genus."
        )


def places_of(offered: pa.Table, wanted: pa.Table) -> gf.Array:
    """For each offered taxon, the position of the wanted one that it is, or belongs to at a coarser rank; or -1."""
    ids = gf.cells_of(wanted, "feature_id")
    by_id = {name: place for place, name in enumerate(ids)}
    places = np.array([by_id.get(name, -1) for name in gf.cells_of(offered, "feature_id")], np.intp)
    _check_numbering(offered, wanted, places)
    if (places >= 0).all():
        return places
    lineages = [*map(lineage_of, ids)]
    by_lineage = {lineage: place for place, lineage in enumerate(lineages)}
    by_key: dict[str, int] = {}
    for place, key in enumerate(map(key_of, lineages)):
        # A name that two wanted taxa have does not say which is meant.
        by_key[key] = -1 if key in by_key else place
    finest, names = max(map(depth_of, lineages), default=0), taxonomy_of(offered)
    for row in np.flatnonzero(places < 0):
        lineage = lineage_of(names[row])
        while len(lineage) > 1 and depth_of(lineage) > finest and key_of(lineage) not in by_key:
            lineage = lineage[:-1]
        places[row] = by_lineage.get(lineage, by_key.get(key_of(lineage), -1))
    return places
