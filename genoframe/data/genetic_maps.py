"""Chromosomes, positions and centimorgans of variants, from a genetic map.

- Units come from headings such as `cM` or `bp`. A `position` that could be either stops the run.
- Data with positions keep their own. A marker that the map puts on another chromosome does not take its cM, and if over
  a tenth are so placed, the run stops. So it does for a marker at two places.
- If neither names the chromosomes, a column must show them, or the distances must only rise.
- A marker that the map lacks is interpolated by its position, or takes the value of the map's nearest end.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import Array
from ..base.columns import cells_of, is_number_type, with_column
from ..base.decisions import decide
from ..base.errors import GenoframeError, counted, listing, suggest
from ..io.cells import parse_numbers
from ..io.files import blaming
from ..io.ids import positions
from ..io.names import FEATURE_IDS, chromosome_keys, feature_column, plain
from ..io.orientation import id_texts
from ..io.tables import read_table
from .genome import UNPLACED

MOST_MOVED = 0.1
"""The share of markers that a map of the same genome may put on another chromosome than the data do."""
LONGEST_CM, FEWEST_MARKERS = 500, 10
"""The positions of so many markers may be centimorgans, if none lies beyond the length of a long chromosome."""
_ROLES = ("marker", "chromosome", "position", "cm")
_COLUMNS = (
    "A genetic map has the columns chromosome, position (in base pairs) and cm, or the markers' ids with those of "
    "them that the data lack."
)


def mapped(features: pa.Table, genetic_map: Any, notes: list[str], columns: Sequence[str] = ()) -> pa.Table:
    """Add the map's chromosomes and positions where the features have none, and its centimorgans.

    Centimorgans go by id where the map lists the marker, and else by interpolation between its base-pair positions.
    """
    table = read_table(genetic_map)
    with blaming(genetic_map):
        ids, names = cells_of(features, "feature_id"), table.column_names
        stated = _stated_columns(table, columns)
        may_guess = "none" not in columns
        roles = _found_columns(table, stated, ids) if may_guess else stated
        marker, chromosome, place, cm = map(roles.get, _ROLES)
        others = [name for name in names if name not in roles.values()] if may_guess else []
        rows = _rows_of(table, marker, ids, [name for name in (cm, place, chromosome) if name])
        is_listed = rows >= 0
        # The column of distances along a chromosome, in either unit.
        along = cm or place
        unread = [name for name in others if is_number_type(table[name].type)]
        if not along and unread:
            raise GenoframeError(f"The unit of its column '{unread[0]}' is not known. {_unit_remedy(unread[0])}")

        n_notes = len(notes)
        has_positions = any(cells_of(features, "position"))
        has_chromosomes = any(map(_is_placed, cells_of(features, "chromosome")))
        if along and not chromosome and not has_chromosomes and is_listed.any() and may_guess:
            chromosome = _chromosome_column(table, others, along, rows, notes)
        if may_guess:
            _report_columns(roles | {"chromosome": chromosome}, notes[n_notes:])
        taken = pa.array(rows, mask=~is_listed)
        added = []
        if chromosome and is_listed.any():
            offered = pa.array(id_texts(table[chromosome]), pa.string()).take(taken).to_pylist()
            own = cells_of(features, "chromosome")
            if has_chromosomes and has_positions:
                rows = np.where(_moved(ids, own, offered, notes), -1, rows)
            else:
                merged = [new or (old and str(old)) or None for new, old in zip(offered, own, strict=True)]
                features = with_column(features, "chromosome", pa.array(merged, pa.string()))
                added.append("a chromosome")
        if place and is_listed.any() and not has_positions:
            places = pa.array(_numbers(table, place), from_pandas=True).cast(pa.int64())
            features = with_column(features, "position", places.take(taken))
            added.append("a position")
        if added:
            notes.append(
                f"The map gives {' and '.join(added)} to {is_listed.sum():,} of {counted(len(rows), 'variant')}."
            )
        if cm:
            return _with_cm(features, table, rows, cm, place, chromosome, notes)
        if not added:
            raise GenoframeError(f"It adds nothing to the data's markers. {_COLUMNS} This has {listing(names)}.")
        return features


def _stated_columns(table: pa.Table, entries: Sequence[str]) -> dict[str, str | None]:
    """The column of each role that the user has named."""
    stated: dict[str, str | None] = {}
    for entry in entries:
        if entry == "none":
            continue
        role, _, name = (part.strip() for part in entry.partition("="))
        if role not in _ROLES or not name:
            raise GenoframeError(f"--map-columns takes ROLE=COLUMN, for the roles {listing(_ROLES)}; not '{entry}'.")
        if name not in table.column_names:
            raise GenoframeError(f"It has no column '{name}'. {suggest(name, table.column_names)}")
        if role == "position" and not _are_whole(table, name):
            raise GenoframeError(
                f"Its column '{name}' has fractions, so it is not in base pairs. Correct --map-columns."
            )
        stated[role] = name
    return stated


def _found_columns(table: pa.Table, stated: dict[str, str | None], ids: list[str]) -> dict[str, str | None]:
    """The column of each role, or None: the `stated` ones, and for the rest a guess among the other columns."""
    roles = dict(stated)
    for role in ("cm", "position", "chromosome", "marker"):
        if role in stated:
            continue
        free = [name for name in table.column_names if name not in roles.values()]
        roles[role] = _marker_column(table, free, ids) if role == "marker" else _named_column(table, free, role)
    place = roles["position"]
    if place and "position" not in stated and not roles["cm"] and plain(place) in ("pos", "position"):
        places = np.nan_to_num(_numbers(table, place))
        if len(places) >= FEWEST_MARKERS and 0 < places.max() <= LONGEST_CM:
            raise GenoframeError(
                f"Its column '{place}' runs only to {places.max():g}, and so may be in centimorgans or in base pairs. "
                f"{_unit_remedy(place)}"
            )
    return roles


def _unit_remedy(name: str) -> str:
    return (
        f"Call it cm if it is in centimorgans, or bp if it is in whole base pairs; or give --map-columns cm={name} or "
        f"position={name}."
    )


def _report_columns(roles: dict[str, str | None], remarks: list[str]) -> None:
    """Report the columns that were used, as --map-columns would state them."""
    entries = [f"{role}={roles[role]}" for role in _ROLES if roles[role]]
    evidence = " ".join(remarks) or "The markers' column holds the data's ids, and the others have the usual names."
    decide("map's columns", [*entries, "none"], evidence, "map_columns", is_routine=not remarks)


def _are_whole(table: pa.Table, name: str) -> bool:
    return not (np.nan_to_num(_numbers(table, name)) % 1).any()


def _is_placed(chromosome: Any) -> bool:
    """Whether this names a real chromosome, unlike a blank, 0 or "Un"."""
    return str(chromosome or "").lower().removeprefix("chr") not in UNPLACED


def _sole(table: pa.Table, names: list[str], what: str) -> str | None:
    """The first of these columns, if they all say the same."""
    if any(id_texts(table[name]) != id_texts(table[names[0]]) for name in names[1:]):
        raise GenoframeError(f"Its columns {listing(names)} could each hold the {what}. Choose one with --map-columns.")
    return next(iter(names), None)


def _named_column(table: pa.Table, names: list[str], role: str) -> str | None:
    """The column with a usual name for `role`. Only a name can give a unit, but base pairs are at least whole."""
    names = [name for name in names if feature_column(role, [name])]
    if role == "position":
        names = [name for name in names if _are_whole(table, name)]
    return _sole(table, names, role)


def _marker_column(table: pa.Table, names: list[str], ids: list[str]) -> str | None:
    """The column that holds the most of the data's ids."""
    wanted = set(ids)
    counts = {name: len(wanted.intersection(id_texts(table[name]))) for name in names}
    best = [name for name in names if counts[name] == max(counts.values()) > 0]
    named = [name for name in names if counts[name] and plain(name) in FEATURE_IDS | {"id"}]
    if named and best and is_number_type(table[best[0]].type):
        # Row numbers match numbered markers by chance.
        best = [max(named, key=counts.__getitem__)]
    return _sole(table, [name for name in best if name in named] or best, "markers' ids")


def _rows_of(table: pa.Table, marker: str | None, ids: list[str], used: list[str]) -> Array:
    """The map's row for each id, or -1. A marker that is listed twice must agree in the columns `used`."""
    listed = id_texts(table[marker]) if marker else []
    if len(set(listed)) < len(listed):
        wanted = set(ids)
        first_rows: dict[str | None, tuple[Any, ...]] = {}
        twice = set()
        for row in zip(listed, *(table[name].to_pylist() for name in used), strict=True):
            name = row[0]
            if name in wanted and first_rows.setdefault(name, row) != row:
                twice.add(name)
        if twice:
            raise GenoframeError(f"It gives several places for {listing(sorted(twice))}. Keep one row of each.")
    return positions(ids, listed)


def _chromosome_column(table: pa.Table, names: list[str], along: str, rows: Array, notes: list[str]) -> str | None:
    """The column that changes just where the distances start again, or None if they run along one chromosome."""
    distances = _numbers(table, along)
    known = ~np.isnan(distances)
    restarts = np.diff(distances[known]) < 0
    in_data = distances[rows[rows >= 0]]
    falls = np.diff(in_data[~np.isnan(in_data)]) < 0
    # Markers in no order fall at about every other step, and several chromosomes in order at few.
    has_runs = [0 < 4 * steps.sum() < len(steps) for steps in (restarts, falls)]
    groupings = [name for name in names if 1 < len(set(id_texts(table[name]))) <= len(table) / 2]
    if not groupings and not any(has_runs) and not (restarts.any() and falls.any()):
        notes.append("Neither the map nor the data name chromosomes. The distances only rise, as along a single one.")
        return None
    fitting = []
    for name in groupings:
        labels = np.array(id_texts(table[name]), str)[known]
        changes = labels[1:] != labels[:-1]
        if restarts.any() and np.array_equal(changes, restarts) and len(set(labels)) == changes.sum() + 1:
            fitting.append(name)
    if not fitting:
        among = (
            f" If one of {listing(groupings)} holds them, give --map-columns chromosome=COLUMN." if groupings else ""
        )
        raise GenoframeError(
            f"Its column '{along}' may run along several chromosomes, which neither the map nor the data name. "
            f"Add a column 'chromosome'.{among}"
        )
    # All that fit divide the markers alike.
    notes.append(f"The map's column '{fitting[0]}' was read as the chromosome: '{along}' starts again at each change.")
    return fitting[0]


def _moved(ids: list[str], own: list[Any], offered: list[str | None], notes: list[str]) -> Array:
    """A mask of the markers that the map parts from the rest of their chromosome, whatever it calls that."""
    pairs = list(zip(own, offered, strict=True))
    counts = Counter(pair for pair in pairs if all(map(_is_placed, pair)))
    # The map's commonest name for each of the data's chromosomes sorts last, and so stays in the dict.
    usual = dict(sorted(counts, key=lambda pair: (counts[pair], str(pair[0]) == pair[1], pair[1])))
    moved = np.array([pair in counts and usual[pair[0]] != pair[1] for pair in pairs])
    if moved.any():
        named = f"{counted(int(moved.sum()), 'marker')} ({listing(ids[row] for row in np.flatnonzero(moved))})"
        if moved.sum() > MOST_MOVED * counts.total():
            raise GenoframeError(
                f"It puts {named} on other chromosomes than the data do. Give the map of the data's species and "
                "build, or correct the data's chromosomes."
            )
        notes.append(f"The map puts {named} on other chromosomes than the data do, so its cM for them are not used.")
    return moved


def _with_cm(
    features: pa.Table,
    table: pa.Table,
    rows: Array,
    cm: str,
    place: str | None,
    chromosome: str | None,
    notes: list[str],
) -> pa.Table:
    """The features with the column `cm`: from the map's `rows`, or else interpolated between its positions."""
    known = _numbers(table, cm)
    if not np.nan_to_num(known).any():
        raise GenoframeError(f"Its column '{cm}' is all 0. Give a map with genetic distances.")
    feature_cm = np.full(features.num_rows, np.nan)
    feature_cm[rows >= 0] = known[rows[rows >= 0]]
    beyond = 0
    # A map that names no chromosomes can still give cM to the markers that it lists.
    is_by_id = not chromosome and (rows >= 0).any() and len(set(cells_of(features, "chromosome"))) > 1
    if place and "position" in features.column_names and not is_by_id:
        beyond = _interpolate(feature_cm, features, _chromosomes(table, chromosome), _numbers(table, place), known)
    placed = ~np.isnan(feature_cm)
    if not placed.any():
        raise GenoframeError(
            "It shares no marker and no chromosome with the data, or the data has no positions. Give the map of the "
            f"data's species and build. {_COLUMNS} This has {listing(table.column_names)}."
        )
    ends = f"; {beyond:,} of them lie beyond its ends, and take the nearest end's value" if beyond else ""
    notes.append(f"The genetic map gives cM to {int(placed.sum()):,} of {counted(len(feature_cm), 'variant')}{ends}.")
    return with_column(features, "cm", pa.array(feature_cm, mask=~placed))


def _numbers(table: pa.Table, name: str) -> Array:
    """A column as float64, with NaN for missing values. A word in it is an error."""
    cells = table[name].combine_chunks().cast(pa.string())
    numbers, words = parse_numbers(cells, precise=True)
    if words.any():
        raise GenoframeError(f"Its column '{name}' has '{cells[int(words.argmax())]}' where a number belongs.")
    return numbers


def _chromosomes(table: pa.Table, name: str | None) -> Array | None:
    """A column of chromosomes as text, with "" for blanks. None if there is no such column."""
    if name not in table.column_names:
        return None
    return np.asarray(table[name].cast(pa.string()).fill_null("").to_numpy(), str)


def _interpolate(feature_cm: Array, features: pa.Table, map_chromosomes: Array | None, places: Array, cm: Array) -> int:
    """Fill in the NaN among the features' centimorgans, `feature_cm`. Returns how many lie beyond the map's ends."""
    chromosomes, wanted = _chromosomes(features, "chromosome"), _numbers(features, "position")
    if chromosomes is not None and map_chromosomes is not None:
        key = np.vectorize(chromosome_keys(set(chromosomes), set(map_chromosomes)).get)
        chromosomes, map_chromosomes = key(chromosomes), key(map_chromosomes)
    else:
        if any(keys is not None and len(set(keys)) > 1 for keys in (chromosomes, map_chromosomes)):
            raise GenoframeError("The map and the data must both name the chromosomes. Add a column 'chromosome'.")
        chromosomes, map_chromosomes = np.zeros(len(wanted)), np.zeros(len(places))
    beyond = 0
    for chromosome in np.unique(map_chromosomes):
        points = np.flatnonzero((map_chromosomes == chromosome) & (places > 0) & ~np.isnan(cm))
        points = points[np.lexsort((cm[points], places[points]))]
        lacking = np.flatnonzero((chromosomes == chromosome) & (wanted > 0) & np.isnan(feature_cm))
        if len(points):
            feature_cm[lacking] = np.interp(wanted[lacking], places[points], cm[points])
            start, end = places[points[0]], places[points[-1]]
            beyond += int(((wanted[lacking] < start) | (wanted[lacking] > end)).sum())
    return beyond
