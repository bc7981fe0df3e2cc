"""For the tables of programs whose header is known by its words, and whose rows may end early."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import describes_features, parse_numbers, set_apart

from .layout import Body, find_body, head_of
from .text import Line, TextFile, cells_in

_MOST_LINES_ABOVE = 200


def body_headed(lines: TextFile, heading: str, delimiter: str | None, header_row: int | None) -> Body:
    """The table below the first line that has the pattern `heading` as a cell, even if it starts with #.

    The mark beside the heading is the delimiter. Counting marks would not show it, as lineages are full of | and ;.
    """
    pattern = re.compile(rf'(?i)(?:[^#]*([\t,;]))?[\s"]*#?[\s"]*(?:{heading})"? *(?:([\t,;])|\s|$)')
    for number, text in islice(lines(), _MOST_LINES_ABOVE):
        if match := pattern.match(text):
            return find_body(lines, delimiter or match[2] or match[1], header_row or number)
    return find_body(lines, delimiter, header_row)


def keeping_rows(body: Body, is_kept: Callable[[str], bool]) -> Body:
    """The table with only some of its rows, each judged as one text."""
    return replace(body, rows=lambda: (line for line in body.rows() if is_kept(line[1])), source=None)


def padded(body: Body, n_needed: int) -> Body:
    """The table with empty cells where a row has left them off its end, if it has the first `n_needed`."""

    def rows() -> Iterator[Line]:
        for number, row in body.rows():
            n_cells = row.count(body.delimiter) + 1
            if n_cells >= n_needed:
                yield number, row + body.delimiter * (len(body.names) - n_cells)
            else:
                yield number, row

    return replace(body, rows=rows)


def sample_columns(body: Body, about: Collection[int | None], named: Collection[str]) -> dict[int, str]:
    """The columns that are left for samples, beside those `about` the features and any of text, such as remarks."""
    width = len(body.names)
    rows = [(cells_in(row, body.delimiter) + [""] * width)[:width] for _, row in head_of(body.rows())[:50]]
    cells = pa.array([cell for row in rows for cell in row], pa.string())
    is_text = np.ones(width, bool)
    for decimal in ".,":
        values, words = (part.reshape(-1, width) for part in parse_numbers(cells, decimal))
        is_text &= words.any(axis=0) & np.isnan(values).all(axis=0)
    columns = {j: name for j, name in enumerate(body.names) if name and j not in about and name not in named}
    annotations = [j for j, name in columns.items() if is_text[j] or describes_features(name)]
    if annotations:
        others = [columns.pop(j) for j in annotations]
        body.notes.append(f"Left out the columns that describe the features: {gf.listing(others)}.")
    if not columns:
        raise gf.GenoframeError(f"It has no column for a sample, only {gf.listing(body.names)}. Export it again.")
    return columns


def refuse_sample_rows(ids: list[str], named: Collection[str], are_genes: bool = False) -> None:
    """A row that a user has added to a program's table, such as the outcome, must not pass for a feature."""
    added = [name for name in ids if name in named]
    if not are_genes:
        # A gene may be called Maf or rin, but a taxon or a pathway that has such a word has others too.
        added += [ids[i] for i in set_apart(ids) if ids[i].isalpha()]
    if added:
        raise gf.GenoframeError(
            f"Its row '{added[0]}' describes the samples. Move it to a sample sheet (--samples), or give --format csv."
        )
