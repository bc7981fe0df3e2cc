"""Tables with several rows for one individual."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Array
from ..base.columns import stacked_tables, with_column


def rows_of(table: pa.Table, ids: pa.ChunkedArray) -> Array:
    """Where each id is in a table's `sample_id`, or -1."""
    return np.asarray(pc.index_in(ids, table["sample_id"]).fill_null(-1), np.intp)


def per_individual(column: pa.ChunkedArray, owners: Array, count: int) -> pa.ChunkedArray | None:
    """The value of each of `count` individuals in a column of records, or None if the records of one differ.

    `owners` has each record's individual, or -1 for a record of somebody else.
    """
    levels = np.asarray(column.combine_chunks().dictionary_encode().indices.fill_null(-1))
    known = np.flatnonzero((levels >= 0) & (owners >= 0))
    # One record with a value is picked for each individual, and all its others must agree with that.
    source = np.full(count, -1)
    source[owners[known]] = known
    is_shared = (levels[source[owners[known]]] == levels[known]).all()
    return column.take(pa.array(source, mask=source < 0)) if is_shared else None


def with_shared_columns(samples: pa.Table, records: pa.Table) -> pa.Table:
    """The sample table with the columns in which each sample's records agree, such as its family."""
    owners = rows_of(samples, records["sample_id"])
    if len(records) and (owners < 0).all():
        return samples
    for name in records.column_names[1:]:
        column = per_individual(records[name], owners, len(samples))
        if column is not None:
            samples = with_column(samples, name, filled(column, samples, name))
    return samples


def filled(column: pa.ChunkedArray, table: pa.Table, name: str) -> pa.ChunkedArray:
    """The column with the table's own values where it has none, if the two are of one kind."""
    if name not in table.column_names or (table[name].type == pa.string()) != (column.type == pa.string()):
        return column
    both = stacked_tables([pa.table({name: column}), table.select([name])])[name]
    return pc.coalesce(both[: len(column)], both[len(column) :])


def side_by_side(tables: list[pa.Table]) -> pa.Table | None:
    """One row for each id of any of the sheets, with the columns of all. None if there is no row."""
    tables = [table for table in tables if len(table)]
    if not tables:
        return None
    stacked = stacked_tables(tables)
    ids = pa.table({"sample_id": pc.unique(stacked["sample_id"])})
    return with_shared_columns(ids, stacked)
