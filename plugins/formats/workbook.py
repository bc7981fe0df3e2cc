"""Excel workbooks."""

import datetime
import re
import tempfile
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetVisibleEnum

import genoframe as gf
from genoframe.io import Grid, Reading, check_expansion, choose_reader, run_reader

from .layout import decimal_mark
from .text import tidied

MAX_CELLS = 100_000_000
_CELL_PLACE = re.compile(rb"""\sr=["']([A-Z]{1,3})(\d+)["'](?:[^>]*[^/>])?>""")


def read_workbook(
    path: Path,
    as_table: bool = False,
    named: Collection[str] = (),
    worksheet: str | None = None,
    decimal: str | None = None,
    layer: str | None = None,
    header_row: int | None = None,
    header_words: Collection[str] = (),
    id_column: str | None = None,
) -> Any:
    """Read one worksheet of an Excel workbook (.xlsx, .xlsm or .xls).

    The worksheet is read as the same table in a text file would be. A formula gives its stored result, and a merged
    cell's value stands in each of its cells.

    Parameters
    ----------
    path : Path
        The workbook.
    as_table : bool, default False
        Whether to return the worksheet as a sheet, as `gf.read_table` asks.
    named : collection of str, optional
        The columns or rows that are not measurements, such as the target.
    worksheet : str, optional
        The worksheet's name. By default it is the first visible one with a table.
    decimal : {".", ","}, optional
        The decimal mark. By default it is detected.
    layer : str, optional
        Which values to read, if the worksheet holds a format that has several.
    header_row : int, optional
        The row of the header, counted from 1. By default titles are skipped.
    header_words : collection of str, optional
        For pedigrees: words that a header would have, as for a text table.
    id_column : str, optional
        The column of ids, if the worksheet holds a format that has its own.

    Returns
    -------
    Grid, Reading or pyarrow.Table
        What the reader of that text returns.
    """
    if zipfile.is_zipfile(path):
        _check_archive(path)
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    if worksheet is not None and worksheet not in book.sheet_names:
        raise gf.GenoframeError(f"It has no worksheet '{worksheet}'. {gf.suggest(worksheet, book.sheet_names)}")
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    names = visible if worksheet is None else [worksheet]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=True) for name in names)
    filled = [sheet for sheet in sheets if sheet.height]
    if not filled:
        raise gf.GenoframeError("It holds no table. Check that it is the right workbook and worksheet.")
    # A cover page of a few lines often comes first.
    chosen = next((sheet for sheet in filled if sheet.width > 1 and sheet.height > 1), filled[0])

    rows = _rows(chosen)
    notes = []
    if decimal is None:
        typed_in = [cell for row in rows[:200] for cell in row[:200] if isinstance(cell, str)]
        decimal = decimal_mark(pa.array(typed_in, pa.string()), "\t")
    while len(rows) > 3 and _is_stray(rows[-1], rows[-2]):
        notes.append(f"Skipped a stray cell in row {len(rows):,}, below the table.")
        rows.pop()
        while rows and not any(cell != "" for cell in rows[-1]):
            rows.pop()
    if others := [sheet.name for sheet in filled if sheet is not chosen]:
        evidence = f"Read the worksheet '{chosen.name}', and not {gf.listing(others)}"
        notes.append(
            gf.decide("worksheet", chosen.name, evidence + ("." if as_table else " (--worksheet)."), "worksheet")
        )
    elif worksheet is None:
        gf.decide("worksheet", chosen.name, "No other visible one holds anything.", "worksheet", is_routine=True)
    with tempfile.TemporaryDirectory() as folder:
        text = Path(folder, f"{path.stem}.tsv")
        text.write_text("".join("\t".join(_text(cell, decimal) for cell in row) + "\n" for row in rows), "utf-8")
        options: dict[str, Any] = {
            "as_table": as_table,
            "named": named,
            "decimal": decimal,
            "layer": layer,
            "header_row": header_row,
            "header_words": header_words,
            "id_column": id_column,
        }
        is_plain = choose_reader(text, None, as_table).name == "csv"
        content = run_reader(text, None, "utf-8", delimiter="tab" if is_plain else None, **options)
    if isinstance(content, Grid | Reading):
        content.notes += notes
    return content


def _rows(sheet: Any) -> list[list[Any]]:
    """The cells from the first row on. A merged value stands in each of its cells."""
    top, left = sheet.start or (0, 0)
    rows: list[list[Any]] = [[] for _ in range(top)] + sheet.to_python()
    for (first_row, first_column), (last_row, last_column) in sheet.merged_cell_ranges or ():
        start = first_column - left
        if not (top <= first_row < len(rows) and 0 <= start < len(rows[first_row])):
            continue
        own = rows[first_row]
        # A merged cell that is alone in its row is a title.
        if sum(cell != "" for cell in own) <= 1:
            continue
        # Headings span columns too, but only a row of values has a label before them.
        has_label = own[0] != "" and start > 0
        end = min(last_column - left + 1, len(own)) if has_label else start + 1
        for row in rows[first_row : last_row + 1]:
            row[start:end] = [own[start]] * (end - start)
    return rows


def _is_stray(row: list[Any], above: list[Any]) -> bool:
    """Whether a row has a single value, and the row above it has none."""
    return len(row) > 2 and sum(cell != "" for cell in row) == 1 and not any(cell != "" for cell in above)


def _text(cell: object, decimal: str) -> str:
    """A cell as it would stand in a tab-separated file with this decimal mark."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    text = " ".join(tidied(str(cell)).split())
    return '"' + text.replace('"', '""') + '"' if '"' in text else text


def _check_archive(path: Path) -> None:
    """Refuse an archive that is no workbook, or that would take far more memory than its values need.

    The library sets aside memory for the whole rectangle around a worksheet's cells, however few they are.
    """
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        check_expansion(path.stat().st_size, sum(member.file_size for member in members))
        if not any(member.filename.startswith("xl/") for member in members):
            raise gf.GenoframeError("It is a zip archive, not a workbook. Unpack it and give the data file.")
        for member in (member for member in members if "worksheets/" in member.filename):
            n_rows = n_cells = 0
            last_column = b"A"
            tail = b""  # The end of the last chunk, since a cell's tag may straddle two.
            with archive.open(member) as xml:
                while chunk := xml.read(1 << 20):
                    if places := _CELL_PLACE.findall(tail + chunk):
                        letters, numbers = map(set, zip(*places, strict=True))
                        last_column = max({last_column, *letters}, key=lambda name: (len(name), name))
                        n_rows = max(n_rows, *map(int, numbers))
                    # A value lies between two tags `v`, or two tags `is` if it is inline text.
                    n_cells += chunk.count(b"v>") // 2 + chunk.count(b"is>") // 2
                    tail = chunk[-100:]
            # A column's letters are its number in base 26, with A as 1.
            n_columns = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(last_column)))
            if n_rows > 100_000 + 10 * n_cells or n_rows * n_columns > min(MAX_CELLS, 1_000_000 + 100 * n_cells):
                raise gf.GenoframeError(
                    f"A worksheet reaches column {last_column.decode()} and row {n_rows:,}, with {n_cells:,} values. "
                    f"The limit is {MAX_CELLS:,} cells, or a hundred for each value. Delete stray cells, or save the "
                    "table as CSV."
                )
