"""From a file or a frame to a Reading whose ids, kind and values are settled."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from ..base.arrays import as_floats, blocks, is_genotypes
from ..base.columns import cells_of, numbered, with_column
from ..base.decisions import decide
from ..base.errors import GenoframeError, counted, listing
from ..base.locations import is_location
from ..matrix.calls import are_dosages, as_calls, first_non_call, first_non_dosage, stated_ploidy
from ..matrix.packed import PackedMatrix
from ..matrix.scales import PLOIDIES, sample_values
from .codes import MissingCodes, matrix_without_codes
from .files import blaming, run_reader
from .frames import as_arrow, from_anndata, grid_of, is_anndata
from .grids import arrange
from .ids import leave_out, settle_feature_ids, settle_sample_ids
from .indicators import are_indicators
from .long_tables import read_long_table
from .options import unused
from .orientation import Clues
from .reader_results import SAMPLES_IN_ROWS, Described, Grid, Reading
from .sheets import Joining, join_sheet
from .tables import read_table, refuse_for_memory


def read_content(source: Any, format: str | None, clues: Clues, **keywords: Any) -> Reading | dict[str, Reading]:
    """What a path, a frame, AnnData or a Dataset holds: by name, if several assays. `keywords` are for the reader."""
    content = _content(source, format, clues, keywords)
    return content if isinstance(content, dict) else settled(content, clues)


def settled(content: Reading, clues: Clues) -> Reading:
    """The content with its kind decided, its codes for missing values blanked and its ids made unique."""
    if content.is_settled:
        if clues.missing.everywhere or clues.missing.in_features:
            content.X = matrix_without_codes(
                content.X, content.kind, replace(clues.missing, guessed=False), content.notes
            )
        if clues.kind in (None, content.kind):
            return content
        return replace(content, X=as_floats(content.X), kind=clues.kind, assay=None)
    if not content.X.size:
        raise GenoframeError("It holds no samples or no features. Check that it is the right file.")
    kind = _settle_values(content, clues.kind or content.kind, clues.missing)
    settle_sample_ids(content)
    content.kind = kind
    settle_feature_ids(content, clues)
    return content


def read_frame(frame: Any, samples: Any, kind: str | None) -> Reading:
    """A frame with samples in rows. `samples` is joined by id if the frame has ids, and else describes its rows."""
    content = read_content(frame, None, Clues(orientation=SAMPLES_IN_ROWS, kind=kind))
    assert isinstance(content, Reading)
    if samples is None:
        return content
    has_ids = cells_of(content.samples, "sample_id") != numbered("sample", len(content.X))
    if isinstance(samples, list | tuple | np.ndarray) or not has_ids:
        return replace(content, samples=samples, notes=[])
    sheet = read_table(samples)
    with blaming(samples):
        return replace(content, samples=join_sheet(content.samples, sheet, None, Joining(content.notes))[0])


def _content(source: Any, format: str | None, clues: Clues, keywords: dict[str, Any]) -> Reading | dict[str, Reading]:
    """Any source as samples by features, before its values and ids are settled: by name, if several assays."""
    named = clues.named | {*filter(None, [clues.id_column]), *clues.long_columns[:2]}
    layer = keywords.get("layer")
    table_options = ["id_column", "long_columns"]
    if is_location(source):
        source = run_reader(source, format, named=named, id_column=clues.id_column, **keywords)
        # The reader has used the layer, or has left it in the Grid.
        layer = None
        if isinstance(source, dict):
            return source
        if isinstance(source, Reading):
            # Its reader has used that, or it has been refused.
            table_options.remove("id_column")
    elif keywords.get("bim") or keywords.get("fam"):
        raise GenoframeError("bim and fam go with a PLINK file, not with a table in memory. Leave them out.")
    else:
        refuse_for_memory(keywords | {"format": format, "layer": None})
    if (content := _arranged_by_format(source, layer)) is not None:
        for option in table_options:
            if getattr(clues, option):
                unused(option, "Its format says which are the ids, so it takes no")
        return leave_out(content, clues.left_out)
    grid = source if isinstance(source, Grid) else grid_of(as_arrow(source), named)
    # Arrow would keep the memory of a file's table, which is as large as the matrix.
    del source
    pa.default_memory_pool().release_unused()
    layer = layer or grid.layer
    if grid.decode is None and (content := read_long_table(grid, clues, layer)):
        return leave_out(content, clues.left_out)
    if layer:
        unused("layer", "It is a table with one kind of value, which takes no")
    return arrange(grid, clues)


def _arranged_by_format(source: Any, layer: str | None) -> Reading | None:
    """The content of a source that says which are its samples and its features. None for a table, which does not."""
    if isinstance(source, Reading):
        return source
    # Packed genotypes are looked for first, since the test for Described reads X, which would unpack them.
    matrix = getattr(source, "matrix", None)
    is_packed = isinstance(matrix, PackedMatrix)
    if is_packed or isinstance(source, Described):
        if layer:
            unused("layer", "A Dataset has one kind of value, and takes no")
        X = matrix if is_packed else source.X
        tables = getattr(source, "tables", {})
        assay = getattr(source, "assay", None)
        return Reading(X, source.samples, source.features, source.kind, list(source.notes), True, tables, assay)
    return from_anndata(source, layer) if is_anndata(source) else None


def _settle_values(reading: Reading, kind: str | None, codes: MissingCodes) -> str:
    """Decide the kind, and give the matrix its type and its mark for missing values."""
    X, notes = reading.X, reading.notes
    if reading.kind == kind == "genotypes" and is_genotypes(X):
        return kind
    ploidy = None if kind == "expression" else stated_ploidy(reading.features)
    if ploidy is not None and (kind or not first_non_dosage(as_floats(X), ploidy)):
        most_copies = np.nan_to_num(ploidy, nan=PLOIDIES[-1]).max()
        reading.X = matrix_without_codes(np.asarray(X), "genotypes", codes, notes, most_copies)
        return "genotypes"
    X = matrix_without_codes(np.asarray(X), kind, codes, notes)
    stray = first_non_call(X)
    if stray and kind == "genotypes" and not codes.guessed:
        # The user has said that these are genotypes and that none is a code, so those above 2 are a polyploid's.
        if 2 < np.nanmax(X) <= PLOIDIES[-1] and not are_dosages(X):
            reading.features = with_column(reading.features, "ploidy", pa.nulls(X.shape[1], pa.int16()))
    elif stray and kind != "expression" and _may_be_phased(X):
        raise GenoframeError(
            "Its values are 0, 2, 3 and 4, and never 1. If 3 and 4 are phased heterozygotes, as QMSim writes them, "
            "replace both by 1. If they count a polyploid's alleles, give --kind genotypes --missing none; if these "
            "are not genotypes, --kind expression."
        )
    kind = kind or _detect_kind(X, stray, reading)
    if kind == "expression":
        X = as_floats(X)
        if X.dtype.kind != "f":
            X = X.astype(np.result_type(X.dtype, np.float32))
        is_infinite = np.isinf(X)
        if is_infinite.any():
            ids = reading.features["feature_id"].filter(is_infinite.any(axis=0)).to_pylist()
            count = counted(int(is_infinite.sum()), "infinite value")
            notes.append(f"It has {count}, as the logarithm of 0 gives, in {listing(ids)}.")
    elif not stray and not is_genotypes(X):
        X = as_calls(X)
    reading.X = X
    return kind


def _detect_kind(X: Any, stray: tuple[int, int] | None, reading: Reading) -> str:
    """Whether the values are "genotypes" or "expression". `stray` is the place of the first that is no call."""
    if not stray and are_indicators(X, reading.features):
        evidence = "The values are 0 and seldom 1, and the features are not named as markers are."
        decide("kind of data", "expression", evidence, "kind")
        return "expression"
    if not stray:
        evidence = "Every value is 0, 1 or 2, so they were read as genotypes (--kind)."
        reading.notes.append(decide("kind of data", "genotypes", evidence, "kind"))
        return "genotypes"
    if are_dosages(X):
        evidence = f"The values were read as allele dosages, from {np.nanmin(X):g} to {np.nanmax(X):g} (--kind)."
        reading.notes.append(decide("kind of data", "genotypes", evidence, "kind"))
        return "genotypes"
    if _is_mostly_calls(X):
        sample, feature = reading.samples["sample_id"][stray[0]], reading.features["feature_id"][stray[1]]
        raise GenoframeError(
            f"Nearly every value is 0, 1 or 2, but '{sample}' has {X[stray]:g} at '{feature}'. If these are genotypes, "
            f"correct it or give --missing {X[stray]:g}; if not, give --kind expression."
        )
    decide("kind of data", "expression", "The values are neither calls nor dosages.", "kind", is_routine=True)
    return "expression"


def _may_be_phased(X: Any) -> bool:
    """Whether the values are 0, 2, 3 and 4, as in QMSim's genotypes, where 3 and 4 are the two heterozygotes."""
    if X.size < 100 or (X[0] > 5).any():
        return False
    # 5 is QMSim's missing call.
    return set(np.unique(sample_values(X)).tolist()) - {5} == {0, 2, 3, 4}


def _is_mostly_calls(X: Any) -> bool:
    """Whether the first features look like genotypes with a few wrong values, rather than like low counts."""
    part = X[:, next(blocks(X.shape[1], len(X), 1 << 16))]
    are_calls = np.isin(part, (0, 1, 2)) | np.isnan(part)
    # Shallow read counts thin out gradually, and have far more of 3 than of anything above.
    is_tail = np.mean(part == 3) > 0.5 * np.mean(~are_calls) and part.size > 500 and np.nanmax(part) > 3
    return bool(are_calls.mean() >= 0.98 and np.isin(part, (1, 2)).mean() >= 0.2 and not is_tail)
