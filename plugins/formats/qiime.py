"""QIIME 2's artifacts and metadata.

An artifact (.qza) is a zip archive of one folder. Its `metadata.yaml` gives the type, and a FeatureTable has its values
in `data/feature-table.biom`.

Metadata are a table with the ids first. A row that starts with `#` is a comment, except for the directives below the
header: `#q2:types` calls each column categorical or numeric, and `#q2:missing` may give it INSDC's words for a missing
value.
"""

import io
import zipfile
from collections.abc import Collection
from itertools import takewhile
from pathlib import Path

import pyarrow as pa
import yaml

import genoframe as gf
from genoframe.io import Grid, Reading, check_expansion, stripped, typed

from .biom import read_hdf5
from .headers import body_headed, keeping_rows
from .matrices import read_grid, read_sheet
from .missing import as_missing
from .text import cells_in, line_source

_IDS = "id|sample.?(?:id|name)|feature.?id|OTU.?ID"
_INSDC_MISSING = ("not applicable", "missing", "not collected", "not provided", "restricted access")


def read_qza(path: Path) -> Reading:
    """Read a QIIME 2 artifact (.qza) that holds a feature table, which needs the extra `biom`.

    Parameters
    ----------
    path : Path
        The .qza file.

    Returns
    -------
    Reading
        The frequencies, of the assay `microbiome`.
    """
    with zipfile.ZipFile(path) as archive:
        # The provenance holds the metadata of earlier artifacts, further down.
        members = {member.filename.partition("/")[2]: member for member in archive.infolist()}
        if "metadata.yaml" not in members:
            raise gf.GenoframeError(
                "It is a zip archive, not an artifact of QIIME 2. Unpack it and give the data file."
            )
        check_expansion(path.stat().st_size, sum(member.file_size for member in members.values()))
        if "data/feature-table.biom" not in members:
            semantic_type = yaml.safe_load(archive.read(members["metadata.yaml"])).get("type")
            raise gf.GenoframeError(f"It is an artifact of the type {semantic_type}. Give one that is a FeatureTable.")
        return read_hdf5(io.BytesIO(archive.read(members["data/feature-table.biom"])))


def read_metadata(
    path: Path,
    as_table: bool = False,
    named: Collection[str] = (),
    decimal: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
) -> pa.Table | Grid:
    """Read QIIME 2's metadata, without its comments. A column that it calls categorical stays text.

    Parameters
    ----------
    path : Path
        The text file.
    as_table : bool, default False
        Whether to return the file as a sheet, as `gf.read_table` asks.
    named : collection of str, optional
        The columns that are not measurements, such as the target.
    decimal : {".", ","}, optional
        The decimal mark. By default it is detected.
    delimiter : str, optional
        One character, "tab" or "space". By default it is detected.
    header_row : int, optional
        The line of the header, counted from 1. By default it is found by its words.

    Returns
    -------
    pyarrow.Table or Grid
        The sheet, or else the parsed table, since QIIME 2 also exports measurements in this form.
    """
    body = body_headed(line_source(path), _IDS, delimiter, header_row)
    directives = {}
    for _, row in takewhile(lambda line: line[1].lstrip().startswith("#"), body.rows()):
        name, *cells = cells_in(row.lower(), body.delimiter)
        directives[name] = dict(zip(body.names[1:], cells, strict=False))
    body = keeping_rows(body, lambda row: not row.lstrip().startswith("#"))
    categorical = {name for name, kind in directives.get("#q2:types", {}).items() if kind == "categorical"}
    if not as_table:
        return read_grid(body, {*named, *categorical}, decimal)
    coded = [name for name, scheme in directives.get("#q2:missing", {}).items() if scheme == "insdc:missing"]
    sheet = read_sheet(body, {*named, *categorical, *coded}, decimal)
    for name in coded:
        cells = as_missing(stripped(sheet[name].combine_chunks()), *_INSDC_MISSING)
        sheet = sheet.set_column(sheet.column_names.index(name), name, cells if name in categorical else typed(cells))
    return sheet
