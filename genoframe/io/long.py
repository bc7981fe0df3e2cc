"""Long tables, with one row for each sample and feature."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Array, as_floats
from ..base.columns import is_number_type, word_set
from ..base.decisions import decide
from ..base.errors import GenoframeError, listing, suggest
from .cells import parse_numbers, stripped, tidy_column, typed
from .grids import with_standard_names
from .limits import check_size
from .names import FEATURE_IDS, SAMPLE_IDS, describes_samples, plain
from .orientation import Clues, id_texts
from .records import Grid, Reading

MOST_COLUMNS = 60
_FEATURES = FEATURE_IDS | word_set("olinkid assay protein proteinid analyte targetname snpname target")
_CONTROL = r"(?i)^(control_sample|(sample|plate|neg(ative)?)_c(on)?tro?l|(incubation|amplification|extension) control)"
_VALUES = word_set("npx count counts value expression expr intensity abundance tpm ct cq dosage genotype")


class Levels:
    """Numbers the distinct texts of a column that is read in parts, in order of first appearance.

    Attributes
    ----------
    known : pyarrow.Array of str
        The distinct texts so far.

    Examples
    --------
    >>> import pyarrow as pa
    >>> from genoframe.io import Levels
    >>> levels = Levels()
    >>> levels.codes(pa.array(["b", "a", "b"])).tolist(), levels.codes(pa.array(["c", "a"])).tolist()
    ([0, 1, 0], [2, 1])
    """

    def __init__(self) -> None:
        self.known = pa.array([], pa.string())

    def codes(self, cells: pa.Array) -> Array:
        """Number the next part of the column, adding its new texts to `known`.

        Parameters
        ----------
        cells : pyarrow.Array of str
            The text of the cells.

        Returns
        -------
        ndarray of int
            The position of each cell in `known`.
        """
        found = pc.index_in(cells, self.known)
        if found.null_count:
            self.known = pa.concat_arrays([self.known, pc.unique(cells.filter(found.is_null()))])
            found = pc.index_in(cells, self.known)
        return np.asarray(found)


def spread(rows: Array, columns: Array, values: Array, ids: Sequence[pa.Array], fill: float) -> Array:
    """Turn the rows of a long table into a matrix.

    Parameters
    ----------
    rows : ndarray of int
        For each value, the position of its sample.
    columns : ndarray of int
        For each value, the position of its feature.
    values : ndarray
        The values.
    ids : pair of pyarrow.Array
        The ids of the samples, and those of the features.
    fill : float
        The entry for a sample and feature that have no value.

    Returns
    -------
    ndarray of shape (n_samples, n_features)
        The matrix, with the type of `values`.

    Raises
    ------
    GenoframeError
        If a pair has two values, or the matrix would be too large or almost empty.
    """
    shape = len(ids[0]), len(ids[1])
    check_size(*shape, values.itemsize)
    if shape[0] * shape[1] > 1_000_000 + 100 * len(values):
        raise GenoframeError(
            "It is a long table in which the samples have almost no features in common. Check its columns of ids."
        )
    places = rows.astype(np.int64) * shape[1] + columns
    matrix, is_set = np.full(shape, fill, values.dtype), np.zeros(shape[0] * shape[1], bool)
    matrix.ravel()[places], is_set[places] = values, True
    if np.count_nonzero(is_set) < len(places):
        places.sort()
        row, column = divmod(int(places[np.argmin(np.diff(places))]), shape[1])
        raise GenoframeError(
            f"It is a long table with several rows for the sample '{ids[0][row]}' and the feature '{ids[1][column]}'. "
            "Keep one row for each pair, or give replicates ids of their own."
        )
    return matrix


def value_column(names: Sequence[str]) -> int | None:
    """Recognise the header of a long table, which has a row for each sample and feature.

    Parameters
    ----------
    names : sequence of str
        The header.

    Returns
    -------
    int or None
        The position of the column of values. None unless there are at most 60 columns, with usual names for samples,
        features and values among them.
    """
    keys = list(map(plain, names)) if len(names) <= MOST_COLUMNS else []
    if (SAMPLE_IDS - {"id"}).isdisjoint(keys) or _FEATURES.isdisjoint(keys):
        return None
    return next((keys.index(key) for key in ("npx", *keys) if key in keys and key in _VALUES), None)


def _without_controls(grid: Grid) -> Grid:
    """Olink lists its control samples and assays among the others, and on every plate."""
    columns = {plain(grid.names[j]): cells for j, cells in grid.columns.items() if pa.types.is_string(cells.type)}
    if "olinkid" not in columns:
        return grid
    kept = np.ones(len(grid.values), bool)
    for name in columns.keys() & {"sampletype", "assaytype", "sampleid", "assay"}:
        levels = columns[name].fill_null("").dictionary_encode()
        if not name.endswith("type"):
            kept &= ~np.asarray(pc.match_substring_regex(levels.dictionary, _CONTROL))[levels.indices]
        elif (is_own := np.asarray(pc.equal(pc.utf8_lower(levels.dictionary), name.removesuffix("type")))).any():
            kept &= is_own[levels.indices]
    if kept.all():
        return grid
    notes = [*grid.notes, f"Left out {np.sum(~kept):,} rows of Olink's control samples and assays."]
    return replace(
        grid,
        values=grid.values[kept],
        columns={j: cells.filter(kept) for j, cells in grid.columns.items()},
        notes=notes,
    )


def widened(grid: Grid, clues: Clues, layer: str | None) -> Reading | None:
    """The content of a long table, or None if the table is not long. `layer` names the column of values."""
    stated = clues.long_columns
    if stated == ("none",) or not (stated or (3 <= len(grid.names) <= MOST_COLUMNS and len(grid.values) > 1)):
        return None
    grid = _without_controls(grid)
    texts = {j: cells for j, cells in sorted(grid.columns.items()) if not pa.types.is_nested(cells.type)}
    keys = {
        j: _encoded(cells)
        for j, cells in texts.items()
        if plain(grid.names[j]) not in _VALUES or grid.names[j] in stated[:2]
    }
    if (pair := _stated_columns(grid, stated) if stated else _key_columns(grid, keys, clues)) is None:
        return None
    chosen = layer or next(iter(stated[2:]), None)
    codes, ids = [np.asarray(keys[j].indices) for j in pair], [keys[j].dictionary for j in pair]
    firsts = [np.zeros(len(names), np.intp) for names in ids]
    for first, code in zip(firsts, codes, strict=True):
        first[code[::-1]] = np.arange(len(code))[::-1]
    tables, varying = [{"sample_id": id_texts(ids[0])}, {"feature_id": id_texts(ids[1])}], {}
    for j, name in enumerate(grid.names):
        if j in pair or not name:
            continue
        cells = grid.columns[j] if j in grid.columns else pa.array(as_floats(grid.values[:, j]), from_pandas=True)
        is_value = name == chosen or (layer is None and plain(name) in _VALUES and name not in clues.named)
        if is_value or pa.types.is_nested(cells.type):
            varying[name] = cells
            continue
        levels = np.asarray((keys[j] if j in keys else cells.dictionary_encode("encode")).indices)
        side = next((side for side in (0, 1) if (levels[firsts[side]][codes[side]] == levels).all()), None)
        if side is None or (side == 1 and len(ids[0]) == 1 and j not in keys):
            varying[name] = cells
        else:
            facts = cells.take(firsts[side])
            facts = typed(facts, grid.decimal) if grid.decimal and facts.type == pa.string() else tidy_column(facts)
            tables[side].setdefault("symbol" if plain(name) == "assay" else name, facts)
    name, values = _values(varying, chosen, grid.decimal or ".")
    X = spread(codes[0], codes[1], values, ids, np.nan)
    note = f"Read as a long table: samples in '{grid.names[pair[0]]}', features in '{grid.names[pair[1]]}'"
    notes = [*grid.notes, f"{note} and values in '{name}' (--layer)."]
    if not stated:
        decide("long table's columns", [*(grid.names[j] for j in pair), name], notes[-1], "long_columns")
    if others := [other for other in varying if other != name]:
        notes.append(f"Left out the columns that differ within both a sample and a feature: {listing(others)}.")
    return Reading(X, pa.table(tables[0]), with_standard_names(pa.table(tables[1])), None, notes)


def _stated_columns(grid: Grid, names: Sequence[str]) -> tuple[int, int]:
    if len(set(names)) < len(names) or len(names) not in (2, 3):
        raise GenoframeError("--long-columns takes the columns of the samples, the features and perhaps the values.")
    for name in (name for name in names if name not in grid.names):
        raise GenoframeError(f"It has no column '{name}'. {suggest(name, grid.names)}")
    return grid.names.index(names[0]), grid.names.index(names[1])


def _encoded(cells: pa.Array) -> pa.DictionaryArray:
    raw = cells.cast(pa.string()).fill_null("").dictionary_encode()
    tidy = stripped(raw.dictionary).dictionary_encode()
    return pa.DictionaryArray.from_arrays(tidy.indices.take(raw.indices), tidy.dictionary)


def _key_columns(grid: Grid, keys: dict[int, pa.DictionaryArray], clues: Clues) -> tuple[int, int] | None:
    """The columns of the samples and of the features."""
    n_rows, names = len(grid.values), {j: plain(grid.names[j]) for j in keys}
    counts = {j: len(key.dictionary) for j, key in keys.items()}

    def best(known: frozenset[str], words: frozenset[str], first: str) -> int | None:
        listed = [
            j
            for j in keys
            if known and 2 * len(known.intersection(keys[j].dictionary[:50].to_pylist())) > min(50, counts[j])
        ]
        called = [j for j in keys if names[j] in words]
        found = called or [j for j in listed if counts[j] > 1]
        return max(found, key=lambda j: (names[j].startswith(first), counts[j]), default=None)

    sample, feature = best(clues.sheet_ids, SAMPLE_IDS - {"id"}, "sample"), best(clues.expected, _FEATURES, "olinkid")
    if any(counts[j] == n_rows for j in keys if j == sample or (names[j] == "id" and feature is None)):
        return None
    if (
        len(grid.names) - len(keys) > 1
        and _VALUES.isdisjoint(map(plain, grid.names))
        and (sample is None or feature is None or describes_samples(grid.names[feature]))
    ):
        return None
    if sample is not None and feature is not None and sample != feature:
        repeat = counts[sample] < 0.7 * n_rows and (counts[feature] < 0.7 * n_rows or counts[sample] == 1)
        return (sample, feature) if repeat else None
    for a, b in permutations(keys, 2):
        if sample in (None, a) and feature in (None, b) and min(counts[a], counts[b]) > 1:
            pairs = np.asarray(keys[a].indices, np.int64) * counts[b] + np.asarray(keys[b].indices)
            if n_rows >= 0.7 * counts[a] * counts[b] and len(np.unique(pairs)) == n_rows:
                if sample is None and feature is None:
                    raise GenoframeError(
                        f"It is a long table, with a row for each '{grid.names[a]}' and '{grid.names[b]}'. Name the "
                        "columns of samples and of features with --long-columns, or give a sample sheet (--samples)."
                    )
                if not describes_samples(grid.names[b]):
                    return a, b
    return None


def _values(varying: dict[str, pa.Array], layer: str | None, decimal: str) -> tuple[str, Array]:
    if layer is not None and layer not in varying:
        raise GenoframeError(f"It has no column of values '{layer}'. {suggest(layer, varying)}")
    named = [name for name in varying if plain(name) == "npx"] or [name for name in varying if plain(name) in _VALUES]
    found = [layer] if layer else named or [name for name, cells in varying.items() if is_number_type(cells.type)]
    if len(found) != 1:
        raise GenoframeError(
            f"It is a long table, and its column of values is unclear: {listing(found or varying) or 'there is none'}. "
            "Name a column of numbers with --layer."
        )
    cells = varying[found[0]]
    if is_number_type(cells.type):
        return found[0], np.asarray(cells.cast(pa.float32() if cells.type == pa.float32() else pa.float64()))
    values, words = parse_numbers(cells.cast(pa.string()), decimal)
    if words.any():
        raise GenoframeError(
            f"It is a long table whose column '{found[0]}' has '{cells[int(words.argmax())]}' where a number belongs. "
            "Correct it, or write NA."
        )
    return found[0], values
