"""GEO series matrix.

Lines that start with `!Sample_` have a cell for each sample; those of `characteristics` hold one `key: value` or
several, and one line may mix keys. The values lie between `!series_matrix_table_begin` and `!series_matrix_table_end`,
features in rows.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import Reading, labels, stripped, typed

from .layout import Body
from .matrices import read_grid
from .text import Line, cells_in, line_source, read_rows

_BEGIN, _END = "!series_matrix_table_begin", "!series_matrix_table_end"
_DESCRIPTIONS = {"title": "title", "source_name_ch1": "source_name", "source_name_ch2": "source_name_ch2"}


def read_series_matrix(path: Path, as_table: bool = False, decimal: str | None = None) -> Reading | pa.Table:
    """Read a GEO series matrix (`GSE..._series_matrix.txt`).

    Each sample's title, source and `key: value` characteristics become sample columns. A series with no values, as is
    usual for sequencing, can still serve as a sample sheet.

    Parameters
    ----------
    path : Path
        The file, which may be gzipped.
    as_table : bool, default False
        Whether to return only the sample table, as `gf.read_table` asks.
    decimal : {".", ","}, optional
        The decimal mark. By default it is detected.

    Returns
    -------
    Reading or pyarrow.Table
        The values, with the samples named by their GSM accessions.
    """
    lines = line_source(path)
    samples = _samples(lines())
    if as_table:
        return samples
    head = list(islice(_table_rows(lines()), 2))
    if len(head) < 2:
        raise gf.GenoframeError(
            f"This GEO series matrix describes {gf.counted(len(samples), 'sample')} but holds no values, as is usual "
            "for sequencing. Read the series' supplementary table of counts instead, and give this file as --samples."
        )
    names = cells_in(head[0][1].rstrip(), "\t")
    if names[1:] != samples["sample_id"].to_pylist():
        raise gf.GenoframeError(
            f"The samples on line {head[0][0]} are not those of !Sample_geo_accession. Download the file again."
        )
    grid = read_grid(
        Body(names, lambda: islice(_table_rows(lines()), 1, None), "\t"), decimal=decimal, measured=range(1, len(names))
    )
    features = pa.table({"feature_id": stripped(grid.columns[0])})
    return Reading(np.ascontiguousarray(grid.values[:, 1:]).T, samples, features)


def _table_rows(lines: Iterator[Line]) -> Iterator[Line]:
    """The header and the rows of the table of values."""
    next((text for _, text in lines if text.startswith(_BEGIN)), None)
    for number, row in read_rows(lines, "\t"):
        if row.startswith(_END):
            return
        yield number, row
    raise gf.GenoframeError(f"It is cut short: the line {_END} is missing. Download it again.")


def _samples(lines: Iterator[Line]) -> pa.Table:
    """The sample table, from the `!Sample_` lines above the values."""
    joined: list[Line] = []
    for number, text in lines:
        if text.startswith(_BEGIN):
            break
        if text.startswith(("!", "^")) or not joined:
            joined.append((number, text))
        elif text.strip():
            # A submitter's line break stays inside its cell.
            joined[-1] = joined[-1][0], f"{joined[-1][1]} {text}"
    described = []
    for number, text in joined:
        if text.startswith("!Sample_"):
            # GEO does not escape quotation marks inside a cell.
            name, *cells = (cell.strip().removeprefix('"').removesuffix('"') for cell in text.rstrip("\t").split("\t"))
            described.append((number, name.removeprefix("!Sample_"), cells))
    ids = next((cells for _, name, cells in described if name == "geo_accession"), None)
    if ids is None:
        raise gf.GenoframeError(
            "It has no line !Sample_geo_accession, so it is cut short or is no GEO series matrix. Download it again, "
            "or if it is a plain table, give --format csv."
        )
    fields: list[list[tuple[str, str]]] = [[] for _ in ids]
    for number, name, cells in described:
        if len(cells) > len(ids):
            raise gf.GenoframeError(f"Line {number} has more cells than there are samples. Download the file again.")
        for own, cell in zip(fields, cells, strict=False):
            own.append((name, cell))
    return sample_table(ids, fields)


def sample_table(ids: list[str], fields: list[list[tuple[str, str]]]) -> pa.Table:
    """The sample table, from the name and text of each sample's lines. A repeated key goes on as `key_2`."""
    facts: dict[str, list[str | None]] = {}
    for i, own in enumerate(fields):
        seen = Counter[str]()
        pairs = [fact for name, cell in own for fact in _facts(name, cell.strip())]
        for key, value in dict.fromkeys(pairs):
            seen[key] += 1
            name = key if seen[key] == 1 else f"{key}_{seen[key]}"
            if name not in facts:
                facts[name] = [None] * len(ids)
            facts[name][i] = value
    columns = {}
    for key, cells in facts.items():
        texts = pa.array(cells, pa.string())
        columns[key] = labels(texts) if key == "title" else typed(texts)
    return pa.table({"sample_id": ids, **columns})


def _facts(line_name: str, cell: str) -> Iterator[tuple[str, str]]:
    """The keys and values in one sample's cell of a `!Sample_` line, which may hold several `key: value`."""
    if cell and line_name in _DESCRIPTIONS:
        yield _DESCRIPTIONS[line_name], cell
    elif cell and line_name.startswith("characteristics"):
        channel = line_name.removeprefix("characteristics")
        mark = ":" if ":" in cell else "="
        # Brackets often explain the codes, with marks of their own.
        masked = re.sub(r"\([^()]*\)|\[[^][]*]", lambda match: "_" * len(match[0]), cell)
        # A comma or semicolon starts another pair only between a key's value and the next key. A URL is no key.
        cuts = [match.start() for match in re.finditer(rf"[;,]\s*[A-Za-z][\w .%/+-]{{0,60}}{mark}(?!//)", masked)]
        cuts = [cut for cut in cuts if mark in masked[:cut]]
        for start, end in pairwise([-1, *cuts, len(cell)]):
            at = masked.find(mark, start + 1, end)
            key, value = cell[start + 1 : max(at, 0)].strip(), cell[at + 1 : end].strip()
            if not key:
                yield line_name, cell
            elif channel != "_ch1" or key in ("sample_id", *_DESCRIPTIONS.values()):
                yield key + channel, value
            else:
                yield key, value
