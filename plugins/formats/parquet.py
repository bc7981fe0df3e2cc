"""Parquet files."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import genoframe as gf
from genoframe.io import check_table_size, check_text_size, is_stored_dataset, load_dataset, verify_checksum

from . import diann, spectronaut
from .long_reports import Report


def read_parquet(path: Path, as_table: bool = False, layer: str | None = None) -> gf.Reading | pa.Table:
    """Read Parquet (.parquet or .pq).

    It may hold a Dataset that genoframe saved, a table with a column for each feature or for each sample, or a long
    table, such as the report of DIA-NN or Spectronaut. An index that pandas stored gives the ids.

    Parameters
    ----------
    path : Path
        The file.
    as_table : bool, default False
        Whether the file is wanted as a sheet, as `gf.read_table` asks.
    layer : str, optional
        A report's quantity, as for the readers `diann` and `spectronaut`.

    Returns
    -------
    Reading or pyarrow.Table
        A stored Dataset's or a report's content, or else the table, whose ids and orientation the core settles.
    """
    verify_checksum(path)
    with pq.ParquetFile(path, page_checksum_verification=True, pre_buffer=False) as file:
        schema = file.schema_arrow
        if is_stored_dataset(schema):
            if layer:
                raise gf.GenoframeError("It is a stored Dataset, which takes no --layer. Leave that out.")
            return load_dataset(schema, map(file.read_row_group, range(file.num_row_groups)))
        for program in (diann, spectronaut):
            if not as_table and program.is_report(schema.names):
                return program.read_report(Report.of_parquet(file), layer)
        check_table_size(file.metadata.num_rows, len(schema.names), 4)
        # Text stays packed until its size is known.
        texts = [field.name for field in schema if field.type in (pa.string(), pa.large_string())]
        with pq.ParquetFile(
            path, metadata=file.metadata, page_checksum_verification=True, pre_buffer=False, read_dictionary=texts
        ) as packed:
            # A task for each of thousands of short columns costs more than it gains.
            table = packed.read(use_threads=file.metadata.num_rows > 1000)
    table.validate(full=True)
    check_text_size(table, path.stat().st_size)
    for j, name in enumerate(schema.names):
        if name in texts and pa.types.is_dictionary(table.field(j).type):
            table = table.set_column(j, name, table.column(j).cast(pa.string()))
    return table
