"""The ids of taxa: lineages such as `k__Bacteria|p__Firmicutes`, and the ranks that a table holds."""

import re

import numpy as np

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
    return level[0] if level[1:3] == "__" and level[0] in _DEPTHS else ""


def depth_of(lineage: Lineage) -> int:
    """The position in `RANKS` of its last level, by that level's prefix or else by its place."""
    return _DEPTHS.get(_prefix(lineage[-1]), len(lineage) - 1)


def key_of(lineage: Lineage) -> str:
    """What a taxon is known by, whatever its higher ranks are called: its last name, and any nameless levels after."""
    names = [re.sub(r"[\W_]+", " ", level[3 * bool(_prefix(level)) :]).strip().lower() for level in lineage]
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
