"""Tables and AnnData objects that are already in memory."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import MISSING_CALL
from ..base.columns import as_text, is_number_type, repeated
from ..base.errors import GenoframeError, listing, suggest
from .cells import tidy_column
from .grids import with_standard_names
from .limits import check_size, check_table_size
from .names import set_apart
from .reader_results import Grid, Reading


def is_anndata(source: object) -> bool:
    return hasattr(source, "obs_names") and hasattr(source, "var_names")


def as_arrow(frame: Any) -> pa.Table:
    """Convert a table in memory to Arrow.

    Parameters
    ----------
    frame : table
        A pandas or polars frame, a dict of columns, or any object that exports an Arrow stream.

    Returns
    -------
    pyarrow.Table
        The same columns. A pandas index comes first, as text, unless it only numbers the rows.

    Raises
    ------
    GenoframeError
        If it is not a table.
    """
    try:
        if hasattr(frame, "iloc"):
            has_ids = bool(frame.index.name) or type(frame.index).__name__ != "RangeIndex"
            return _from_pandas(frame, with_index=has_ids)
        if isinstance(frame, Mapping) or hasattr(frame, "__arrow_c_stream__"):
            return _index_first(frame if isinstance(frame, pa.Table) else pa.table(frame))
    except (pa.ArrowException, TypeError) as error:
        raise GenoframeError(f"Cannot make a table of this {type(frame).__name__}: {error}.") from error
    raise GenoframeError(
        f"Cannot read a {type(frame).__name__}. Give a path, a pandas or polars frame, an Arrow table or AnnData; "
        "a bare matrix goes to gf.Dataset."
    )


def _index_first(table: pa.Table) -> pa.Table:
    """A table that pandas wrote, with its index as the first columns, in text."""
    stored = (table.schema.pandas_metadata or {}).get("index_columns", [])
    for index in reversed(stored):
        if isinstance(index, dict):
            # Evenly spaced numbers are kept in the metadata alone.
            name, ids = index["name"], range(index["start"], index["stop"], index["step"])
            if len(ids) == table.num_rows and (name or ids != range(len(ids))):
                table = table.add_column(0, str(name or ""), pa.array(map(str, ids), pa.string()))
        elif index in table.column_names:
            ids = pa.array(as_text(table[index]), pa.string())
            name = "" if index == "__index_level_0__" else index
            table = table.drop_columns(index).add_column(0, name, ids)
    return table.replace_schema_metadata() if stored else table


def _from_pandas(frame: Any, with_index: bool) -> pa.Table:
    # Column by column, since Table.from_pandas refuses repeated names and columns of mixed types.
    named = [(frame.index.name or "", frame.index.to_series().astype("string"))] if with_index else []
    named += frame.items()
    return pa.table([_from_series(series) for _, series in named], names=[str(name) for name, _ in named])


def _from_series(series: Any) -> pa.Array:
    """A pandas column in Arrow, as text if its types are mixed."""
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return pa.array(series.astype("string"), from_pandas=True)


def as_sheet(table: pa.Table) -> pa.Table:
    """A table with a distinct name for each column, and plain types."""
    names = [name.strip() or f"column_{j + 1}" for j, name in enumerate(table.column_names)]
    if not names:
        raise GenoframeError("It has no columns. Check that it is the right table.")
    if clashes := repeated(names):
        raise GenoframeError(f"More than one column is called {listing(clashes)}. Rename or remove one.")
    columns = [column if column.type == pa.string() else tidy_column(column) for column in table.columns]
    return pa.table(columns, names=names, metadata=table.schema.metadata)


def grid_of(table: pa.Table, named: Collection[str]) -> Grid:
    """An Arrow table with its numbers in one matrix, of the narrowest type that holds them."""
    if not table.num_rows or not table.num_columns:
        raise GenoframeError("It holds no values. Check that it is the right table.")
    names = [name.strip() for name in table.column_names]
    types, columns = table.schema.types, table.columns
    is_number = {kind: is_number_type(kind) for kind in set(types)}
    # These columns keep their exact cells, and stay out of the matrix.
    apart = {0, *set_apart(names)}
    apart.update(j for j, name in enumerate(names) if name in named or not is_number[types[j]])
    value_types = {kind for j, kind in enumerate(types) if j not in apart}
    if pa.types.is_floating(types[0]):
        # The first column may yet turn out to be a measurement.
        value_types.add(types[0])
    dtype = _narrowest_dtype(value_types)
    are_calls = dtype == np.int8
    check_table_size(table.num_rows, len(names), dtype.itemsize)
    values = np.full((len(names), table.num_rows), MISSING_CALL if are_calls else np.nan, dtype)
    for j, column in enumerate(columns):
        if j not in apart:
            filled = column.fill_null(MISSING_CALL) if are_calls and column.null_count else column
            values[j] = filled.to_numpy()
    cells = {j: columns[j].combine_chunks() if types[j] == pa.string() else tidy_column(columns[j]) for j in apart}
    return Grid(names, values.T, cells)


def _narrowest_dtype(types: set[pa.DataType]) -> np.dtype[Any]:
    """The first of int8, float32 and float64 that suits columns of all these types."""
    if types == {pa.int8()}:
        return np.dtype(np.int8)
    if all(kind.bit_width <= 16 or kind == pa.float32() for kind in types):
        return np.dtype(np.float32)
    return np.dtype(np.float64)


def from_anndata(data: Any, layer: str | None = None) -> Reading:
    """Take the values and the two tables of an AnnData object.

    Parameters
    ----------
    data : anndata.AnnData
        Its observations are the samples, and its variables the features.
    layer : str, optional
        A layer to read in place of `X`, or "raw".

    Returns
    -------
    Reading
        The content, with a sparse matrix made dense.

    Raises
    ------
    GenoframeError
        If there is no such layer, or the dense matrix would be over the size limits.
    """
    raw = getattr(data, "raw", None)
    layers: list[str] = list(filter(None, data.layers))
    if raw is not None and "raw" not in layers:
        layers.append("raw")
    if layer is not None and layer not in layers:
        raise GenoframeError(f"It has no layer '{layer}'. {suggest(layer, layers)}")
    source: Any = raw if layer == "raw" and layer not in data.layers else data
    matrix = data.layers[layer] if layer and layer in data.layers else source.X
    if matrix is None:
        raise GenoframeError(f"It has no matrix X. Name a layer with --layer. {suggest('', layers)}")
    check_size(matrix.shape[0], matrix.shape[1], max(4, matrix.dtype.itemsize))
    if hasattr(matrix, "to_memory"):
        matrix = matrix.to_memory()
    if hasattr(matrix, "check_format"):
        matrix.check_format()
    X = matrix.toarray() if hasattr(matrix, "toarray") else np.asarray(matrix)
    notes = [f"Read X, and not the layers {listing(layers)} (--layer)."] if layer is None and layers else []
    features = with_standard_names(_annotation_table(source.var, "feature_id"))
    return Reading(X, _annotation_table(data.obs, "sample_id"), features, None, notes)


def _annotation_table(frame: Any, id_name: str) -> pa.Table:
    """AnnData's `obs` or `var` as a table, with its index as the first column, `id_name`."""
    columns = {id_name: pa.array([str(name).strip() or None for name in frame.index], pa.string())}
    for name, series in frame.items():
        heading = f"{name}_column" if name == id_name else str(name)
        columns[heading] = tidy_column(_from_series(series))
    return pa.table(columns)
