"""Spectronaut's reports, whose columns the user chooses.

A prefix gives a column's level: `R.` the run, `PG.` the protein group, `PEP.` the peptide, `EG.` and `FG.` the
precursor, and `F.` the fragment. A normal report has a row for each run and each item of its finest level, and repeats
the values of the levels above. A pivot report has a row for each item, and for each run columns such as
`[1] S01.raw.PG.Quantity`. `Filtered` and `NaN` are missing, and numbers have the decimal mark of the computer.
"""

import re
from collections.abc import Collection
from pathlib import Path

import pyarrow as pa

from genoframe.io import Reading, plain, typed

from .headers import sample_columns
from .layout import Body, find_body
from .long_reports import Key, Report
from .missing import as_missing
from .proteins import chosen_quantity, proteome, read_wide, run_names
from .text import line_source

_GROUPS = ("PG.ProteinGroups", "PG.ProteinAccessions", "PG.UniProtIds")
_RUNS = ("R.FileName", "R.Raw File Name", "R.Label")
_FACTS = {"protein": _GROUPS, "symbol": ("PG.Genes",), "description": ("PG.ProteinDescriptions",)}
_PRECURSORS = ("EG.PrecursorId", "FG.Id")
_IDS = {"PEP": ("PEP.GroupingKey", "PEP.StrippedSequence"), "EG": _PRECURSORS, "FG": _PRECURSORS}
_PREFERRED_QUANTITIES = (
    "PG.Quantity",
    "PG.MS2Quantity",
    "PG.MS1Quantity",
    "PEP.Quantity",
    "EG.TotalQuantity (Settings)",
)
_FIELD = r"(?P<level>PG|PEP|EG|FG|F|PTM)[._].+"
_QUANTITY = re.compile(r"(?i)(PG|PEP|EG|FG)[._](?!UsedFor).*(Quantity|IBAQ).*")
# R's read.delim makes X.1..S01.raw.PG.Quantity of such a heading.
_RUN_HEADING = re.compile(rf"(?:\[\d+\] ?|X\.\d+\.\.)?(?P<run>.+)\.(?P<field>{_FIELD})")


def read_spectronaut(
    path: Path,
    named: Collection[str] = (),
    id_column: str | None = None,
    layer: str | None = None,
    decimal: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
) -> Reading:
    """Read a normal (long) or a pivot report of Spectronaut.

    A run is named by its file, without the ending. 0 is missing, and decoys
    and tagged contaminants are left out. Spectronaut has already applied its limits on q-values. A normal report's
    `R.Condition` and `R.Replicate` become sample columns.

    Parameters
    ----------
    path : Path
        The text file. A normal report in Parquet is recognised by the reader `parquet`.
    named : collection of str, optional
        A pivot report's columns that are not measurements.
    id_column : str, optional
        The column that names the features of a pivot report, in place of the program's own ids.
    layer : str, optional
        The quantity, by default "PG.Quantity". With one such as "PEP.Quantity" the features are of that level.
    decimal : {".", ","}, optional
        The decimal mark. By default it is detected.
    delimiter : str, optional
        One character, "tab" or "space". By default it is detected.
    header_row : int, optional
        The line of the header, counted from 1. By default titles and comments are skipped.

    Returns
    -------
    Reading
        The quantities, of the assay `proteomics`, with the genes as symbols.
    """
    body = find_body(line_source(path), delimiter, header_row)
    if body.column(*_RUNS, *_PREFERRED_QUANTITIES) is not None:
        return read_report(Report.of_text(body, decimal), layer)
    runs: dict[str, dict[int, str]] = {}
    for j, name in enumerate(body.names):
        if match := _RUN_HEADING.fullmatch(name):
            runs.setdefault(match["field"], {})[j] = match["run"]
    notes: list[str] = []
    if runs or layer is not None:
        quantity = chosen_quantity(filter(_QUANTITY.fullmatch, runs), _PREFERRED_QUANTITIES, layer, notes)
        return read_wide(body, runs[quantity], _features(body, quantity), named, id_column, decimal, notes)
    # The user has given the runs' columns the names of the samples.
    about = [j for j, name in enumerate(body.names) if re.fullmatch(_FIELD, name) and not name.startswith("F")]
    finest = next((level for level in ("EG", "PEP") if body.column(*_IDS[level]) is not None), "PG")
    return read_wide(
        body, sample_columns(body, about, named), _features(body, finest), named, id_column, decimal, notes
    )


def is_report(names: Collection[str]) -> bool:
    """Whether a table with these columns is Spectronaut's normal report."""
    keys = set(map(plain, names))
    return not keys.isdisjoint(map(plain, _RUNS)) and not keys.isdisjoint(map(plain, _GROUPS))


def _features(header: Body, quantity: str) -> dict[str, int]:
    """The columns that name and describe the features of a quantity's level."""
    level = re.split("[._]", quantity)[0].upper()
    facts = {name: j for name, headings in _FACTS.items() if (j := header.column(*headings)) is not None}
    return {"feature_id": header.required(*_IDS.get(level, (*_GROUPS, "PG.Genes"))), **facts}


def read_report(report: Report, layer: str | None) -> Reading:
    """Read a normal report, whatever kind of file holds it."""
    header, notes = report.header, list(report.header.notes)
    name = chosen_quantity(filter(_QUANTITY.fullmatch, header.names), _PREFERRED_QUANTITIES, layer, notes)
    quantity, columns = header.required(name), _features(header, name)
    samples = Key([header.required(*_RUNS)], report.present("R.Condition", "R.Replicate"))
    features = Key([columns["feature_id"]], list(columns.values()))
    decoys = report.present("EG.IsDecoy")
    numbers = report.read(samples, features, [quantity, *decoys])
    kept = numbers[quantity] != 0
    for j in decoys:
        kept &= numbers[j] != 1
    X = report.matrix(samples, features, numbers[quantity], kept, quantity)

    table = {"sample_id": pa.array(run_names(samples.ids.to_pylist()))}
    for j in samples.about:
        cells = typed(as_missing(samples.fact(j), "Not Defined"))
        if cells.null_count < len(cells):
            table[header.names[j]] = cells
    return proteome(X, pa.table(table), {name: features.fact(j) for name, j in columns.items()}, notes)
