"""GCT: tab-separated, with features in rows.

Line 1 is `#1.2` or `#1.3`. Line 2 counts the rows and columns of values, and in 1.3 the columns that describe the
features and the rows that describe the samples; 1.2 has one such column, Description. Then come the header, the rows
about samples, and the features. -666 marks a description as missing.
"""

from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Reading, check_size, stripped, typed, with_standard_names

from .layout import Body
from .matrices import read_columns, read_grid
from .text import Line, cells_in, line_source, read_rows

_N_COUNTS = {"#1.2": 2, "#1.3": 4}


def read_gct(path: Path, decimal: str | None = None) -> Reading:
    """Read a GCT 1.2 or 1.3 file, as GenePattern, GSEA and the Connectivity Map write them.

    Features are in rows. The file's descriptions of the features and of the samples become columns of their tables,
    with -666 as a missing value.

    Parameters
    ----------
    path : Path
        The .gct file.
    decimal : {".", ","}, optional
        The decimal mark. By default it is detected.

    Returns
    -------
    Reading
        The values, with both tables.
    """
    lines = line_source(path)
    head = list(islice(read_rows(lines(), "\t"), 3))
    n_features, n_samples, n_feature_facts, n_sample_facts = _counts(head)
    check_size(n_samples, n_features, 4)
    names = cells_in(head[2][1].rstrip(), "\t")
    n_leading = 1 + n_feature_facts
    if len(names) != n_leading + n_samples:
        raise gf.GenoframeError(
            f"Line {head[1][0]} promises {gf.counted(n_samples, 'sample')}, but the header has "
            f"{len(names) - n_leading:,}. Correct the count, or copy the file again."
        )

    def part(start: int, stop: int | None) -> Body:
        return Body(names, lambda: islice(read_rows(lines(), "\t"), start, stop), "\t")

    grid = read_grid(part(3 + n_sample_facts, None), decimal=decimal, measured=range(n_leading, len(names)))
    if len(grid.values) != n_features:
        raise gf.GenoframeError(
            f"Line {head[1][0]} promises {gf.counted(n_features, 'feature')}, but there are {len(grid.values):,}. "
            "Correct the count, or if the file is cut short, copy it again."
        )
    ids = stripped(grid.columns[0])
    features = {names[j]: _annotation(grid.columns[j]) for j in range(1, n_leading)}
    features["feature_id"] = pc.if_else(pc.equal(ids, ""), None, ids)
    samples = {}
    if n_sample_facts:
        columns = [column.to_pylist() for column in read_columns(part(3, 3 + n_sample_facts))]
        samples = {row[0].strip(): _annotation(pa.array(row[n_leading:])) for row in zip(*columns, strict=True)}
    samples["sample_id"] = [name or None for name in names[n_leading:]]
    return Reading(grid.values[:, n_leading:].copy().T, pa.table(samples), with_standard_names(pa.table(features)))


def _counts(head: list[Line]) -> list[int]:
    """The numbers of features, of samples, of columns about the features and of rows about the samples."""
    version = head[0][1].strip() if head else ""
    if version not in _N_COUNTS:
        raise gf.GenoframeError(
            f"A GCT file starts with #1.2 or #1.3, but this starts with '{version[:20].expandtabs(1)}'. "
            "If it is a plain table, give --format csv."
        )
    counts = head[1][1].split() if len(head) == 3 else []
    if len(counts) not in (2, _N_COUNTS[version]) or not all(count.isdecimal() for count in counts):
        raise gf.GenoframeError(
            f"After {version} must come a line of {_N_COUNTS[version]} counts, and then the header. "
            "Correct the file, or copy it again."
        )
    numbers = list(map(int, counts))
    if len(numbers) == 2:
        n_feature_facts = 1 if version == "#1.2" else 0  # Version 1.2 always has the column Description.
        numbers += [n_feature_facts, 0]
    return numbers


def _annotation(cells: pa.Array) -> pa.Array:
    """A description of the features or samples, as numbers if it can be, with -666 as missing."""
    return typed(pc.if_else(pc.equal(stripped(cells), "-666"), None, cells))
