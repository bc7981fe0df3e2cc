"""Text tables with a header, either way round."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import pyarrow as pa

import genoframe as gf
from genoframe.io import Grid, plain, stripped, value_column

from .layout import find_body, headless_body, report_layout
from .letter_calls import letter_grid
from .long_tables import long_grid
from .matrices import read_columns, read_grid, read_sheet
from .text import TextFile, line_source


def read_delimited(
    path: Path,
    as_table: bool = False,
    named: Collection[str] = (),
    decimal: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
    header_words: Collection[str] = (),
) -> Grid | pa.Table:
    """Read a text table with a header: CSV, TSV and the like.

    The cells are separated by tabs, commas, semicolons, bars or white space. The samples may be in rows or in columns,
    or the table may be long, with a row for each sample and feature. The values are numbers, or genotypes written as
    letters. This covers R's `write.csv` and `write.table`, featureCounts, GAPIT's tables and PLINK's .traw, as well as
    sample sheets, annotations and maps.

    Parameters
    ----------
    path : Path
        The file, which may be gzipped.
    as_table : bool, default False
        Whether to return the file as a sheet, with a type for each column, as `gf.read_table` asks.
    named : collection of str, optional
        The columns or rows that are not measurements, such as the target.
    decimal : {".", ","}, optional
        The decimal mark. By default it is detected.
    delimiter : str, optional
        One character, "tab" or "space". By default it is detected.
    header_row : int, optional
        The line of the header, counted from 1. By default titles and comments are skipped.
    header_words : collection of str, optional
        For pedigrees: words that a header would have. If given, all cells stay text, and a file with none of those
        words just once in its first 20 lines is returned whole, with columns named by number.

    Returns
    -------
    Grid or pyarrow.Table
        The parsed table, whose ids and orientation the core settles; or the sheet.
    """
    lines = line_source(path)
    if header_words and not _has_header(lines, header_words):
        columns = _whole_columns(lines)
        return pa.table({f"column_{number}": stripped(cells) for number, cells in enumerate(columns, 1)})
    body = find_body(lines, delimiter, header_row)
    report_layout(body, delimiter, header_row)
    if as_table:
        return read_sheet(body, body.names if header_words else named, decimal)
    if (values := value_column(body.names)) is not None:
        return long_grid(body, values, decimal)
    return letter_grid(body, named) or read_grid(body, named, decimal)


def _has_header(lines: TextFile, header_words: Collection[str]) -> bool:
    """Whether one of the `header_words` occurs exactly once in the first lines."""
    start = " ".join(text for _, text in islice(lines(), 20))
    # A word that recurs is a value, such as the parent P1 or the sex "male".
    once = [word for word, count in Counter(re.split(r"[\s,;|]+", start)).items() if count == 1]
    return not set(header_words).isdisjoint(map(plain, once))


def _whole_columns(lines: TextFile) -> list[pa.Array]:
    """The columns with their first cells, which may or may not be a header."""
    try:
        return read_columns(headless_body(lines, usual=3))
    except gf.GenoframeError:
        # Lines of another width may be titles or remarks around the table.
        body = find_body(lines)
        if not body.names[0]:
            raise
        columns = zip(body.names, read_columns(body), strict=True)
        return [pa.array([name, *cells.to_pylist()], pa.string()) for name, cells in columns]
