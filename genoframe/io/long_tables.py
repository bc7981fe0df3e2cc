"""Long tables, with one row for each sample and feature.

The columns are known by names such as `sample`, `gene` and `count`, or by the sheet's ids, in a table of up to 60
columns. Any other column is kept if it is constant for each sample or for each feature. Two rows for one sample and
feature are an error. Olink's controls are left out.
"""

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
from .cells import annotation_column, parse_numbers, stripped
from .grids import with_standard_names
from .limits import check_size
from .names import FEATURE_IDS, SAMPLE_IDS, describes_samples, plain
from .orientation import Clues, id_texts
from .reader_results import Grid, Reading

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
    shape = (len(ids[0]), len(ids[1]))
    check_size(*shape, values.itemsize)
    if shape[0] * shape[1] > 1_000_000 + 100 * len(values):
        raise GenoframeError(
            "It is a long table in which the samples have almost no features in common. Check its columns of ids."
        )
    places = rows.astype(np.int64) * shape[1] + columns
    matrix = np.full(shape, fill, values.dtype)
    matrix.ravel()[places] = values
    is_set = np.zeros(matrix.size, bool)
    is_set[places] = True
    if np.count_nonzero(is_set) < len(places):
        # Once sorted, a repeated place is next to itself.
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
    if len(names) > MOST_COLUMNS:
        return None
    keys = list(map(plain, names))
    if (SAMPLE_IDS - {"id"}).isdisjoint(keys) or _FEATURES.isdisjoint(keys):
        return None
    # Olink's files have counts too, but NPX is the measurement.
    if "npx" in keys:
        return keys.index("npx")
    return next((j for j, key in enumerate(keys) if key in _VALUES), None)


def _without_controls(grid: Grid) -> Grid:
    """The table without the rows of Olink's control samples and assays, which are repeated on every plate."""
    columns = {plain(grid.names[j]): cells for j, cells in grid.columns.items() if pa.types.is_string(cells.type)}
    if "olinkid" not in columns:
        return grid
    kept = np.ones(len(grid.values), bool)
    for name in columns.keys() & {"sampletype", "assaytype", "sampleid", "assay"}:
        levels = columns[name].fill_null("").dictionary_encode()
        if name.endswith("type"):
            # The type of a real sample is SAMPLE, and that of a real assay is "assay".
            is_real = np.asarray(pc.equal(pc.utf8_lower(levels.dictionary), name.removesuffix("type")))
            if is_real.any():
                kept &= is_real[levels.indices]
        else:
            is_control = np.asarray(pc.match_substring_regex(levels.dictionary, _CONTROL))
            kept &= ~is_control[levels.indices]
    if kept.all():
        return grid
    notes = [*grid.notes, f"Left out {np.sum(~kept):,} rows of Olink's control samples and assays."]
    return replace(
        grid,
        values=grid.values[kept],
        columns={j: cells.filter(kept) for j, cells in grid.columns.items()},
        notes=notes,
    )


def read_long_table(grid: Grid, clues: Clues, layer: str | None) -> Reading | None:
    """The content of a long table, or None if the table is not long. `layer` names the column of values."""
    stated = clues.long_columns
    may_be_long = 3 <= len(grid.names) <= MOST_COLUMNS and len(grid.values) > 1
    if stated == ("none",) or not (stated or may_be_long):
        return None
    grid = _without_controls(grid)
    texts = {j: cells for j, cells in sorted(grid.columns.items()) if not pa.types.is_nested(cells.type)}
    keys = {
        j: _encoded(cells)
        for j, cells in texts.items()
        if plain(grid.names[j]) not in _VALUES or grid.names[j] in stated[:2]
    }
    pair = _stated_columns(grid, stated) if stated else _key_columns(grid, keys, clues)
    if pair is None:
        return None
    chosen = layer or next(iter(stated[2:]), None)
    # Each of these lists has an entry for the samples (side 0) and one for the features (side 1).
    codes = [np.asarray(keys[j].indices) for j in pair]
    ids = [keys[j].dictionary for j in pair]
    firsts = [_first_rows(code, len(names)) for code, names in zip(codes, ids, strict=True)]
    tables = [{"sample_id": id_texts(ids[0])}, {"feature_id": id_texts(ids[1])}]
    varying = {}
    for j, name in enumerate(grid.names):
        if j in pair or not name:
            continue
        cells = grid.columns[j] if j in grid.columns else pa.array(as_floats(grid.values[:, j]), from_pandas=True)
        is_value = name == chosen or (layer is None and plain(name) in _VALUES and name not in clues.named)
        if is_value or pa.types.is_nested(cells.type):
            varying[name] = cells
            continue
        levels = np.asarray((keys[j] if j in keys else cells.dictionary_encode("encode")).indices)
        # A column that is constant within each sample describes the samples, and likewise for the features.
        side = next((side for side in (0, 1) if (levels[firsts[side]][codes[side]] == levels).all()), None)
        if side is None or (side == 1 and len(ids[0]) == 1 and j not in keys):
            varying[name] = cells
        else:
            heading = "symbol" if plain(name) == "assay" else name
            tables[side].setdefault(heading, annotation_column(cells.take(firsts[side]), grid.decimal))
    name, values = _values(varying, chosen, grid.decimal or ".")
    X = spread(codes[0], codes[1], values, ids, np.nan)
    note = f"Read as a long table: samples in '{grid.names[pair[0]]}', features in '{grid.names[pair[1]]}'"
    notes = [*grid.notes, f"{note} and values in '{name}' (--layer)."]
    if not stated:
        decide("long table's columns", [*(grid.names[j] for j in pair), name], notes[-1], "long_columns")
    if others := [other for other in varying if other != name]:
        notes.append(f"Left out the columns that differ within both a sample and a feature: {listing(others)}.")
    return Reading(X, pa.table(tables[0]), with_standard_names(pa.table(tables[1])), None, notes)


def _first_rows(codes: Array, n_levels: int) -> Array:
    """The first row in which each code occurs."""
    first = np.zeros(n_levels, np.intp)
    # The last assignment to a place stays, so the rows go in backwards.
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return first


def _stated_columns(grid: Grid, names: Sequence[str]) -> tuple[int, int]:
    """The positions of the columns of samples and of features that --long-columns names."""
    if len(set(names)) < len(names) or len(names) not in (2, 3):
        raise GenoframeError("--long-columns takes the columns of the samples, the features and perhaps the values.")
    for name in names:
        if name not in grid.names:
            raise GenoframeError(f"It has no column '{name}'. {suggest(name, grid.names)}")
    return grid.names.index(names[0]), grid.names.index(names[1])


def _encoded(cells: pa.Array) -> pa.DictionaryArray:
    """A column of ids as codes and distinct texts, in which ids that differ only in stray spaces are one."""
    raw = cells.cast(pa.string()).fill_null("").dictionary_encode()
    tidy = stripped(raw.dictionary).dictionary_encode()
    return pa.DictionaryArray.from_arrays(tidy.indices.take(raw.indices), tidy.dictionary)


def _key_columns(grid: Grid, keys: dict[int, pa.DictionaryArray], clues: Clues) -> tuple[int, int] | None:
    """The positions of the columns of samples and of features, among the `keys`. None if the table is not long."""
    n_rows = len(grid.values)
    names = {j: plain(grid.names[j]) for j in keys}
    counts = {j: len(key.dictionary) for j, key in keys.items()}

    def holds_known_ids(j: int, known: frozenset[str]) -> bool:
        first_ids = keys[j].dictionary[:50].to_pylist()
        return counts[j] > 1 and 2 * len(known.intersection(first_ids)) > len(first_ids)

    def best(known: frozenset[str], usual_names: frozenset[str], preferred: str) -> int | None:
        """The column with a usual name or, failing that, with mostly known ids."""
        candidates = [j for j in keys if names[j] in usual_names] or [j for j in keys if holds_known_ids(j, known)]
        return max(candidates, key=lambda j: (names[j].startswith(preferred), counts[j]), default=None)

    sample = best(clues.sheet_ids, SAMPLE_IDS - {"id"}, "sample")
    feature = best(clues.expected, _FEATURES, "olinkid")
    # A table with one row for each sample is wide.
    if any(counts[j] == n_rows for j in keys if j == sample or (names[j] == "id" and feature is None)):
        return None
    # So is one with several columns of numbers, none named for values, unless both columns of ids are clear.
    has_measurement_columns = len(grid.names) - len(keys) > 1 and _VALUES.isdisjoint(map(plain, grid.names))
    if has_measurement_columns and (sample is None or feature is None or describes_samples(grid.names[feature])):
        return None
    if sample is not None and feature is not None and sample != feature:
        samples_repeat = counts[sample] < 0.7 * n_rows
        features_repeat = counts[feature] < 0.7 * n_rows or counts[sample] == 1
        return (sample, feature) if samples_repeat and features_repeat else None
    # Otherwise, look for two columns that are crossed: most pairs of their values occur, and none twice.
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
    """The name and the numbers of the column of values, among those that vary within samples and features."""
    if layer is not None and layer not in varying:
        raise GenoframeError(f"It has no column of values '{layer}'. {suggest(layer, varying)}")
    if layer:
        candidates = [layer]
    else:
        candidates = (
            [name for name in varying if plain(name) == "npx"]
            or [name for name in varying if plain(name) in _VALUES]
            or [name for name, cells in varying.items() if is_number_type(cells.type)]
        )
    if len(candidates) != 1:
        unclear = listing(candidates or varying) or "there is none"
        raise GenoframeError(
            f"It is a long table, and its column of values is unclear: {unclear}. "
            "Name a column of numbers with --layer."
        )
    (name,) = candidates
    cells = varying[name]
    if is_number_type(cells.type):
        return name, np.asarray(cells.cast(pa.float32() if cells.type == pa.float32() else pa.float64()))
    values, words = parse_numbers(cells.cast(pa.string()), decimal)
    if words.any():
        raise GenoframeError(
            f"It is a long table whose column '{name}' has '{cells[int(words.argmax())]}' where a number belongs. "
            "Correct it, or write NA."
        )
    return name, values
