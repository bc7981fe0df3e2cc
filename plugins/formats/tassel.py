"""TASSEL's tables, which start with a tag such as <Phenotype> or <Numeric>."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Reading, stripped

from .layout import Body, find_delimiter, head_of
from .matrices import read_grid, read_sheet
from .text import Line, cells_in, line_source, read_rows

_MISSING = -999


def read_tassel(path: Path, as_table: bool = False, decimal: str | None = None) -> Reading | pa.Table:
    """Read TASSEL's numeric genotypes (`<Numeric>`), or its traits (`<Phenotype>`, `<Trait>`, `<Covariate>`).

    Traits serve as a sample sheet. Genotypes that all lie between 0 and 1 are allele frequencies within a line, and are
    doubled. -999 is a missing value.

    Parameters
    ----------
    path : Path
        The text file.
    as_table : bool, default False
        Whether to return the traits as a sheet, as `gf.read_table` asks.
    decimal : {".", ","}, optional
        The decimal mark. By default it is detected.

    Returns
    -------
    Reading or pyarrow.Table
        The genotypes, or the traits.
    """
    lines = line_source(path)
    delimiter = find_delimiter(head_of(lines()))

    def rows() -> Iterator[Line]:
        return read_rows((line for line in lines() if not line[1].startswith("#")), delimiter)

    top = [
        cells_in(re.sub(r"<Header\s[^>]*>", "<Header>", row).rstrip(f"{delimiter} "), delimiter)
        for _, row in islice(rows(), 20)
    ]
    n_above = next((i for i, cells in enumerate(top) if not cells[0].startswith("<")), len(top))
    tagged = {cells[0].lower(): cells[1:] for cells in top[:n_above]}
    if "<phenotype>" in tagged and len(top) > n_above + 1:
        # A line of types comes before the names.
        names, n_above = top[n_above + 1], n_above + 2
    elif columns := tagged.get("<marker>") or tagged.get("<trait>"):
        levels = [cells[1:] for cells in top[:n_above] if cells[0] == "<Header>"]
        names = ["taxa", *map("_".join, zip(columns, *levels, strict=True))]
    else:
        raise gf.GenoframeError(
            "It has no line <Phenotype>, <Trait> or <Marker> with names. Export it from TASSEL again."
        )
    body = Body(names, lambda: islice(rows(), n_above, None), delimiter)
    if "<marker>" in tagged:
        grid = read_grid(body, decimal=decimal, measured=range(1, len(names)))
        X = gf.as_floats(grid.values[:, 1:])
        X[X == _MISSING] = np.nan
        ids = pa.table({"sample_id": stripped(grid.columns[0])}), pa.table({"feature_id": names[1:]})
        if ((X < 0) | (X > 1)).any():
            return Reading(np.ascontiguousarray(X), *ids, "genotypes")
        note = "Doubled TASSEL's numeric genotypes, which run from 0 to 1, to count alleles."
        return Reading(2 * X, *ids, "genotypes", [note])
    if not as_table:
        raise gf.GenoframeError("It holds TASSEL's traits, not genotypes. Give it with --samples, beside the data.")
    table = read_sheet(body, (), decimal)
    known = [
        cells if cells.type == pa.string() else pc.if_else(pc.equal(cells, _MISSING), None, cells)
        for cells in table.columns
    ]
    return pa.table(known, table.column_names)
