"""A few columns of very many rows, on which pyarrow's own parser is the fastest."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from genoframe.io import MAX_LINE, check_expansion

from .layout import Body
from .text import UTF8, tidied, unpacked

MOST_COLUMNS = 60
_BLOCK_BYTES = 1 << 22
_SMALL_FILE = 1 << 16


def clean_batches(body: Body, wanted: Sequence[int]) -> Iterator[pa.RecordBatch | None]:
    """The `wanted` columns as text, named by their positions, for as long as all rows are regular.

    A last item None says that these were all of them.
    """
    if body.source is None or len(body.names) < 2 or len(wanted) > MOST_COLUMNS or body.delimiter == " ":
        return
    text, n_above = body.source
    if text.encoding != UTF8 or text.path.stat().st_size < _SMALL_FILE:
        return
    names = [str(j) for j in range(len(body.names))]
    included = [str(j) for j in sorted({0, 1, *wanted})]
    with text.path.open("rb") as file, unpacked(file) as stream, suppress(pa.ArrowInvalid):
        if any(b"\r" in stream.readline(MAX_LINE).removesuffix(b"\r\n") for _ in range(n_above)):
            return
        while block := stream.read(_BLOCK_BYTES) + stream.readline(MAX_LINE):
            check_expansion(file.tell(), stream.tell())
            if b"\0" in block:
                return
            table = csv.read_csv(
                pa.py_buffer(block),
                csv.ReadOptions(column_names=names, block_size=len(block) + 1, use_threads=False),
                csv.ParseOptions(delimiter=body.delimiter),
                csv.ConvertOptions(column_types=dict.fromkeys(included, pa.string()), include_columns=included),
            )
            for batch in table.to_batches():
                # Remarks and rows of delimiters have nothing after their first cell.
                lengths = sum(np.asarray(pc.binary_length(cells)) for cells in batch.columns[1:])
                has_remarks = pc.any(pc.starts_with(batch[0], "#")).as_py() or np.min(lengths) == 0
                # The general parser treats a space before a quote, and a line break within quotes, differently.
                has_odd_quotes = b'"' in block and (b' "' in block or batch.num_rows < block.count(b"\n"))
                if has_remarks or has_odd_quotes:
                    return
                yield batch if block.isascii() else pa.record_batch(list(map(_tidied, batch.columns)), included)
        yield None


def _tidied(cells: pa.Array) -> pa.Array:
    """The cells with `tidied` applied, once for each distinct text, as it is to the general parser's lines."""
    if pc.all(pc.string_is_ascii(cells)).as_py():
        return cells
    encoded = cells.dictionary_encode()
    return pa.array(map(tidied, encoded.dictionary.to_pylist()), pa.string()).take(encoded.indices)
