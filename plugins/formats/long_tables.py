"""Text with one row for each sample and feature, such as Olink's NPX export. The core turns it into a matrix."""

import numpy as np

import genoframe as gf
from genoframe.io import Grid

from .layout import Body, decimal_mark
from .matrices import read_columns


def long_grid(body: Body, values: int, decimal: str | None) -> Grid:
    """Every column as text. The column `values` shows the decimal mark."""
    columns = read_columns(body)
    if not len(columns[0]):
        raise gf.GenoframeError("It has a header but no values. If it is cut short, copy or export it again.")
    mark = decimal or decimal_mark(columns[values][:20_000], body.delimiter)
    blank = np.full((len(columns[0]), len(columns)), gf.MISSING_CALL, np.int8)
    return Grid(body.names, blank, dict(enumerate(columns)), decimal=mark, notes=body.notes)
