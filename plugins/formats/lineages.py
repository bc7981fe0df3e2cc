"""Taxonomic lineages, as feature columns."""

import re
from collections.abc import Sequence

import pyarrow as pa

import genoframe as gf
from genoframe.io import plain

RANKS = ("kingdom", "phylum", "class", "order", "family", "genus", "species", "strain")
TAXONOMY_NAMES = ("taxonomy", "taxon", "consensuslineage", "lineage")
"""What the column of lineages is called, as `plain` leaves it."""

_PREFIXED = re.compile(r"(?:([a-z]{1,2})|D_\d+)?__(.*)")
_RANK_OF_PREFIX = {"d": "kingdom", "t": "strain"} | {rank[0]: rank for rank in RANKS[:-1]}


def joined_lineages(features: pa.Table) -> list[str | None]:
    """The lineages of a table that has a column for each rank, with the usual prefixes."""
    headings = {plain(name): name for name in features.column_names}
    headings.setdefault("kingdom", headings.get("domain", ""))
    levels = []
    for rank in RANKS[:-1]:
        if heading := headings.get(rank):
            levels.append([_with_prefix(name, rank) for name in gf.cells_of(features, heading)])
    return ["; ".join(filter(None, names)) or None for names in zip(*levels, strict=True)]


def _with_prefix(name: str | None, rank: str) -> str | None:
    """A taxon's name with its rank's prefix, such as `g__`, unless it has one or is missing."""
    if not name or _PREFIXED.match(name):
        return name
    return f"{rank[0]}__{name}"


def taxonomy_columns(lineages: Sequence[str | None]) -> dict[str, pa.Array]:
    """The lineages under `taxonomy`, and a column for each rank that any of them names.

    A prefix such as `g__` gives a name's rank. With none, its place does, unless lineages have too many names for that.
    """
    split = [[part.strip() for part in re.split("[;|]", (lineage or "").rstrip("; "))] for lineage in lineages]
    by_place = max(map(len, split), default=0) <= len(RANKS)
    names: dict[str, list[str | None]] = {rank: [None] * len(split) for rank in RANKS}
    for row, parts in enumerate(split):
        for place, part in enumerate(parts):
            match = _PREFIXED.fullmatch(part)
            rank = RANKS[place] if by_place else None
            if match and match[1]:
                rank = _RANK_OF_PREFIX.get(match[1])
            if rank:
                names[rank][row] = (match[2] if match else part) or None
    columns = {"taxonomy": [lineage or None for lineage in lineages]} | names
    return {name: pa.array(cells, pa.string()) for name, cells in columns.items() if any(cells)}
