"""A user's list of genes: read when a recipe is made, and settled once the data's features are known.

A list is a sequence of names. A file with several columns, or with what may be a heading, is one entry of it: a dict
of its `file`, its `headings`, which are empty if it has none, and its `columns`. Steps save that with their parameters.

Only the column that names the data's features is read. If two list different genes, a heading such as `gene` or `probe`
must decide. In a text file, `# ` starts a remark. In a list of up to 20 names, an unknown one is an error.
"""

import csv
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Any

import pyarrow as pa

import genoframe as gf
from genoframe.io import is_id_name

from .lines import read_lines

GeneList = Sequence[str | dict[str, Any]]

_TABLES = (".xlsx", ".xlsm", ".xls", ".parquet")
_BETWEEN_NAMES = re.compile(r'[\s,;"]+')
_REMARK = re.compile(r"(^|\s)#(\s.*)?$|^sep=.$")
_is_fraction = re.compile(r"[-+]?\d*[.,]\d+([eE][-+]?\d+)?").fullmatch


def read_genes(given: Any) -> GeneList:
    """The list in a sequence, a text with commas, a table or a file."""
    if isinstance(given, dict) or hasattr(given, "columns"):
        return _of_table("the table of genes", gf.read_table(given))
    if not isinstance(given, str | Path | Iterable):
        raise gf.GenoframeError(f"A list of genes is a file, a table or some names, and not {given!r}.")
    if not isinstance(given, str | Path):
        return list(dict.fromkeys(map(str, given)))
    text = str(given)
    if not os.path.isfile(text):
        if isinstance(given, Path) or text.lower().endswith((".txt", ".csv", ".tsv", *_TABLES)):
            raise gf.GenoframeError(f"There is no file {text}. Check the path.")
        genes: GeneList = list(dict.fromkeys(_words(text)))
    elif text.lower().endswith(_TABLES):
        genes = _of_table(Path(text).name, gf.read_table(text))
    else:
        gf.note_input(text)
        genes = _of_rows(Path(text).name, _rows(Path(text)))
    if not genes:
        raise gf.GenoframeError(
            f"The list of genes '{given}' is empty. Give ids or symbols separated by commas, or a file of them."
        )
    return genes


def _words(text: str) -> list[str]:
    return [word for word in _BETWEEN_NAMES.split(text) if word]


def _rows(path: Path) -> list[list[str]]:
    """The cells of each line. Rows may differ in length, since a plain list may have any number of names to a line."""
    without_remarks = (_REMARK.sub("", text) for _, text in read_lines(path))
    lines = [line for line in without_remarks if _words(line)]
    for mark in "\t;,|":
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=mark, skipinitialspace=True)]
        # A bar may also be part of an id, as in TP53|7157, and then no heading has it.
        if 2 * sum(len(row) > 1 for row in rows) > len(rows) and (mark != "|" or any(map(is_id_name, rows[0]))):
            return [row for row in rows if any(row)]
    return [[line.strip(' "')] if is_id_name(line) else _words(line) for line in lines]


def _of_table(file: str, table: pa.Table) -> GeneList:
    columns = [[text or "" for text in gf.column_texts(table, name)] for name in table.column_names]
    return _of_rows(file, [table.column_names, *map(list, zip(*columns, strict=True))])


def _of_rows(file: str, rows: list[list[str]]) -> GeneList:
    """The names in a file's rows or, if it takes the data to tell which column holds them, the table as one entry."""
    if len(rows) < 2:
        names = list(dict.fromkeys(_words(" ".join(chain(*rows)))))
        return names[1:] if names and is_id_name(names[0]) else names
    start = _header_row(rows)
    headings, rows = ([], rows) if start is None else (rows[start], rows[start + 1 :])
    columns = list(zip_longest(*rows, fillvalue=""))
    if headings and {len(row) for row in rows} == {len(headings) + 1}:
        # R's write.table gives the row names no heading.
        headings = ["", *headings]
    kept = [place for place, cells in enumerate(columns) if any(cell and not _is_fraction(cell) for cell in cells)]
    if headings:
        headings += [""] * len(columns)
        headings = [headings[place] for place in kept]
    if len(kept) < 2 and all(map(is_id_name, headings)):
        return list(dict.fromkeys(cell for place in kept for cell in columns[place] if cell))
    return [{"file": file, "headings": headings, "columns": [list(columns[place]) for place in kept]}]


def _header_row(rows: list[list[str]]) -> int | None:
    """The row that seems to be the header, below any title. The features may yet show that it holds genes."""
    width = Counter(map(len, rows)).most_common(1)[0][0]
    filled = [sum(map(bool, row)) for row in rows]
    first = next(number for number, row in enumerate(rows) if filled[number] >= min(2, max(filled), width))
    counts = Counter(chain(*rows))
    for number, row in enumerate(rows[: min(first + 5, len(rows) - 1)]):
        is_full = len(row) in (width - 1, width) and (number >= first or len(row) < width)
        if is_full and any(is_id_name(cell) and counts[cell] == 1 for cell in row):
            return number
    for heading, *cells in zip_longest(*rows[first:], fillvalue=""):
        below = list(filter(None, cells))
        is_word = bool(heading) and not heading.isupper() and not re.search(r"\d", heading)
        # Symbols, ids and numbers are in capitals or have digits, and headings seldom are or do.
        n_codes = sum(cell.isupper() or bool(re.search(r"\d", cell)) for cell in below)
        if is_word and 2 * n_codes > len(below) and counts[heading] == 1:
            return first
    return None


def likely_genes(genes: GeneList | None) -> list[str]:
    """The names as far as they can be told without the data, to count them and to compare two lists."""
    names: list[str] = []
    for entry in genes or ():
        if isinstance(entry, str):
            names.append(entry)
            continue
        columns = [list(filter(None, cells)) for cells in entry["columns"]]
        if entry["headings"]:
            named = [cells for heading, cells in zip(entry["headings"], columns, strict=True) if is_id_name(heading)]
            names += max(named or columns, key=lambda cells: len(set(cells)))
        else:
            # With no header, every column of distinct words may hold genes.
            words = [cells for cells in columns if len(set(cells)) == len(_words(" ".join(cells)))]
            names += chain(*([cells for cells in words if not all(map(gf.is_number, cells))] or columns[:1]))
    return list(dict.fromkeys(names))


def gene_names(features: pa.Table, genes: GeneList) -> list[str]:
    """The names, each once. Of a table they are the column that names these features."""
    parts = ([entry] if isinstance(entry, str) else _column_of_genes(features, **entry) for entry in genes)
    return [name for name in dict.fromkeys(chain(*parts)) if name]


def _column_of_genes(features: pa.Table, file: str, headings: list[str], columns: list[list[str]]) -> list[str]:
    """The cells of the column that names these features. Raises if several columns may be the one."""
    cells = list(dict.fromkeys(chain(headings, *columns)))
    found = dict(zip(cells, map(set, gf.named_features(features, cells, required=False)), strict=True))
    if any(found[heading] and not is_id_name(heading) for heading in headings):
        headings, columns = [], [[heading, *column] for heading, column in zip(headings, columns, strict=True)]
    counts = [sum(bool(found[cell]) for cell in set(column)) for column in columns]
    named = [place for place, heading in enumerate(headings) if is_id_name(heading)]
    holding = sorted((place for place, count in enumerate(counts) if count), key=lambda place: -counts[place])
    if not holding:
        # The step then says which names the data lack.
        return likely_genes([{"headings": headings, "columns": columns}])

    def agree(first: int, second: int) -> bool:
        """Whether two columns name the same genes in two ways, as probes and their symbols do."""
        pairs = [(found[one], found[other]) for one, other in zip(columns[first], columns[second], strict=True)]
        shared = [bool(one & other) for one, other in pairs if one and other]
        return 2 * sum(shared) > len(shared)

    best = holding[0]
    rivals = [place for place in holding[1:] if not agree(best, place)]
    if not headings:
        if rivals and len(holding) == len(columns) and not any(" " in cell for cell in cells):
            # A plain list, with several names to a line.
            return list(chain(*zip(*columns, strict=True)))
    else:
        # A remark may name a gene here and there. Between columns that are both full of genes, a heading decides.
        rivals = [place for place in rivals if 2 * counts[place] >= counts[best] or place in named]
        if by_name := [place for place in (best, *rivals) if place in named]:
            best, *rivals = by_name
    if best not in named and 2 * counts[best] < len(columns[best]):
        # So few matches are no evidence against a column of genes that these data lack.
        n_filled = [sum(map(bool, column)) for column in columns]
        rivals += named or [place for place, count in enumerate(n_filled) if count > 2 * n_filled[best]]
    if rivals:
        # A column with no heading is known by its first cell.
        tops = [next(filter(None, [*headings[place : place + 1], *columns[place]])) for place in (best, *rivals)]
        labels = [f"'{top}'" for top in dict.fromkeys(tops)]
        raise gf.GenoframeError(
            f"In {file}, several columns may be the list of genes: {gf.listing(labels)}. "
            "Keep only one of them, or give it alone the heading 'gene'."
        )
    return columns[best]
