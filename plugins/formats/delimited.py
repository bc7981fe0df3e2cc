"""Text tables with a header, either way round.

The delimiter is a tab, comma, semicolon, bar or white space. This covers what R's write.csv and write.table write
(the latter's header is one cell short), featureCounts output, dosage tables, sample sheets, annotations and maps.
"""

import re
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import pyarrow as pa

from genoframe.io import Grid, plain, stripped, value_column

from .layout import find_body, headless_body
from .letters import letter_grid
from .matrices import read_columns, read_grid, read_sheet
from .text import line_source
from .tidy import long_grid


def read_delimited(
    path: Path,
    as_table: bool = False,
    named: Collection[str] = (),
    decimal: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
    header_words: Collection[str] = (),
) -> Grid | pa.Table:
    """With `header_words`, all cells stay text, and a table that starts with none of those words has no header."""
    lines = line_source(path)
    start = " ".join(text for _, text in islice(lines(), 20)) if header_words else ""
    if header_words and set(header_words).isdisjoint(map(plain, re.split(r"[\s,;|]+", start))):
        columns = read_columns(headless_body(lines, usual=3))
        return pa.table({f"column_{number}": stripped(cells) for number, cells in enumerate(columns, 1)})
    body = find_body(lines, delimiter, header_row)
    if as_table:
        return read_sheet(body, body.names if header_words else named, decimal)
    if (values := value_column(body.names)) is not None:
        return long_grid(body, values, decimal)
    return letter_grid(body, named) or read_grid(body, named, decimal)
