"""MetaPhlAn's profiles and merged tables: percentages of clades at every rank, named by lineage (`k__Bacteria|p__...`).

A profile lists only the clades that were found. In version 2 it has the line `#SampleID`, and then a clade and its
value on each line. From version 3, lines with `#` give the database, the command, the sample and last the header:
`clade_name`, `NCBI_tax_id`, `relative_abundance` and others. A merged table has `clade_name` or `ID`, in version 3
`NCBI_tax_id`, and a column for each sample; version 2 leaves the `#SampleID` line among its rows. The share of reads
that no clade explains is the row `UNKNOWN` or `UNCLASSIFIED`.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import Reading, blaming, check_size, labels, sample_name, stripped

from .headers import body_headed, keeping_rows, padded, refuse_sample_rows, sample_columns
from .layout import Body
from .matrices import numbers_in, read_columns, read_grid
from .text import line_source

_TAX_IDS = ("NCBI_tax_id", "clade_taxid")
_ABUNDANCE = "relative_abundance"
_NO_NAME = re.compile(r"(?i)metaphlan\d?_analysis")


@dataclass
class _Table:
    """A profile or a merged table, with what its comments state."""

    body: Body
    database: str | None
    sample: str | None
    """The id that a profile states."""

    @property
    def is_profile(self) -> bool:
        has_one_value = len(self.body.names) == 2 and self.body.column("SampleID") == 0
        return has_one_value or self.body.column(_ABUNDANCE) is not None


def read_metaphlan(
    path: Path,
    named: Collection[str] = (),
    layer: str | None = None,
    decimal: str | None = None,
    delimiter: str | None = None,
    header_row: int | None = None,
) -> Reading:
    """Read a merged table of MetaPhlAn 2, 3 or 4, or one sample's profile.

    Every rank is kept, under its lineage as written, and so is the unclassified share. A profile is named by its
    `#SampleID` if one was set, and otherwise by its file. A folder of profiles is read by `per-sample`.

    Parameters
    ----------
    path : Path
        The text file.
    named : collection of str, optional
        The columns that are not measurements.
    layer : str, optional
        A profile's column of values, such as "estimated_number_of_reads_from_the_clade". By default it is the
        relative abundance.
    decimal : {".", ","}, optional
        The decimal mark. By default it is detected.
    delimiter : str, optional
        One character, "tab" or "space". By default it is detected.
    header_row : int, optional
        The line of the header, counted from 1. By default it is found by its words.

    Returns
    -------
    Reading
        The abundances, of the assay `microbiome`.
    """
    table = _open(path, delimiter, header_row)
    if table.is_profile:
        return _merge_profiles([_profile_rows(table, layer, decimal)], [table.sample or sample_name(path.name)])
    if layer is not None:
        raise gf.GenoframeError(f"A merged table has one value for each clade, and no '{layer}'. Leave out --layer.")
    body = table.body
    clades, tax_ids = body.column("clade_name") or 0, body.column(*_TAX_IDS)
    columns = list(sample_columns(body, (clades, tax_ids), named))
    grid = read_grid(body, decimal=decimal, measured=columns)
    features = {"feature_id": stripped(grid.columns[clades])}
    refuse_sample_rows(features["feature_id"].to_pylist(), named)
    if tax_ids is not None:
        features["ncbi_tax_id"] = labels(grid.columns[tax_ids])
    X = gf.as_floats(grid.values[:, columns]).T
    is_listed = ~np.isnan(X).all(axis=0)
    # A join of profiles leaves a gap where one of them does not list the clade.
    X = np.where(np.isnan(X), np.float32(0), X)[:, is_listed]
    samples = pa.table({"sample_id": [body.names[j] for j in columns]})
    return Reading(X, samples, pa.table(features).filter(is_listed), "expression", body.notes, assay="microbiome")


def read_profiles(
    folder: Path, files: Sequence[Path], names: list[str], layer: str | None, decimal: str | None
) -> Reading:
    """A folder's profiles, whose `names` serve unless each profile states an id of its own."""
    profiles, stated, databases = [], [], {}
    for file in files:
        with blaming(file.relative_to(folder)):
            table = _open(file, None, None)
            profiles.append(_profile_rows(table, layer, decimal))
        stated.append(table.sample)
        databases[table.database] = file.relative_to(folder)
    versions = sorted(filter(None, databases))
    if len(versions) > 1:
        raise gf.GenoframeError(
            f"Its profiles were made with different databases, which name the clades differently: {versions[0]} "
            f"({databases[versions[0]]}) and {versions[1]} ({databases[versions[1]]}). Profile all samples with one."
        )
    own = [name for name in stated if name]
    reading = _merge_profiles(profiles, own if len(set(own)) == len(names) else names)
    reading.notes.append(f"Read {gf.counted(len(names), 'MetaPhlAn profile')}. A clade that one does not list is 0.")
    return reading


def _open(path: Path, delimiter: str | None, header_row: int | None) -> _Table:
    """Find a file's table, and the database and the sample that its first lines name."""
    lines = line_source(path)
    head = "\n".join(text for _, text in islice(lines(), 30)).replace('"', "")
    heading = "clade.name" if re.search(r"(?i)\bclade.name", head) else "ID|Sample.?ID"
    body = body_headed(lines, heading, delimiter, header_row)
    database = re.search(r"(?m)^\W*# *(mpa_v\w+)", head)
    sample = re.search(r"(?im)^\W*#? *Sample.?ID *[\t,; ] *([^\t,;\n]+)", head)
    name = sample[1].strip() if sample and not _NO_NAME.match(sample[1]) else None
    body = keeping_rows(body, lambda row: not row.lstrip().startswith("#"))
    return _Table(body, database[1] if database else None, name)


def _profile_rows(table: _Table, layer: str | None, decimal: str | None) -> pa.Table:
    """A profile's clades that have a value, as the columns `feature_id`, `ncbi_tax_id` and `value`."""
    body = table.body
    column = body.column(layer or _ABUNDANCE)
    if column is None and layer is not None:
        raise gf.GenoframeError(f"It has no column '{layer}'. {gf.suggest(layer, body.names[1:])}")
    if column is None:
        column = 1  # Version 2 has no heading for its values.
    clade, tax_id = body.column("clade_name") or 0, body.column(*_TAX_IDS)
    body = padded(body, max(column, clade) + 1)
    clades, tax_ids, cells = read_columns(body, [clade, clade if tax_id is None else tax_id, column])
    values = numbers_in(body, column, cells, decimal)
    if np.isnan(values).all():
        raise gf.GenoframeError("It has a header but no clades, so MetaPhlAn did not finish. Run it again.")
    tax_ids = labels(tax_ids) if tax_id is not None else pa.nulls(len(clades), pa.string())
    return pa.table({"feature_id": stripped(clades), "ncbi_tax_id": tax_ids, "value": values}).filter(~np.isnan(values))


def _merge_profiles(profiles: list[pa.Table], names: list[str]) -> Reading:
    """One Reading of the profiles of the samples `names`, with 0 for a clade that a profile does not list."""
    rows = pa.concat_tables(profiles)
    clades = rows["feature_id"].combine_chunks().dictionary_encode()
    check_size(len(names), len(clades.dictionary), 4)
    X = np.zeros((len(names), len(clades.dictionary)), np.float32)
    samples = np.repeat(np.arange(len(names)), [len(profile) for profile in profiles])
    np.add.at(X, (samples, np.asarray(clades.indices)), np.asarray(rows["value"]))
    _, first_rows = np.unique(clades.indices, return_index=True)
    features = rows.drop_columns("value").take(first_rows)
    if features["ncbi_tax_id"].null_count == len(features):
        features = features.drop_columns("ncbi_tax_id")
    return Reading(X, pa.table({"sample_id": names}), features, "expression", assay="microbiome")
