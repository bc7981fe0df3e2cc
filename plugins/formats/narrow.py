"""Tables of few columns and very many rows, on which pyarrow's own parser is the fastest."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from genoframe.io import MAX_LINE, check_expansion

from .layout import Body
from .text import UTF8, unpacked

MOST_COLUMNS = 60
_BLOCK_BYTES = 1 << 22
_SMALL_FILE = 1 << 16


def clean_batches(body: Body) -> Iterator[pa.RecordBatch | None]:
    """The rows as text for as long as they need no tidying. A last item None says that these were all of them."""
    if body.source is None or not 1 < len(body.names) <= MOST_COLUMNS or body.delimiter == " ":
        return
    text, n_above = body.source
    if text.encoding != UTF8 or text.path.stat().st_size < _SMALL_FILE:
        return
    names = [str(j) for j in range(len(body.names))]
    with text.path.open("rb") as file, unpacked(file) as stream, suppress(pa.ArrowInvalid):
        if any(b"\r" in stream.readline(MAX_LINE).removesuffix(b"\r\n") for _ in range(n_above)):
            return
        while block := stream.read(_BLOCK_BYTES) + stream.readline(MAX_LINE):
            check_expansion(file.tell(), stream.tell())
            if not block.isascii() or b"\0" in block:
                return
            table = csv.read_csv(
                pa.py_buffer(block),
                csv.ReadOptions(column_names=names, block_size=len(block) + 1, use_threads=False),
                csv.ParseOptions(delimiter=body.delimiter),
                csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
            for batch in table.to_batches():
                # Remarks and rows of delimiters have an empty cell early on.
                is_odd = pc.any(pc.starts_with(batch[0], "#")).as_py() or any(
                    np.min(pc.binary_length(batch[j])) == 0 for j in (0, 1)
                )
                if is_odd or (b'"' in block and (b' "' in block or batch.num_rows < block.count(b"\n"))):
                    return
                yield batch
        yield None
