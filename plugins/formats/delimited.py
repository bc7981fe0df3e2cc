"""Text tables with a header, either way round.

The delimiter is a tab, comma, semicolon, bar or white space. This covers what R's write.csv and write.table write
(the latter's header is one cell short), featureCounts output, dosage tables, sample sheets, annotations and maps.
"""

from collections.abc import Collection
from pathlib import Path

import pyarrow as pa

from genoframe.io import Grid, value_column

from .layout import find_body
from .letters import letter_grid
from .matrices import read_grid, read_sheet
from .text import line_source
from .tidy import long_grid


def read_delimited(
    path: Path,
    as_table: bool = False,
    named: Collection[str] = (),
    decimal: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
) -> Grid | pa.Table:
    body = find_body(line_source(path), delimiter, header_row)
    if as_table:
        return read_sheet(body, named, decimal)
    if (values := value_column(body.names)) is not None:
        return long_grid(body, values, decimal)
    return letter_grid(body, named) or read_grid(body, named, decimal)
