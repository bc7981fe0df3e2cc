"""Missing values in the columns that describe samples and features."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc


def as_missing(cells: pa.Array, *codes: str) -> pa.Array:
    """A column of text with null in place of a format's own `codes` for a missing value."""
    return pc.if_else(pc.is_in(cells, pa.array(codes)), None, cells)


def nonempty_columns(columns: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
    """The columns that have at least one value."""
    return {name: cells for name, cells in columns.items() if cells.null_count < len(cells)}
