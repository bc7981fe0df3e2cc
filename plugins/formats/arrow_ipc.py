"""Arrow IPC, as a file (Feather 2) or a stream."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

import genoframe as gf
from genoframe.io import check_table_size, check_text_size, is_stored_dataset, load_dataset, verify_checksum


def read_arrow(path: Path) -> gf.Reading | pa.Table:
    """Read Arrow IPC (.arrow, .feather or .ipc), in its file format or its stream format.

    It may hold a Dataset that genoframe saved, or any table with a column for each feature or for each sample.

    Parameters
    ----------
    path : Path
        The file.

    Returns
    -------
    Reading or pyarrow.Table
        A stored Dataset's content, or else the table, whose ids and orientation the core settles.
    """
    verify_checksum(path)
    with pa.OSFile(str(path)) as file:
        is_stream = file.read_at(6, 0) != b"ARROW1"
        file.seek(0)
        if is_stream:
            reader = pa.ipc.open_stream(file)
            batches = _checked(reader)
        else:
            reader = pa.ipc.open_file(file)
            batches = _checked(map(reader.get_batch, range(reader.num_record_batches)))
        if is_stored_dataset(reader.schema):
            return load_dataset(reader.schema, (pa.Table.from_batches([batch]) for batch in batches))
        table = pa.Table.from_batches(batches, reader.schema)
    check_text_size(table, path.stat().st_size)
    return table


def _checked(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Pass the batches on, refusing a damaged one or a table that grows too large."""
    n_rows = 0
    for batch in batches:
        n_rows += batch.num_rows
        check_table_size(n_rows, len(batch.schema.names), 4)
        # Arrow trusts the offsets in a file unless told to check them.
        batch.validate(full=True)
        yield batch
