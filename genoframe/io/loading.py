"""`read`: from a user's files to a Dataset."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import MISSING_CALL, as_floats, blocks, is_genotypes
from ..columns import cells_of, numbered
from ..dataset import KINDS, Dataset, first_non_call
from ..errors import GenoframeError, check_choice, counted, listing
from .annotation import add_symbols, genes_of, symbol_lookup
from .files import blaming, is_path, run_reader
from .frames import as_arrow, from_anndata, grid_of, is_anndata
from .genetic_maps import add_centimorgans
from .grids import arrange
from .ids import settle_feature_ids, settle_sample_ids
from .orientation import Clues
from .records import ORIENTATIONS, SAMPLES_IN_ROWS, Grid, Reading
from .sheets import id_columns, join_sheet
from .tables import read_table


def read(
    path: str | os.PathLike[str] | Any,
    samples: Any = None,
    *,
    kind: str | None = None,
    target: str | None = None,
    sample_columns: Iterable[str | None] = (),
    expected_features: pa.Table | None = None,
    annotation: Any = None,
    genetic_map: Any = None,
    orientation: str | None = None,
    format: str | None = None,
    id_column: str | None = None,
    sheet_id: str | None = None,
    worksheet: str | None = None,
    samples_worksheet: str | None = None,
    layer: str | None = None,
    decimal: str | None = None,
) -> Dataset:
    """Read a file, a pandas or polars frame, an Arrow table or AnnData, and join the sample sheet `samples`.

    `target` and `sample_columns` name columns that are not measurements. `expected_features`, a model's feature
    table, helps to tell which way round the data lies. `annotation` (one or a list) adds symbols, and `genetic_map`
    centimorgans; like `samples`, each is a path or a table. Whatever was decided or left out is in the result's
    `notes`. docs/formats.md describes the other keywords.
    """
    for noun, choice, known in (
        ("kind", kind, KINDS),
        ("orientation", orientation, ORIENTATIONS),
        ("decimal mark", decimal, (".", ",")),
    ):
        if choice is not None:
            check_choice(noun, choice, known)
    others = [sample_columns] if isinstance(sample_columns, str) else sample_columns
    named = frozenset(name for name in (target, *others) if name)

    sheet, sheet_ids = None, set()
    if samples is not None:
        sheet = read_table(samples, worksheet=samples_worksheet, decimal=decimal, id_column=sheet_id)
        with blaming(samples):
            sheet_ids = {name for ids in id_columns(sheet, sheet_id).values() for name in ids if name}
    annotations = annotation if isinstance(annotation, list | tuple) else [] if annotation is None else [annotation]
    lookups = [symbol_lookup(source) for source in annotations]
    expected = set[str]().union(*lookups)
    if expected_features is not None:
        expected.update(cells_of(expected_features, "feature_id"), *genes_of(expected_features))
    clues = Clues(
        orientation=orientation,
        usual_orientation=None if is_path(path) else SAMPLES_IN_ROWS,
        id_column=id_column,
        kind=kind,
        named=named,
        sheet_ids=frozenset(sheet_ids),
        sheet_columns=frozenset(() if sheet is None else sheet.column_names),
        expected=frozenset(expected),
    )
    with blaming(path):
        data = _dataset(_content(path, format, clues, worksheet=worksheet, layer=layer, decimal=decimal), clues)

    notes = list(data.notes)
    sample_table, features = data.samples, data.features
    if sheet is not None:
        with blaming(samples):
            sample_table = join_sheet(sample_table, sheet, sheet_id, notes)
    if lookups:
        features = add_symbols(features, lookups, notes)
    if genetic_map is not None:
        features = add_centimorgans(features, genetic_map, notes)
    return data.described(sample_table, features, dict.fromkeys(notes))


def read_frame(frame: Any, samples: Any, kind: str | None) -> Dataset:
    """A frame with samples in rows. `samples` is joined by id if the frame has ids, and else describes its rows."""
    data = read(frame, kind=kind, orientation=SAMPLES_IN_ROWS)
    if samples is None:
        return data
    if isinstance(samples, list | tuple | np.ndarray) or data.sample_ids == numbered("sample", len(data.X)):
        return data.described(samples, data.features, ())
    return read(data, samples)


def _content(source: Any, format: str | None, clues: Clues, **keywords: str | None) -> Reading | Dataset:
    named = clues.named | ({clues.id_column} if clues.id_column else set())
    if is_path(source):
        source = run_reader(Path(source), format, named=named, **keywords)
    if isinstance(source, Reading | Dataset):
        return source
    if is_anndata(source):
        return from_anndata(source, keywords["layer"])
    return arrange(source if isinstance(source, Grid) else grid_of(as_arrow(source), named), clues)


def _dataset(content: Reading | Dataset, clues: Clues) -> Dataset:
    if isinstance(content, Dataset):
        if clues.kind in (None, content.kind):
            return content
        return Dataset(as_floats(content.X), content.samples, content.features, clues.kind, content.notes)
    if not content.X.size:
        raise GenoframeError("It holds no samples or no features. Check that it is the right file.")
    kind = _settle_values(content, clues.kind or content.kind)
    settle_sample_ids(content)
    settle_feature_ids(content)
    return Dataset(content.X, content.samples, content.features, kind, content.notes)


def _settle_values(reading: Reading, kind: str | None) -> str:
    """Decide the kind, and give the matrix its type and its mark for missing values."""
    X, notes = reading.X, reading.notes
    stray = None if reading.kind == kind == "genotypes" and is_genotypes(X) else first_non_call(X)
    if kind != "expression" and stray and first_non_call(X, also=-9) is None:
        X, stray = np.where(X == -9, np.int8(MISSING_CALL) if is_genotypes(X) else np.float32("nan"), X), None
        notes.append("Read -9 as a missing call.")
    if kind is None and not stray:
        notes.append("Every value is 0, 1 or 2, so they were read as genotypes (--kind).")
    elif kind is None and stray and _is_mostly_calls(X):
        sample, feature = reading.samples["sample_id"][stray[0]], reading.features["feature_id"][stray[1]]
        notes.append(
            f"Nearly every value is 0, 1 or 2, but '{sample}' has {X[stray]:g} at '{feature}', so they were read as "
            "expression values, not genotypes."
        )
    kind = kind or ("expression" if stray else "genotypes")
    if kind == "expression":
        X = as_floats(X)
        X = X if X.dtype.kind == "f" else X.astype(np.result_type(X.dtype, np.float32))
        if (endless := np.isinf(X)).any():
            ids = reading.features["feature_id"].filter(endless.any(axis=0)).to_pylist()
            count = counted(int(endless.sum()), "infinite value")
            notes.append(f"It has {count}, as the logarithm of 0 gives, in {listing(ids)}.")
    elif not stray and not is_genotypes(X):
        X = Dataset(X, kind="genotypes").X
    reading.X = X
    return kind


def _is_mostly_calls(X: Any) -> bool:
    part = X[:, next(blocks(X.shape[1], len(X), 1 << 16))]
    return bool(np.isin(part, (0, 1, 2)).mean() >= 0.98 and np.isin(part, (1, 2)).mean() >= 0.2)
