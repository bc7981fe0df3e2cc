"""GEO's SOFT: a DataSet (GDS), samples (GSM, or a series' family file), or a platform (GPL, .annot).

A line that starts with ^ opens an entity, those with ! describe it, and its table lies between `_table_begin` and
`_table_end`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Levels, Reading, check_size, labels, stripped, typed, with_standard_names

from .geo import sample_table
from .layout import Body
from .matrices import numbers_in, read_columns, read_grid
from .repeats import numbered_repeats
from .text import Line, cells_in, read_lines


@dataclass
class _Entity:
    """A platform, sample, DataSet or subset, with its `!` lines as keys and values, and the lines of its table."""

    kind: str
    name: str
    fields: list[tuple[str, str]] = field(default_factory=list)
    table: list[Line] = field(default_factory=list)

    def body(self) -> Body:
        """The entity's table. GEO quotes nothing, and leaves out the empty cells at the end of a row."""
        names = cells_in(self.table[0][1].rstrip(), "\t")
        rows = [(number, text + "\t" * (len(names) - 1 - text.count("\t"))) for number, text in self.table[1:]]
        return Body(names, lambda: iter(rows), "\t")


def read_soft(
    path: Path, as_table: bool = False, layer: str | None = None, decimal: str | None = None
) -> Reading | pa.Table:
    """Read GEO's SOFT format: a DataSet (GDS), samples (GSM, or a series' family file) or a platform (GPL, .annot).

    A DataSet's subsets and the samples' characteristics become sample columns. A platform alone serves as an
    annotation. Samples must be of one platform, and a probe that a sample does not list is missing there.

    Parameters
    ----------
    path : Path
        The file, which may be gzipped.
    as_table : bool, default False
        Whether to return the sample table, or the platform's table if there are no samples, as `gf.read_table` asks.
    layer : str, optional
        The column of each sample's table to read, in place of "VALUE".
    decimal : {".", ","}, optional
        The decimal mark. By default it is detected.

    Returns
    -------
    Reading or pyarrow.Table
        The values, with gene symbols if the file has them.
    """
    platforms: dict[str, pa.Table] = {}
    datasets, subsets, samples = [], [], []
    rows = _SampleValues()
    for entity in _entities(path):
        if entity.kind == "SAMPLE":
            if entity.table and not as_table:
                rows.add(entity, layer, decimal)
            if entity.table or as_table:
                samples.append(_Entity(entity.kind, entity.name, entity.fields))
        elif entity.kind == "SUBSET":
            subsets.append(dict(entity.fields))
        elif entity.table and entity.kind == "DATASET":
            datasets.append(entity)
        elif entity.table and entity.kind in ("PLATFORM", "ANNOTATION"):
            platforms[entity.name] = _platform(entity.body())
    if len(datasets) > 1:
        raise gf.GenoframeError(f"It holds the DataSets {gf.listing(one.name for one in datasets)}. Give one.")
    if datasets and layer is not None:
        raise gf.GenoframeError("A DataSet has one kind of value. Leave out --layer.")
    if datasets:
        return _dataset(datasets[0].body(), subsets, decimal)
    if not samples:
        if as_table and len(platforms) > 1:
            raise gf.GenoframeError(f"It holds the platforms {gf.listing(platforms)}. Give the file of one.")
        if as_table and platforms:
            return next(iter(platforms.values()))
        raise gf.GenoframeError("It holds no samples' values. A platform goes beside the data, with --annotation.")
    sheet = sample_table([sample.name for sample in samples], [sample.fields for sample in samples])
    if as_table:
        return sheet
    features = {"feature_id": rows.probes()}
    if rows.platform is None and len(platforms) > 1:
        raise _several_platforms(f" ({gf.listing(platforms)}), and do not say which is whose")
    # The probes of two platforms may have the same ids, so only the samples' own platform can give their symbols.
    platform = platforms.get(rows.platform or next(iter(platforms), ""))
    if platform:
        platform = with_standard_names(platform)
        if "symbol" in platform.column_names:
            places = pc.index_in(features["feature_id"], platform[0])
            features["symbol"] = labels(platform["symbol"].take(places).combine_chunks())
    return Reading(rows.matrix(), sheet, pa.table(features), "expression")


def _several_platforms(evidence: str) -> gf.GenoframeError:
    return gf.GenoframeError(f"Its samples are of several platforms{evidence}. Give the series matrix of one.")


class _SampleValues:
    """The values of one platform's samples, each of which may list its own part of the probes, in its own order."""

    def __init__(self) -> None:
        self.platform: str | None = None
        self._keys = Levels()
        self._rows: list[gf.Array] = []

    def add(self, sample: _Entity, layer: str | None, decimal: str | None) -> None:
        platform = dict(sample.fields).get("platform_id")
        self.platform = self.platform or platform
        if platform and platform != self.platform:
            raise _several_platforms(f" ({self.platform} and {platform})")
        body = sample.body()
        wanted = [body.required("ID_REF"), body.required(layer or "VALUE")]
        ids, cells = read_columns(body, wanted)
        n_before = len(self._keys.known)
        places = self._keys.codes(numbered_repeats(stripped(ids)))
        # Only where a sample does not name its platform must its probes show that it is the same.
        if not platform and 2 * np.sum(places < n_before) < min(n_before, len(places)):
            raise _several_platforms(f", since {sample.name} shares few probes with those before it")
        check_size(len(self._rows) + 1, len(self._keys.known), 8)
        row = np.full(len(self._keys.known), np.nan, np.float32)
        row[places] = numbers_in(body, wanted[1], cells, decimal)
        self._rows.append(row)

    def probes(self) -> pa.Array:
        """The probes' ids, without the numbers that `numbered_repeats` gave to the repeated ones."""
        return pc.replace_substring_regex(self._keys.known, r"\n\d+$", "")

    def matrix(self) -> gf.Array:
        X = np.full((len(self._rows), len(self._keys.known)), np.nan, np.float32)
        for i, row in enumerate(self._rows):
            X[i, : len(row)] = row
        return X


def _entities(path: Path) -> Iterator[_Entity]:
    """The file's entities, one at a time. Whatever precedes the first ^ counts as a platform with no name."""
    entity, in_table = _Entity("PLATFORM", ""), False
    for number, text in read_lines(path):
        if text.startswith("!") and text.rstrip().lower().endswith(("_table_begin", "_table_end")):
            in_table = text.rstrip().lower().endswith("begin")
        elif in_table:
            if text.strip():
                entity.table.append((number, text))
        elif text.startswith("^"):
            yield entity
            kind, _, name = text[1:].partition("=")
            entity = _Entity(kind.strip().upper(), name.strip())
        elif text.startswith("!"):
            key, _, value = text.partition("=")
            entity.fields.append((key.strip().partition("_")[2], value.strip()))
    if in_table:
        raise gf.GenoframeError("It is cut short: its last table has no line _table_end. Download it again.")
    yield entity


def _platform(body: Body) -> pa.Table:
    # Some platforms repeat a column.
    return pa.table(dict(zip(body.names, map(stripped, read_columns(body)), strict=True)))


def _dataset(body: Body, subsets: list[dict[str, str]], decimal: str | None) -> Reading:
    """Read a DataSet's table. Each type of subset, such as "disease state", becomes a sample column."""
    columns = [j for j, name in enumerate(body.names) if name.startswith("GSM")]
    grid = read_grid(body, decimal=decimal, measured=columns)
    ids = [body.names[j] for j in columns]
    facts: dict[str, dict[str, str]] = {}
    for subset in subsets:
        members = subset["sample_id"].replace(",", " ").split()
        facts.setdefault(subset["type"], {}).update(dict.fromkeys(members, subset["description"]))
    samples = {kind: typed(pa.array(map(known.get, ids), pa.string())) for kind, known in facts.items()}
    features = {"feature_id": stripped(grid.columns[0])}
    if (symbol := body.column("Gene symbol", "IDENTIFIER")) is not None:
        features["symbol"] = labels(grid.columns[symbol])
    X = gf.gather(grid.values, np.arange(len(grid.values)), np.array(columns, np.intp))
    return Reading(X.T, pa.table({"sample_id": ids, **samples}), pa.table(features), "expression")
