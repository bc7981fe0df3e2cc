"""The stored Dataset: Parquet or Arrow IPC, one row per feature.

Its columns are the feature table; `values`, a fixed-size list with an item for each sample (floats with NaN, or int8
with -127); and `sample_table`, whose first row holds the sample table and then any other tables, each as an Arrow IPC
stream.

The schema's metadata key `genoframe.dataset` holds JSON: `version` (2 if there are records, and otherwise 1), `kind`,
`notes`, `n_features`, and `tables`, which names `records` and `ungenotyped`. In the metadata of the Parquet file, or of
the last Arrow batch, `genoframe-crc32=` is followed by the CRC-32 of all other bytes, as eight hexadecimal digits. A
file of a higher version, or with a wrong checksum, is refused.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..base.arrays import Array, blocks, is_genotypes
from ..base.errors import GenoframeError, listing
from ..base.locations import Location, fetched, file_name, is_stream, shown
from ..base.writing import atomic_path
from ..matrix.calls import first_non_call
from ..matrix.packed import PackedMatrix
from .checksums import BLANK, seal
from .limits import check_size
from .reader_results import Reading

FORMAT_VERSION = 2
IPC_SUFFIXES = (".arrow", ".feather", ".ipc")
PARQUET_SUFFIXES = (".parquet", ".pq")
_KEY, _VALUES, _SAMPLES = b"genoframe.dataset", "values", "sample_table"


def check_dataset_name(path: Location) -> None:
    """Refuse a name of another format. Platforms choose .dat, and a stream may have none: both get Parquet."""
    if not is_stream(path) and not file_name(path).lower().endswith((*PARQUET_SUFFIXES, *IPC_SUFFIXES, ".dat")):
        raise GenoframeError(f"Cannot save a Dataset as {shown(path)}. End the name in .parquet or .arrow.")


def save_dataset(data: Reading, path: Location) -> None:
    """Write a Dataset's parts as Parquet, or as Arrow IPC if the name says so."""
    check_dataset_name(path)
    n_samples, n_features = data.X.shape
    if not n_samples or not n_features:
        raise GenoframeError(f"Cannot save {shown(path)}: the Dataset has no samples or no features.")
    if taken := {_VALUES, _SAMPLES}.intersection(data.features.column_names):
        raise GenoframeError(f"Cannot save {shown(path)}: rename the reserved feature column {listing(taken)}.")
    # A reader of format 1 would lose the records, and can open any other file.
    header = {"version": 2 if "records" in data.tables else 1, "kind": data.kind, "n_features": n_features}
    header |= {"notes": data.notes, "tables": list(data.tables), "assay": data.assay}
    tables = b"".join(map(_ipc_bytes, [data.samples, *data.tables.values()]))
    values_type = pa.list_(pa.from_numpy_dtype(data.X.dtype), n_samples)
    fields = [*data.features.schema, pa.field(_VALUES, values_type), pa.field(_SAMPLES, pa.large_binary())]
    schema = pa.schema(fields, {_KEY: json.dumps(header)})
    with atomic_path(path) as temporary:
        with _writer(temporary, schema, is_genotypes(data.X)) as writer:
            for block in blocks(n_features, n_samples):
                values = pa.FixedSizeListArray.from_arrays(pa.array(data.X[:, block].T.ravel()), n_samples)
                # Schema metadata has a size limit that a sample table can exceed, so that table rides in the first row.
                samples = [tables if block.start == 0 else None] + [None] * (len(values) - 1)
                columns = [*data.features[block].columns, values, pa.array(samples, pa.large_binary())]
                table = pa.table(columns, schema=schema)
                writer.write_table(table)
            if isinstance(writer, pq.ParquetWriter):
                writer.add_key_value_metadata(BLANK)
            else:
                # An IPC file takes late metadata only with a batch, so this one is empty.
                writer.write_batch(table.to_batches()[0].slice(0, 0), BLANK)
        seal(temporary)


def _writer(path: Path, schema: pa.Schema, is_calls: bool) -> pq.ParquetWriter | pa.ipc.RecordBatchFileWriter:
    if path.suffix.lower() in IPC_SUFFIXES:
        return pa.ipc.new_file(str(path), schema)
    # A dictionary packs a call into two bits; floats gain more from having their bytes regrouped.
    return pq.ParquetWriter(
        path,
        schema,
        compression="zstd",
        use_dictionary=is_calls,
        use_byte_stream_split=False if is_calls else [f"{_VALUES}.list.element"],
        write_statistics=False,
        write_page_checksum=True,
    )


def _ipc_bytes(table: pa.Table) -> bytes:
    """A table as an Arrow IPC stream. Such streams can be joined, and read back one after another."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def is_stored_dataset(schema: pa.Schema) -> bool:
    """Recognise a Parquet or Arrow file that `Dataset.save` wrote.

    Parameters
    ----------
    schema : pyarrow.Schema
        The file's schema, with its metadata.

    Returns
    -------
    bool
        Whether `load_dataset` applies to it.
    """
    return _KEY in (schema.metadata or {})


def holds_dataset(source: Location) -> bool:
    """Whether this file was written by `Dataset.save`."""
    try:
        with fetched(source) as path, pa.OSFile(str(path)) as file:
            is_ipc = path.suffix.lower() in IPC_SUFFIXES
            return is_stored_dataset(pa.ipc.open_file(file).schema if is_ipc else pq.read_schema(file))
    except (pa.ArrowException, OSError):
        return False


def load_dataset(schema: pa.Schema, parts: Iterable[pa.Table]) -> Reading:
    """Put a stored Dataset together from the parts of its file.

    Parameters
    ----------
    schema : pyarrow.Schema
        The file's schema, with its metadata.
    parts : iterable of pyarrow.Table
        Its row groups or record batches, in order.

    Returns
    -------
    Reading
        The content as it was saved, with calls packed at two bits each.

    Raises
    ------
    GenoframeError
        If the file is of a newer format, incomplete or over the size limits.
    """
    header = json.loads(schema.metadata[_KEY])
    if header["version"] > FORMAT_VERSION:
        raise GenoframeError(
            f"It is a Dataset of format {header['version']}, and this genoframe reads up to {FORMAT_VERSION}. "
            "Upgrade genoframe."
        )
    values_type = schema.field(_VALUES).type
    dtype = pa.array([], values_type.value_type).to_numpy().dtype
    n_samples, n_features = values_type.list_size, header["n_features"]
    check_size(n_samples, n_features, 0.25 if dtype == np.int8 else dtype.itemsize)

    features: list[pa.Table] = []
    tables: list[pa.Table] = []

    def blocks_of_values() -> Iterator[Array]:
        """Each part's values, as samples by features. On the way, it fills `features` and `tables`."""
        for part in filter(len, parts):
            if not tables:
                stream = pa.BufferReader(part[_SAMPLES][0].as_py())
                for _ in range(1 + len(header.get("tables", ()))):
                    tables.append(pa.ipc.open_stream(stream).read_all())
                    tables[-1].validate(full=True)
            features.append(part.drop_columns([_VALUES, _SAMPLES]).replace_schema_metadata())
            values = part[_VALUES].combine_chunks().flatten().to_numpy().reshape(len(part), -1).T
            if dtype == np.int8 and first_non_call(values):
                raise GenoframeError("It has genotypes other than 0, 1, 2 and missing. Convert the source again.")
            yield values

    X: Any
    if dtype == np.int8:
        X = PackedMatrix.of(blocks_of_values(), n_samples, n_features)
        done = X.shape[1]
    else:
        X = np.empty((n_samples, n_features), dtype, "F")
        done = 0
        for values in blocks_of_values():
            X[:, done : done + values.shape[1]] = values
            done += values.shape[1]
    if done != n_features:
        raise GenoframeError(f"It has {done:,} of its {n_features:,} features. Convert the source again.")
    described = pa.concat_tables(features).combine_chunks()
    others = dict(zip(header.get("tables", ()), tables[1:], strict=True))
    return Reading(X, tables[0], described, header["kind"], header["notes"], True, others, header.get("assay"))
