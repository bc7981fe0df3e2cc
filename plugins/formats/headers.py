"""For the tables of programs whose header is known by its words, and whose rows may end early."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from itertools import islice

import genoframe as gf
from genoframe.io import set_apart

from .layout import Body, find_body
from .text import Line, TextFile

_MOST_LINES_ABOVE = 200


def body_headed(lines: TextFile, heading: str, delimiter: str | None, header_row: int | None) -> Body:
    """The table below the first line that starts with the pattern `heading`, which may look like a comment.

    The mark after the heading is the delimiter. Counting marks would not show it, as lineages are full of | and ;.
    """
    pattern = re.compile(rf'(?i)[\s",;]*?#?\s*"?(?:{heading})"? *(?:([\t,;])|\s)')
    for number, text in islice(lines(), _MOST_LINES_ABOVE):
        if found := pattern.match(text):
            return find_body(lines, delimiter or found[1], header_row or number)
    return find_body(lines, delimiter, header_row)


def keeping_rows(body: Body, is_kept: Callable[[str], bool]) -> Body:
    """The table with only some of its rows, each judged as one text."""
    return replace(body, rows=lambda: (line for line in body.rows() if is_kept(line[1])), source=None)


def padded(body: Body, n_needed: int) -> Body:
    """The table with empty cells where a row has left them off its end, if it has the first `n_needed`."""

    def rows() -> Iterator[Line]:
        for number, row in body.rows():
            n_cells = row.count(body.delimiter) + 1
            yield number, row + body.delimiter * (len(body.names) - n_cells) if n_cells >= n_needed else row

    return replace(body, rows=rows)


def refuse_sample_rows(ids: list[str], named: Collection[str]) -> None:
    """A row that a user has added to a program's table, such as the outcome, must not pass for a feature."""
    # Genes are in capitals, and the names of taxa and pathways have several words.
    added = [ids[i] for i in set_apart(ids) if ids[i].isalpha() and not ids[i].isupper()]
    added += [name for name in ids if name in named]
    if added:
        raise gf.GenoframeError(
            f"Its row '{added[0]}' describes the samples. Move it to a sample sheet (--samples), or give --format csv."
        )
