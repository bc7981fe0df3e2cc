"""Tables that go beside the data: sample sheets, annotations, maps and gene sets."""

from __future__ import annotations

from typing import Any

import pyarrow as pa

from ..base.decisions import deciding
from ..base.errors import GenoframeError
from ..base.locations import Location, is_location
from .files import blaming, run_reader
from .frames import as_arrow, as_sheet
from .options import READER_OPTIONS, unused
from .reader_results import Described


def read_table(
    path: Location | Any,
    format: str | None = None,
    *,
    worksheet: str | None = None,
    decimal: str | None = None,
    id_column: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
    encoding: str | None = None,
) -> pa.Table:
    r"""Read a table that goes beside the data: a sample sheet, an annotation, a genetic map or gene sets.

    In a text file or a workbook, `id_column` and any column with a usual name for ids stay text, so that `007` is not
    7. If no column has such a name, the first stays text. Other columns become numbers if all their cells are numbers
    or missing.

    Parameters
    ----------
    path : path, URI, file object or table
        The file, or a pandas or polars frame, an Arrow table or a dict of columns.
    format : str, optional
        The name of the reader, such as "gmt". By default the file's ending or content chooses it.
    worksheet : str, optional
        The worksheet of a workbook. By default it is the first visible one with a table.
    decimal : {".", ","}, optional
        The decimal mark. By default it is detected for each column.
    id_column : str, optional
        A column of ids, to be kept as text.
    delimiter : str, optional
        One character, "tab" or "space". By default it is detected.
    header_row : int, optional
        The line of the header, counted from 1. By default titles and comments are skipped.
    encoding : str, optional
        The text encoding. UTF-8, UTF-16, UTF-32 and Windows-1252 are detected.

    Returns
    -------
    pyarrow.Table
        The table, with a distinct name for each column. Gene sets have the columns `name`, `description` and `members`.
        A format that has a sample table of its own, such as a GEO series matrix or a stored Dataset, gives that.

    Raises
    ------
    GenoframeError
        If the file cannot be read, has no rows, or repeats a column's name.

    Examples
    --------
    >>> from io import StringIO
    >>> gf.read_table(StringIO("id;age\n007;61,5\n008;NA\n")).to_pydict()
    {'id': ['007', '008'], 'age': [61.5, None]}
    """
    layout = {"worksheet": worksheet, "decimal": decimal, "delimiter": delimiter, "header_row": header_row}
    # No option of a run states how such a table is saved.
    with deciding():
        return table_in(path, format, id_column, encoding=encoding, **layout)


def table_in(path: Location | Any, format: str | None, id_column: str | None, **layout: Any) -> pa.Table:
    """Read a table as `read_table` does, but let the decisions reach the caller. `layout` has the reader's options."""
    with blaming(path):
        content = path
        if is_location(path):
            content = run_reader(path, format, as_table=True, named=frozenset(filter(None, [id_column])), **layout)
        else:
            refuse_for_memory(layout | {"format": format})
        table = as_sheet(content.samples if isinstance(content, Described) else as_arrow(content))
        if not table.num_rows:
            raise GenoframeError("It has a header but no rows. Check that it is the right file.")
        return table


def refuse_for_memory(keywords: dict[str, Any]) -> None:
    """Refuse the options that are about files."""
    for option in (*READER_OPTIONS, "format"):
        if keywords.get(option):
            unused(option, "A table in memory takes no")
