"""From a table to samples by features, with whatever is not a measurement set apart."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pyarrow as pa

from ..base.arrays import Array, as_floats, blocks, is_genotypes
from ..base.columns import is_number_type, numbered, repeated
from ..base.decisions import decide
from ..base.errors import GenoframeError, counted, listing
from .annotation_columns import (
    MOST_ODD_ONES,
    could_be_measured,
    doubtful_features,
    named_unlike,
    odd_features,
    written_alike,
)
from .cells import annotation_column, parse_numbers, typed
from .ids import refuse_absent
from .names import (
    describes_features,
    describes_samples,
    feature_roles,
    is_id_name,
    is_summary,
    only_describes_samples,
    plain,
    screen_names,
)
from .orientation import Clues, find_id_column, id_texts, settle_orientation
from .reader_results import SAMPLES_IN_ROWS, Grid, Reading

_IF_NO_MEASUREMENT = "They are read as measurements. If they describe the samples, name them with --sample-columns."


@dataclass
class _Axis:
    """The rows or the columns of a grid, each of which is a measurement, an annotation or left out."""

    noun: str
    """Either "row" or "column", for messages."""
    names: list[str | None]
    cells: dict[int, pa.Array]
    """By position, the exact cells of those that the reader kept out of `values`."""
    values: Array
    """The grid's values, with this axis first."""
    decimal: str | None
    measured: Array
    """A mask of those that belong to the matrix."""
    annotations: list[int]
    """The positions of those that are annotations."""

    def exact(self, position: int) -> pa.Array:
        """The cells of one row or column, as near as can be to what the file has."""
        if position not in self.cells:
            # By way of text, so that 0.1 in float32 does not become 0.10000000149.
            return typed(pa.array(as_floats(self.values[position]), from_pandas=True).cast(pa.string()))
        return self.cells[position]

    def annotation(self, position: int, across: Array) -> pa.Array:
        """One row or column in its natural type, at the places that the mask `across` selects."""
        cells = self.exact(position).filter(across)
        return annotation_column(cells, self.decimal)

    def numbers(self, position: int) -> Array:
        """One row or column as float64, with NaN for text."""
        return parse_numbers(self.exact(position).cast(pa.string()), self.decimal or ".", precise=True)[0]

    def set_apart(self, positions: list[int]) -> None:
        """Turn these rows or columns from measurements into annotations."""
        self.measured[positions] = False
        self.annotations = sorted({*self.annotations, *positions})

    def named(self, positions: list[int]) -> list[str]:
        """The names at these positions, with one such as `column_3` for a blank."""
        return [self.names[i] or f"{self.noun}_{i + 1}" for i in positions]


def arrange(grid: Grid, clues: Clues) -> Reading:
    """Settle the ids and the orientation, and sort every row and column into measurements and annotations."""
    notes = list(grid.notes)
    id_column = find_id_column(grid, clues)
    n_rows, n_columns = grid.values.shape
    row_ids: list[str | None] = [None] * n_rows
    corner = ""
    if id_column is not None:
        row_ids = id_texts(grid.columns[id_column])
        corner = grid.names[id_column]
    header = [name for j, name in enumerate(grid.names) if name and j != id_column]
    orientation, note = settle_orientation(corner, [name for name in row_ids if name], header, clues)
    if note:
        notes.append(note)
    if id_column is None:
        if orientation != SAMPLES_IN_ROWS:
            raise GenoframeError("No column names the features. Add one, or name it with --id-column.")
        row_ids = list(numbered("sample", n_rows))
        notes.append("No column holds ids, so the samples are numbered.")
    elif clues.id_column is None:
        evidence = f"By its heading, place and cells, column {id_column + 1} names the rows."
        if corner and not is_id_name(corner) and "".join(filter(None, row_ids)).isdigit():
            evidence = f"Took the numbers in the column '{corner}' as the ids of the rows (--id-column)."
            notes.append(evidence)
        decide("data's ids", corner, evidence, "id_column", is_routine=id_column == 0 and evidence not in notes)

    rows = _Axis("row", row_ids, dict(grid.rows), grid.values, grid.decimal, np.ones(n_rows, bool), [])
    column_ids = [name or None for name in grid.names]
    columns = _Axis("column", column_ids, dict(grid.columns), grid.values.T, grid.decimal, np.ones(n_columns, bool), [])
    if id_column is not None:
        columns.measured[id_column] = False
    samples, features = (rows, columns) if orientation == SAMPLES_IN_ROWS else (columns, rows)
    _name_the_nameless(features)
    _sort_by_name(samples, features, clues, notes)
    if grid.decode:
        columns.set_apart([j for j in grid.columns if columns.measured[j]])
    _sort_by_text(columns, rows, clues)
    _sort_by_text(rows, columns, clues)
    if not rows.measured.any() or not columns.measured.any():
        raise GenoframeError(
            f"It holds no measurements, only text or descriptions ({listing(header)}). Measurements must be numbers, "
            "and genotypes 0, 1 or 2. A sample sheet, an annotation or a map goes beside the data, with --samples, "
            "--annotation or --genetic-map."
        )
    _restore_columns(columns, rows)
    if grid.decode is None:
        _sort_by_values(features, samples, clues, notes)

    sample_table = _side_table("sample_id", samples, features)
    feature_table = _side_table("feature_id", features, samples)
    _report_annotations(samples, features, sample_table, clues, notes)
    X = _compacted(rows.values, np.flatnonzero(rows.measured), np.flatnonzero(columns.measured))
    reading = Reading(X if samples is rows else X.T, sample_table, feature_table, None, notes)
    return grid.decode(reading) if grid.decode else reading


def _report_annotations(samples: _Axis, features: _Axis, table: pa.Table, clues: Clues, notes: list[str]) -> None:
    """Note what was read as annotations, other than text with a name such as `sex`. `table` is that of the samples."""
    obvious = {field.name for field in table.schema if field.type == pa.string() and describes_samples(field.name)}
    for subject, across, reading, need_no_note in (
        ("sample columns", features, "sample annotations, not as features", obvious),
        ("feature annotations", samples, "feature annotations, not as samples", set()),
    ):
        names = filter(None, (across.names[i] for i in across.annotations))
        apart = [name for name in names if name not in clues.named]
        evidence = "They hold text, under the names of annotations."
        if unasked := [name for name in across.named(across.annotations) if name not in clues.named | need_no_note]:
            evidence = f"Read as {reading}: {listing(unasked, 20)}."
            notes.append(evidence)
        if apart:
            decide(subject, apart, evidence, "sample_columns")


def _compacted(values: Array, rows: Array, columns: Array) -> Array:
    """`values[rows][:, columns]` in the memory of `values`, which is lost."""
    if not values.flags.c_contiguous:
        return _compacted(np.ascontiguousarray(values.T), columns, rows).T
    result = values.reshape(-1)[: len(rows) * len(columns)].reshape(len(rows), len(columns))
    is_run = columns[-1] - columns[0] == len(columns) - 1
    for block in blocks(len(rows), values.shape[1], 1 << 16):
        # Every row moves towards the start, so it overwrites only what has been moved already.
        lines = values[rows[block]]
        result[block] = lines[:, columns[0] : columns[-1] + 1] if is_run else lines.take(columns, axis=1)
    return result


def _name_the_nameless(features: _Axis) -> None:
    """Call a sole feature with a blank id "unnamed". One that is empty, or at the edge as totals are, stays blank."""
    inner = [i for i in range(1, len(features.names) - 1) if features.names[i] is None and features.measured[i]]
    if len(inner) == 1:
        cells = features.annotation(inner[0], np.ones(features.values.shape[1], bool))
        features.names[inner[0]] = None if cells.null_count == len(cells) else "unnamed"


def _sort_by_name(samples: _Axis, features: _Axis, clues: Clues, notes: list[str]) -> None:
    """Set apart annotations and drop totals, going by the names that the user gave and by the usual ones."""
    if clues.left_out:
        refuse_absent(clues.left_out, [*samples.names, *features.names])
    for axis in (samples, features):
        axis.set_apart([i for i, name in enumerate(axis.names) if name in clues.named and axis.measured[i]])
        axis.measured[[i for i, name in enumerate(axis.names) if name in clues.left_out]] = False
    among_samples = _suspect_names(samples, clues.sheet_ids)
    among_features = _suspect_names(features, clues.expected)
    samples.set_apart([i for i, name in among_samples.items() if describes_features(name)])
    annotations = {i: name for i, name in among_features.items() if describes_samples(name)}
    if measured := _measured_all_the_same(annotations, features, samples):
        evidence = (
            "Their names could be those of annotations, but are written as the features' are, as are their values."
        )
        decide("features named like annotations", features.named(measured), evidence, "feature_columns")
        annotations = {i: name for i, name in annotations.items() if i not in measured}
    if len(annotations) > min(MOST_ODD_ONES, features.measured.sum() / 2):
        # So many are the features' own names: a series such as response_1, response_2..., or descriptions.
        stems = {i: re.sub(r"\d", "", name) for i, name in annotations.items()}
        series = Counter(stems.values())
        annotations = {i: name for i, name in annotations.items() if series[stems[i]] == 1 and name.count(" ") < 2}
    features.set_apart(list(annotations))
    for axis, names in ((samples, among_samples), (features, among_features)):
        if totals := [i for i, name in names.items() if is_summary(name)]:
            axis.measured[totals] = False
            notes.append(f"Left out {counted(len(totals), axis.noun)} of totals: {listing(axis.named(totals))}.")
            decide(f"{axis.noun}s of totals", axis.named(totals), notes[-1], "leave_out")


def _suspect_names(axis: _Axis, known_ids: frozenset[str]) -> dict[int, str]:
    """By position, the names still among the measurements that may be those of annotations or totals."""
    suspects = {}
    for i in screen_names(axis.names):
        name = axis.names[i]
        if name and axis.measured[i] and name not in known_ids:
            suspects[i] = name
    return suspects


def _measured_all_the_same(annotations: dict[int, str], features: _Axis, samples: _Axis) -> list[int]:
    """Those of the `annotations` that only a word in the name tells from the features, such as PSA among proteins."""
    unclear = [i for i, name in annotations.items() if not only_describes_samples(name)]
    if not unclear:
        return []
    rest = np.setdiff1d(np.flatnonzero(features.measured), [*annotations, *features.cells])
    alike = written_alike(features.named(unclear), features.named(rest.tolist()))
    unclear = [i for i in compress(unclear, alike) if np.isfinite(features.numbers(i)).any()]
    if not unclear:
        return []
    across = np.flatnonzero(samples.measured)
    own = np.array([features.numbers(i)[across] for i in unclear])
    return list(compress(unclear, could_be_measured(own, features.values, rest, across)))


def _sort_by_text(axis: _Axis, across: _Axis, clues: Clues) -> None:
    """Set apart the rows or columns that hold text. In a known sample or feature, text is an error."""
    for i in [i for i, name in enumerate(axis.names) if (not name or i in axis.cells) and axis.measured[i]]:
        name = axis.names[i]
        cells = axis.annotation(i, across.measured)
        is_empty = cells.null_count == len(cells)
        if not name and (is_empty or axis.noun == "column"):
            # A column with no heading is a spacer, row numbers or remarks.
            axis.measured[i] = False
            if not is_empty:
                axis.annotations.append(i)
        elif not is_empty and not is_number_type(cells.type):
            if cells.type == pa.string() and (name in clues.sheet_ids or name in clues.expected):
                words = parse_numbers(cells, axis.decimal or ".")[1]
                if not words.any():
                    continue
                raise GenoframeError(
                    f"The {axis.noun} '{name}' has '{cells[int(words.argmax())]}' where a number belongs. "
                    "Correct it, or write NA."
                )
            axis.set_apart([i])


def _restore_columns(columns: _Axis, rows: _Axis) -> None:
    """Put back the numbers of columns that were kept as cells, and have turned out to be measurements."""
    for j in [j for j in columns.cells if columns.measured[j]]:
        numbers = columns.numbers(j)
        if columns.cells[j].type == pa.float32():
            numbers = columns.cells[j].to_numpy(zero_copy_only=False)
        if is_genotypes(rows.values) and not np.isin(numbers, (0, 1, 2)).all():
            rows.values = as_floats(rows.values)
            columns.values = rows.values.T
        rows.values[:, j] = numbers


def _sort_by_values(features: _Axis, samples: _Axis, clues: Clues, notes: list[str]) -> None:
    """Set apart the few features that cannot be what all the others are, such as a trait among genotypes."""
    across, kept = np.flatnonzero(samples.measured), np.flatnonzero(features.measured)
    names = [features.names[i] or "" for i in kept]
    odd = kept[odd_features(features.values, kept, across, names, clues.kind)].tolist()
    features.set_apart([i for i in odd if features.names[i] not in clues.expected])
    doubtful = [
        names[i]
        for i in doubtful_features(features.values, kept, across, names)
        if features.measured[kept[i]] and names[i] not in clues.expected
    ]
    if doubtful:
        raise GenoframeError(
            f"These are unlike the other features, both in name and in values: {listing(doubtful)}. If they describe "
            "the samples, name them with --sample-columns; if they are measurements, with --feature-columns."
        )
    left = [name for name, i in zip(names, kept, strict=True) if name and features.measured[i]]
    if twice := [name for name in left if name in clues.sheet_columns]:
        notes.append(f"Both a feature and a column of the sheet: {listing(twice)}. {_IF_NO_MEASUREMENT}")
    if unlike := [name for name in named_unlike(left) if name not in clues.expected]:
        notes.append(f"Named unlike the other features: {listing(unlike)}. {_IF_NO_MEASUREMENT}")


def _side_table(id_name: str, axis: _Axis, across: _Axis) -> pa.Table:
    """The sample table or the feature table: the ids of one axis, with the annotations that lie across it."""
    ids = [name for name, measured in zip(axis.names, axis.measured, strict=True) if measured]
    if id_name == "sample_id" and None in ids:
        place = next(i for i in np.flatnonzero(axis.measured) if axis.names[i] is None)
        raise GenoframeError(f"The sample in {axis.noun} {place + 1} of the table has no id. Give it one.")
    names = across.named(across.annotations)
    if clashes := repeated([id_name, *names]):
        raise GenoframeError(f"More than one {across.noun} is called {listing(clashes)}. Rename or remove one.")
    annotations = {name: across.annotation(i, axis.measured) for name, i in zip(names, across.annotations, strict=True)}
    annotations = {"FID" if plain(name) == "fid" else name: column for name, column in annotations.items()}
    table = pa.table({id_name: pa.array(ids, pa.string()), **annotations})
    return with_standard_names(table) if id_name == "feature_id" else table


def with_standard_names(features: pa.Table) -> pa.Table:
    """Give the columns of a feature table the names and types that a Dataset uses.

    Parameters
    ----------
    features : pyarrow.Table
        A table with columns such as `Chr`, `POS` or `Gene Symbol`.

    Returns
    -------
    pyarrow.Table
        The table with any of `symbol`, `chromosome`, `position`, `cm`, `allele` and `other_allele`. Other columns are
        unchanged.
    """
    for name, role in feature_roles(features.column_names).items():
        column = features[name]
        is_number = is_number_type(column.type)
        position = features.column_names.index(name)
        if role == "cm" and is_number:
            features = features.set_column(position, role, column.cast(pa.float64()))
        elif role == "position" and is_number:
            features = features.set_column(position, role, column.cast(pa.int64(), safe=False))
        elif role in ("position", "cm"):
            features = features.set_column(position, f"{role}_text" if name == role else name, column)
        else:
            features = features.set_column(position, role, pa.array(id_texts(column), pa.string()))
    return features
