"""SomaScan's ADAT: tab-separated, with samples in rows.

After `^HEADER`, `^COL_DATA` and `^ROW_DATA`, the line `^TABLE_BEGIN` starts the table. Its first rows describe the
aptamers: each is blank under the samples' fields, and then has a name, such as `SeqId`, and a cell for each aptamer.
The next row names the samples' fields. Each row after it has those fields, a blank cell, and the fluorescence (RFU).
`SampleType` tells study samples from calibrators, buffers and quality controls.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Reading, labels, stripped, typed

from .layout import Body
from .matrices import read_grid
from .missing import nonempty_columns
from .text import Line, TextFile, cells_in, line_source, read_rows

_TEXT_FIELDS = ("SampleId", "PlateId", "SlideId", "ScannerID", "Barcode", "Barcode2d", "SubjectID")
"""Fields that stay text, though they may be all digits."""


def read_adat(path: Path, decimal: str | None = None) -> Reading:
    """Read a SomaScan file (.adat).

    Calibrators, buffers and quality controls are left out. Samples are named by `SampleId`, with the plate and the well
    added where that is repeated, and aptamers by `SeqId` without its version. The fields that describe either become
    columns of their table. All aptamers are kept; the column `Type` marks those that are not against proteins.

    Parameters
    ----------
    path : Path
        The .adat file.
    decimal : {".", ","}, optional
        The decimal mark. By default it is detected.

    Returns
    -------
    Reading
        The fluorescence, of the assay `proteomics`, with `EntrezGeneSymbol` as the symbols.
    """
    body, aptamers, n_fields = _find_table(line_source(path))
    grid = read_grid(body, decimal=decimal, measured=range(n_fields + 1, len(body.names)))
    fields = {name: stripped(grid.columns[j]) for j, name in enumerate(body.names[:n_fields]) if name}
    notes = []
    is_sample = np.ones(len(grid.values), bool)
    if (types := fields.pop("SampleType", None)) is not None:
        is_sample = np.asarray(pc.is_in(pc.utf8_lower(types), pa.array(["sample", ""])))
        if others := Counter(types.filter(~is_sample).to_pylist()):
            counts = gf.listing(f"{name} ({count:,})" for name, count in others.items())
            notes.append(f"Left out the wells that hold no sample: {counts}.")
    fields = {name: cells.filter(is_sample) for name, cells in fields.items()}
    ids = _sample_ids(fields, notes)
    if ids == fields["SampleId"].to_pylist():
        del fields["SampleId"]
    checks = fields["RowCheck"].to_pylist() if "RowCheck" in fields else []
    if flagged := [name for name, check in zip(ids, checks, strict=False) if check == "FLAG"]:
        notes.append(f"The laboratory flagged {gf.listing(flagged)}. --where RowCheck=PASS keeps the other samples.")

    features = {"feature_id": pc.replace_substring_regex(aptamers.pop("SeqId"), r"_\d+$", "")}
    if (symbols := aptamers.pop("EntrezGeneSymbol", None)) is not None:
        # The genes of a complex are listed with spaces or bars between them.
        features["symbol"] = pc.replace_substring_regex(labels(symbols), r"[\s,|]+", ";")
    X = gf.as_floats(grid.values[is_sample, n_fields + 1 :])
    samples = pa.table({"sample_id": pa.array(ids, pa.string())} | _typed_fields(fields, grid.decimal or "."))
    features |= _typed_fields(aptamers, grid.decimal or ".")
    return Reading(X, samples, pa.table(features), "expression", notes, assay="proteomics")


def _find_table(lines: TextFile) -> tuple[Body, dict[str, pa.Array], int]:
    """The rows of the samples, the fields of the aptamers, and the number of the samples' fields."""

    def table_lines() -> Iterator[Line]:
        from_marker = dropwhile(lambda line: not line[1].lstrip('" ').startswith("^TABLE_BEGIN"), lines())
        return islice(from_marker, 1, None)

    start = next((text.lstrip('" ') for _, text in table_lines() if re.search(r"\w", text)), "")
    # The first row is blank under the samples' fields, so it starts with the delimiter.
    delimiter = start[:1]
    if delimiter not in ("\t", ",", ";"):
        raise gf.GenoframeError("It has no table below a line ^TABLE_BEGIN. If it is cut short, copy it again.")
    aptamers: dict[str, list[str]] = {}
    fields: list[str] = []
    n_fields = 0
    for _, row in read_rows(table_lines(), delimiter):
        cells = cells_in(row, delimiter)
        if cells[0]:
            fields = cells[:n_fields]
            break
        n_fields = next(j for j, cell in enumerate(cells) if cell)
        aptamers[cells[n_fields]] = cells[n_fields + 1 :]
    if "SeqId" not in aptamers or "SampleId" not in fields:
        raise gf.GenoframeError("Its table has no row SeqId or no column SampleId. Copy or export it again.")
    ids = list(filter(None, aptamers["SeqId"]))
    padded = {name: pa.array((cells + [""] * len(ids))[: len(ids)]) for name, cells in aptamers.items()}

    def rows() -> Iterator[Line]:
        return islice(read_rows(table_lines(), delimiter), len(aptamers) + 1, None)

    return Body([*fields, "", *ids], rows, delimiter), padded, n_fields


def _sample_ids(fields: dict[str, pa.Array], notes: list[str]) -> list[str]:
    """Each sample's `SampleId`, with its plate and well added if that is repeated or blank."""
    ids: list[str] = fields["SampleId"].to_pylist()
    counts = Counter(ids)
    unclear = [row for row, name in enumerate(ids) if counts[name] > 1 or not name]
    if not unclear:
        return ids
    places = [fields[name].to_pylist() for name in ("PlateId", "PlatePosition") if name in fields]
    for row in unclear:
        ids[row] = "_".join(filter(None, [ids[row], *(place[row] for place in places)]))
    notes.append(
        f"Added the plate and the well to {gf.counted(len(unclear), 'sample id')} that were repeated or blank, as in "
        f"'{ids[unclear[0]]}'. --group SampleId keeps such replicates together."
    )
    return ids


def _typed_fields(fields: dict[str, pa.Array], decimal: str) -> dict[str, pa.Array]:
    """The fields that have any value, as numbers where they can be."""
    columns = {name: labels(cells) if name in _TEXT_FIELDS else typed(cells, decimal) for name, cells in fields.items()}
    return nonempty_columns(columns)
