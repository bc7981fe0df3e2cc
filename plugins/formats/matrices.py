"""Parses the body of a text table, a block of rows at a time.

pyarrow.csv builds an array per column, which is slow on wide rows. Here a block's cells form one array, whatever the
shape of the table, and are cast in one call.
"""

import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Grid, is_id_name, parse_numbers, set_apart, stripped, typed

from .arrow_csv import clean_batches
from .growing_matrix import GrowingMatrix, narrowed
from .layout import Body, decimal_mark, head_of
from .text import QUOTED_DELIMITER, Line, split_rows

BLOCK_CHARACTERS = 1 << 22
MOST_THREADS = 4
_DIGIT = re.compile(r"\d")

Result = TypeVar("Result")


@dataclass
class _Block:
    """What is kept of a block of rows besides its numbers."""

    lines: gf.Array
    columns: pa.Array
    """The cells of the columns set apart, row by row."""
    rows: dict[int, pa.Array]
    n_words: gf.Array
    """For each column, the cells of text outside `rows`."""
    first_word: tuple[int, int, str] | None
    """The line, the column and the text of the first cell that should be a number and is not."""


def read_columns(body: Body, wanted: Sequence[int] | None = None) -> list[pa.Array]:
    """Every column as text, or the `wanted` ones."""
    wanted = range(len(body.names)) if wanted is None else wanted
    parts = list(column_blocks(body, wanted))
    return [pa.chunked_array([part[k] for part in parts], pa.string()).combine_chunks() for k in range(len(wanted))]


def column_blocks(body: Body, wanted: Sequence[int]) -> Iterator[list[pa.Array]]:
    """The `wanted` columns as text, some rows at a time."""
    n_read = 0
    for batch in clean_batches(body, wanted):
        if batch is None:
            return
        n_read += batch.num_rows
        yield [batch.column(str(j)) for j in wanted]
    # From the first irregular row on, the general parser takes over.
    for cells in cell_blocks(body, n_read):
        yield [cells.take(np.arange(j, len(cells), len(body.names))) for j in wanted]


def cell_blocks(body: Body, first_row: int = 0) -> Iterator[pa.Array]:
    """The cells of some rows at a time, row by row."""
    return _map_blocks(partial(_cells, body), islice(body.rows(), first_row, None))


def decimal_of(body: Body, cells: pa.Array) -> str:
    """The decimal mark of a column that the format says are numbers."""
    # Whole numbers leave the decimal mark to the other columns.
    sample = pa.concat_arrays([cells[:: len(cells) // 500 + 1], _cells(body, list(islice(body.rows(), 20)))])
    return decimal_mark(sample, body.delimiter)


def numbers_in(body: Body, column: int, cells: pa.Array, decimal: str | None = None) -> gf.Array:
    """The cells of a column that the format says are numbers."""
    values, words = parse_numbers(cells, decimal or decimal_of(body, cells))
    if words.any():
        row = int(words.argmax())
        raise _not_a_number(body, next(islice(body.rows(), row, None))[0], column, cells[row].as_py())
    return values


def read_sheet(body: Body, named: Collection[str], decimal: str | None) -> pa.Table:
    """A table whose ids stay text, and whose other columns are numbers where they can be."""
    columns = [stripped(column) for column in read_columns(body)]
    kept = [j for j, name in enumerate(body.names) if name or pc.any(pc.not_equal(columns[j], "")).as_py()]
    # If no column is named as ids, the first one holds them.
    first_typed = 0 if any(map(is_id_name, body.names)) else 1
    for j in kept[first_typed:]:
        if body.names[j] not in named and not is_id_name(body.names[j]):
            mark = decimal or decimal_mark(columns[j], body.delimiter, f"The column '{body.names[j]}'")
            columns[j] = typed(columns[j], mark)
    return pa.table([columns[j] for j in kept], names=[body.names[j] for j in kept])


def read_grid(
    body: Body, named: Collection[str] = (), decimal: str | None = None, measured: Sequence[int] | None = None
) -> Grid:
    """The table's numbers as a matrix, with the rows and columns that may be something else also as text.

    If the format says which columns are `measured`, text in those is an error, and all the others are text.
    """
    head = head_of(body.rows())
    if not head:
        raise gf.GenoframeError("It has a header but no values. If it is cut short, copy or export it again.")
    width = len(body.names)
    cells = _cells(body, head)
    # `apart` marks the columns that are kept as text.
    if measured is None:
        apart = np.arange(width) == 0
        apart |= [not name or name in named for name in body.names]
        apart[set_apart(body.names)] = True
    else:
        apart = ~np.isin(np.arange(width), measured)
    if decimal is None:
        is_judged = np.arange(width) > 0 if apart.all() else ~apart
        sample = np.flatnonzero(np.tile(is_judged, len(head)))
        decimal = decimal_mark(cells.take(sample[:: len(sample) // 20_000 + 1]), body.delimiter)
    expected = apart.copy()
    if measured is None:
        apart |= _mostly_words(cells, decimal, apart)

    while True:
        parse = partial(_parse_block, body, apart, decimal, named if measured is None else None)
        blocks, matrix = [], GrowingMatrix(width)
        for values, block in _map_blocks(parse, body.rows()):
            blocks.append(block)
            matrix.append(values)
            if measured is not None and block.first_word:
                raise _not_a_number(body, *block.first_word)
        n_words = np.sum([block.n_words for block in blocks], axis=0)
        if not n_words.any():
            break
        # These columns showed no text in the first rows. Reading again keeps all of their cells as they are.
        apart = apart | (n_words > 0)
    grid = _assemble(body, matrix.values, blocks, apart, decimal)
    _refuse_stray_words(
        body, grid, np.concatenate([block.lines for block in blocks]), np.flatnonzero(apart & ~expected)
    )
    return grid


def _not_a_number(body: Body, line: int, column: int, word: str) -> gf.GenoframeError:
    return gf.GenoframeError(
        f"Line {line:,} has '{word[:40]}' in the column '{body.names[column]}', where a number belongs. Correct it or "
        "write NA. If that column is not a measurement, name it with --sample-columns; for another decimal mark, "
        "give --decimal."
    )


def _mostly_words(cells: pa.Array, decimal: str, apart: gf.Array) -> gf.Array:
    """Which columns have more words than numbers, judged by the rows that have any number."""
    values, words = (part.reshape(-1, len(apart)) for part in parse_numbers(cells, decimal))
    numbers = ~np.isnan(values) & ~apart
    rows = numbers.any(axis=1) if numbers.any() else slice(None)
    mask: gf.Array = words[rows].sum(axis=0) > numbers[rows].sum(axis=0)
    return mask


def _refuse_stray_words(body: Body, grid: Grid, lines: gf.Array, columns: gf.Array) -> None:
    """Raise an error if one of the `columns` has words among at least as many numbers.

    Such a column is a damaged measurement, not a column of text. `lines` are the rows' line numbers.
    """
    for j in columns.tolist():
        values, words = parse_numbers(grid.columns[j], grid.decimal or ".")
        words[list(grid.rows)] = False
        if 0 < words.sum() <= np.count_nonzero(~np.isnan(values)):
            row = int(words.argmax())
            raise _not_a_number(body, int(lines[row]), j, grid.columns[j][row].as_py())


def _map_blocks(function: Callable[[list[Line]], Result], rows: Iterable[Line]) -> Iterator[Result]:
    """Apply `function` to blocks of rows on threads, reading only a few blocks ahead."""
    n_threads = min(pa.cpu_count(), MOST_THREADS)
    waiting: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(n_threads) as pool:
        block, size = [], 0
        for row in rows:
            block.append(row)
            size += len(row[1])
            if size >= BLOCK_CHARACTERS:
                waiting.append(pool.submit(copy_context().run, function, block))
                block, size = [], 0
                if len(waiting) > n_threads:
                    yield waiting.popleft().result()
        if block:
            waiting.append(pool.submit(copy_context().run, function, block))
        yield from (future.result() for future in waiting)


def _cells(body: Body, rows: list[Line]) -> pa.Array:
    """The cells of these rows as one array, row by row."""
    width, texts = len(body.names), [text for _, text in rows]
    if (cells := split_rows(texts, body.delimiter, width)) is None:
        texts = [
            text if text.count(body.delimiter) == width - 1 else _trimmed(number, text, body) for number, text in rows
        ]
        cells = split_rows(texts, body.delimiter, width)
    if any(QUOTED_DELIMITER in text for text in texts):
        return pc.replace_substring(cells, QUOTED_DELIMITER, body.delimiter)
    return cells


def _trimmed(number: int, row: str, body: Body) -> str:
    """The row less the empty cells that a spreadsheet leaves beyond the last column."""
    delimiter, width = body.delimiter, len(body.names)
    n_cells = row.count(delimiter) + 1
    if n_cells > width:
        kept = row.rsplit(delimiter, n_cells - width)[0]
        surplus = row[len(kept) :].strip(f"{delimiter} ")
        if kept and not surplus:
            return kept
    if not any(body.names):
        remedy = "White space separates its fields, so a name cannot contain any. If it is cut short, copy it again."
    elif n_cells < width:
        remedy = "Write NA for a missing value; if the file is cut short, copy it again."
    else:
        remedy = "Give every column a heading, and quote any cell that holds the delimiter."
    raise gf.GenoframeError(f"Line {number:,} has {gf.counted(n_cells, 'cell')} where {width:,} belong. {remedy}")


def _parse_block(
    body: Body, apart: gf.Array, decimal: str, named: Collection[str] | None, rows: list[Line]
) -> tuple[gf.Array, _Block]:
    """The numbers of some rows, and their text: the columns `apart`, and any rows of annotations.

    `named` is None if the format has no rows of annotations, and otherwise holds the names that the user gave.
    """
    cells, width = _cells(body, rows), len(apart)
    # Marking the other columns as null lets one cast pass over them, with no copy.
    measured = pa.py_buffer(np.packbits(np.tile(~apart, len(rows)), bitorder="little"))
    masked = pa.Array.from_buffers(pa.string(), len(cells), [measured, *cells.buffers()[1:]])
    values, words = (part.reshape(-1, width) for part in parse_numbers(masked, decimal))
    starts = np.arange(0, len(cells), width)

    text_rows: list[int] = []
    if named is not None:
        ids = [name.strip() for name in cells.take(starts).to_pylist()]
        # `age` heads a row of annotations, but `patient_12` is a sample.
        text_rows = [i for i in set_apart(ids) if not _DIGIT.search(ids[i])]
        text_rows += [i for i, name in enumerate(ids) if name in named]
    n_words, first_word = np.zeros(width, np.intp), None
    if words.any():
        if named is not None:
            words_in_row = words.sum(axis=1)
            numbers_in_row = (~np.isnan(values)).sum(axis=1)
            text_rows += np.flatnonzero((words_in_row > 1) & (words_in_row > numbers_in_row)).tolist()
        words[text_rows] = False
        n_words = words.sum(axis=0)
        if words.any():
            row, column = divmod(int(words.argmax()), width)
            first_word = rows[row][0], column, cells[row * width + column].as_py()
    return narrowed(values), _Block(
        lines=np.array([number for number, _ in rows]),
        columns=cells.take((starts[:, None] + np.flatnonzero(apart)).ravel()),
        rows={i: cells.take(starts[i] + np.arange(width)) for i in text_rows},
        n_words=n_words,
        first_word=first_word,
    )


def _assemble(body: Body, values: gf.Array, blocks: list[_Block], apart: gf.Array, decimal: str) -> Grid:
    """Join the text that was kept of each block, and make a Grid of it and the `values`."""
    rows, start = {}, 0
    for block in blocks:
        rows.update({start + i: cells for i, cells in block.rows.items()})
        start += len(block.lines)
    cells = pa.concat_arrays([block.columns.cast(pa.large_string()) for block in blocks])
    positions = np.flatnonzero(apart).tolist()
    columns = {
        j: cells.take(np.arange(k, len(cells), len(positions))).cast(pa.string()) for k, j in enumerate(positions)
    }
    return Grid(body.names, values, columns, rows, decimal, body.notes)
