"""The Biological Observation Matrix: counts of observations, such as taxa, in samples, with metadata on both.

Version 1 is JSON. `rows` and `columns` list objects with an `id` and `metadata`, and `data` has either every row
("dense") or a row, a column and a value for each entry that is not 0 ("sparse").

Version 2 is HDF5. The groups `observation` and `sample` each have `ids`, `metadata` with a dataset for each field (in
2.0, one JSON text), and the whole `matrix` in compressed rows.

The classic table, which `biom convert --to-tsv` writes, has the header `#OTU ID`, a column for each sample and perhaps
a last one of lineages.
"""

import json
import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
import pyarrow as pa
from scipy import sparse

import genoframe as gf
from genoframe.io import Reading, check_size, first_bytes, labels, plain, stripped, typed

from .headers import body_headed, padded, refuse_sample_rows, sample_columns
from .lineages import RANKS, TAXONOMY_NAMES, taxonomy_columns
from .matrices import read_grid
from .text import TextFile, line_source

_Fields: TypeAlias = dict[str, list[Any]]
_FEATURE_ANNOTATIONS = (*TAXONOMY_NAMES, *RANKS, "domain", "confidence", "sequence", "keggpathways", "keggdescription")


def read_biom(
    path: Path,
    named: Collection[str] = (),
    decimal: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
) -> Reading:
    """Read a BIOM table: version 1 (JSON), version 2 (HDF5, which needs the extra `biom`) or the classic text table.

    The text table is the feature-table.tsv that is exported from QIIME 2. The samples' metadata become sample columns.
    The taxonomy becomes the feature column `taxonomy`, and one for each rank, such as `genus`.

    Parameters
    ----------
    path : Path
        The file.
    named : collection of str, optional
        The text table's columns that are not measurements.
    decimal : {".", ","}, optional
        The text table's decimal mark. By default it is detected.
    delimiter : str, optional
        The text table's delimiter: one character, "tab" or "space". By default it is detected.
    header_row : int, optional
        The line of the text table's header, counted from 1. By default it is found by its words.

    Returns
    -------
    Reading
        The values, of the assay `microbiome`, or `metabolomics` if the file calls itself a metabolite table.
    """
    if first_bytes(path).startswith(b"\x89HDF"):
        with path.open("rb") as file:
            return read_hdf5(file)
    lines = line_source(path)
    first_line = next((text for _, text in lines() if text.strip()), "")
    if first_line.lstrip().startswith("{"):
        return _read_json(json.loads("\n".join(text for _, text in lines())))
    return _read_classic(lines, named, decimal, delimiter, header_row)


def _read_json(table: dict[str, Any]) -> Reading:
    """Read BIOM 1 from its parsed JSON."""
    if absent := [key for key in ("rows", "columns", "matrix_type", "data") if key not in table]:
        raise gf.GenoframeError(f"It is JSON, but not BIOM: it has no {gf.listing(absent)}. Check the file.")
    if table.get("matrix_element_type") == "unicode":
        raise gf.GenoframeError("Its values are text, not numbers. Give a table of counts or abundances.")
    shape = len(table["rows"]), len(table["columns"])
    check_size(shape[1], shape[0], 8)
    values = np.array(table["data"], np.float64)
    if table["matrix_type"] == "sparse":
        rows, columns, entries = values.reshape(-1, 3).T
        values = sparse.coo_array((entries, (rows.astype(np.intp), columns.astype(np.intp))), shape).toarray()
    if values.size != shape[0] * shape[1] or tuple(map(int, table.get("shape", shape))) != shape:
        raise gf.GenoframeError(
            f"Its values do not fit its {shape[0]:,} rows and {shape[1]:,} columns. Export it again."
        )
    features, samples = (_json_side(table[side]) for side in ("rows", "columns"))
    return _reading(values.reshape(shape).T, samples, features, table.get("type"))


def _json_side(entries: Sequence[Any]) -> tuple[list[Any], _Fields]:
    """The ids and the metadata of BIOM 1's `rows` or `columns`."""
    return [entry["id"] for entry in entries], _by_field([entry.get("metadata") for entry in entries])


def _by_field(records: Sequence[Any]) -> _Fields:
    """Turn the metadata records of samples or observations into a list of values for each field."""
    # R's biomformat writes a lineage as a bare list.
    records = [{"taxonomy": record} if isinstance(record, list) else record or {} for record in records]
    names = dict.fromkeys(name for record in records for name in record)
    return {name: [record.get(name) for record in records] for name in names}


def read_hdf5(file: IO[bytes]) -> Reading:
    """Read BIOM 2 from an open file."""
    h5py = gf.import_extra("h5py", "biom", "Reading a BIOM 2 file")
    with h5py.File(file) as table:
        if "observation/ids" not in table or "sample/ids" not in table:
            raise gf.GenoframeError("It is an HDF5 file, but not BIOM. Name its format with --format.")
        shape = len(table["sample/ids"]), len(table["observation/ids"])
        check_size(*shape, 8)
        stored = table["sample/matrix"]
        matrix = sparse.csr_array((stored["data"][:], stored["indices"][:], stored["indptr"][:]), shape)
        matrix.check_format()
        samples, features = (
            (table[side]["ids"][:].tolist(), _stored_fields(table[side].get("metadata")))
            for side in ("sample", "observation")
        )
        return _reading(matrix.toarray(), samples, features, table.attrs.get("type"))


def _stored_fields(metadata: Any) -> _Fields:
    """The values of each field of BIOM 2's `metadata`, which is a group in 2.1 and one JSON text in 2.0."""
    if metadata is None:
        return {}
    if hasattr(metadata, "shape"):
        return _by_field(json.loads(metadata[0]) or []) if metadata.size else {}
    # A slash in a name would make a group of it.
    return {name.replace("@@SLASH@@", "/"): cells[:].tolist() for name, cells in metadata.items()}


def _as_text(value: Any) -> str | None:
    """A metadata value as text. A list, such as a lineage, is joined by semicolons."""
    if isinstance(value, list):
        return "; ".join(filter(None, map(_as_text, value))) or None
    if isinstance(value, bytes):
        return value.decode().strip()
    return None if value is None else str(value).strip()


def _side_table(id_name: str, ids: Sequence[Any], fields: _Fields) -> pa.Table:
    """The table of samples or of features, in which a lineage becomes a column for each rank."""
    columns = {id_name: pa.array([_as_text(name) or None for name in ids], pa.string())}
    for name, cells in fields.items():
        texts = list(map(_as_text, cells))
        if id_name == "feature_id" and plain(name) in TAXONOMY_NAMES:
            columns |= taxonomy_columns(texts)
        else:
            columns[f"{name}_2" if name == id_name else name] = typed(pa.array(texts, pa.string()))
    return pa.table(columns)


def _reading(
    X: gf.Array, samples: tuple[list[Any], _Fields], features: tuple[list[Any], _Fields], table_type: Any = None
) -> Reading:
    """The Reading of a matrix of samples by features, given the ids and the metadata of each side."""
    assay = "metabolomics" if re.match("(?i)metabolite", _as_text(table_type) or "") else "microbiome"
    return Reading(
        X, _side_table("sample_id", *samples), _side_table("feature_id", *features), "expression", assay=assay
    )


def _read_classic(
    lines: TextFile, named: Collection[str], decimal: str | None, delimiter: str | None, header_row: int | None
) -> Reading:
    """Read the text table that `biom convert --to-tsv` writes."""
    body = body_headed(lines, r"(?:OTU|ASV|Feature).?ID", delimiter, header_row)
    body.names = [name.lstrip("# ") for name in body.names]
    first = body.required("OTU ID", "ASV ID", "Feature ID", *filter(None, body.names))
    about = [j for j, name in enumerate(body.names) if j != first and plain(name) in _FEATURE_ANNOTATIONS]
    columns = list(sample_columns(body, (first, *about), named))
    grid = read_grid(padded(body, max(first, *columns) + 1), decimal=decimal, measured=columns)
    ids = stripped(grid.columns[first]).to_pylist()
    refuse_sample_rows(ids, named)
    fields = {body.names[j]: labels(grid.columns[j]).to_pylist() for j in about}
    X = gf.as_floats(grid.values[:, columns]).T
    sample_ids = [body.names[j] for j in columns]
    reading = _reading(X, (sample_ids, {}), (ids, fields))
    reading.notes += body.notes
    return reading
