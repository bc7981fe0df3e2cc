"""Which column of a table holds the ids, and which way round the table lies.

The samples' side is, in turn: that with the sheet's ids; that with the target; that without a model's or an
annotation's features; or that which a heading such as `gene` or `label` shows. With no clue a file is refused, and a
frame has its samples in rows. Row numbers count as ids only if nothing else does.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.columns import as_text
from ..base.decisions import decide
from ..base.errors import GenoframeError, listing, suggest
from .cells import parse_numbers, stripped
from .codes import MissingCodes
from .names import (
    FEATURE_IDS,
    SAMPLE_IDS,
    describes_features,
    describes_samples,
    id_prefixes,
    is_id_name,
    plain,
    respelled,
    sample_name,
    screen_names,
)
from .reader_results import SAMPLES_IN_COLUMNS, SAMPLES_IN_ROWS, Grid

_FEATURE_ID = r"^(cg\d{8}|ENS[A-Z]*[GTP]\d{11}|ILMN_\d{7}|[a-z]__\w)|^\d+_([a-z]_)?at$"
"""Illumina's and Affymetrix's probes, Ensembl's ids, and taxa with the prefix of a rank."""


@dataclass(frozen=True)
class Clues:
    """What is known about a table from outside it."""

    orientation: str | None = None
    usual_orientation: str | None = None
    """The orientation to take when nothing else settles it."""
    id_column: str | None = None
    kind: str | None = None
    named: frozenset[str] = frozenset()
    """The target, and whatever else the user says is not a measurement."""
    sheet_ids: frozenset[str] = frozenset()
    parent_ids: frozenset[str] = frozenset()
    """What may be the ids of parents, in tables of records."""
    sheet_columns: frozenset[str] = frozenset()
    expected: frozenset[str] = frozenset()
    """Ids and symbols of features."""
    missing: MissingCodes = field(default_factory=MissingCodes)
    left_out: frozenset[str] = frozenset()
    long_columns: tuple[str, ...] = ()
    """A long table's columns of the samples, the features and perhaps the values; or just "none"."""
    repeated_features: str | None = None


def id_texts(cells: pa.Array) -> list[str | None]:
    """A column of ids as text, with None for blanks. "NA" may be somebody's id."""
    if cells.type != pa.string():
        return as_text(cells)
    return [text or None for text in stripped(cells).to_pylist()]


def find_id_column(grid: Grid, clues: Clues) -> int | None:
    """The position of the column that names the rows, if any does."""
    if clues.id_column is not None:
        if clues.id_column not in grid.names:
            raise GenoframeError(f"It has no column '{clues.id_column}'. {suggest(clues.id_column, grid.names)}")
        return grid.names.index(clues.id_column)
    names = {j: grid.names[j] for j in sorted(grid.columns)}
    for certain in ("sampleid", "featureid", "iid"):
        if found := [j for j, name in names.items() if plain(name) == certain]:
            return found[0]
    id_like = [j for j, name in names.items() if is_id_name(name)]
    others = [
        j
        for j, name in names.items()
        if j not in id_like and name not in clues.named | clues.expected and not describes_samples(name)
    ]
    texts = {j: id_texts(grid.columns[j]) for j in (*id_like, *others)}
    distinct = [j for j, ids in texts.items() if len(set(ids)) == len(ids)]
    worded = [j for j in others if parse_numbers(pa.array(texts[j], pa.string()), grid.decimal or ".")[1].any()]
    if 0 in id_like or 0 in worded:
        # A first column of patients or symbols may repeat where a later one, of samples or probes, does not.
        return next((j for j in (0, *id_like) if j in distinct), 0)
    # Row numbers and Entrez ids look like counts, so they name the rows only if nothing better does.
    is_numbered = 0 in distinct and _are_digits(texts[0])
    better = id_like or [j for j in worded if j in distinct]
    known = clues.sheet_ids | clues.expected
    if is_numbered and not known.isdisjoint(texts[0]):
        # Row numbers match a sheet's plot numbers too, so a column of ids that also matches is not passed over.
        rival = next((j for j in better if j in distinct and not known.isdisjoint(texts[j])), 0)
        if texts[rival] != texts[0] and _are_digits(texts[rival]):
            raise GenoframeError(
                f"Both its first column, which may be row numbers, and '{names[rival]}' hold known ids. "
                f"Choose with --id-column '{names[rival]}' or --id-column '{names[0]}'."
            )
        return rival
    if better:
        return better[0]
    if is_numbered and (grid.columns[0].type == pa.string() or not names[0]):
        return 0
    return None


def _are_digits(ids: Iterable[str | None]) -> bool:
    return all(name and name.isdigit() for name in ids)


def settle_orientation(corner: str, rows: Sequence[str], columns: Sequence[str], clues: Clues) -> tuple[str, str]:
    """The orientation, and a note on what settled it if the user may doubt that. `corner` heads the ids of the rows."""
    if clues.orientation:
        return clues.orientation, ""
    orientation, clue, is_doubtful = _orientation(corner, rows, columns, clues)
    side = orientation.removeprefix("samples-in-")
    evidence = decide("orientation", orientation, f"Took the {side} as the samples, judging by {clue}.", "orientation")
    return orientation, evidence if is_doubtful else ""


def _orientation(corner: str, rows: Sequence[str], columns: Sequence[str], clues: Clues) -> tuple[str, str, bool]:
    """The orientation, the clue that settled it, and whether the user may doubt that."""

    def lean(count: Callable[[Iterable[str]], int]) -> int:
        """1 if the rows have clearly more of something, -1 if the columns have, else 0."""
        in_rows, in_columns = count(rows), count(columns)
        return (in_rows > 2 * in_columns) - (in_columns > 2 * in_rows)

    def among(known: frozenset[str]) -> int:
        """1 if the rows have clearly more of these ids, -1 if the columns have, else 0. Exact spellings come first."""
        if not known:
            return 0
        if exact := lean(lambda names: len(known.intersection(names))):
            return exact
        keys = set(map(respelled, known))

        def is_known(name: str) -> bool:
            return respelled(name) in keys or not known.isdisjoint(id_prefixes(name))

        if loose := lean(lambda names: sum(map(is_known, names))):
            return loose
        return lean(lambda names: len(known.intersection(sample_name(name) for name in names if "." in name)))

    def by_vote(vote: int) -> str:
        return SAMPLES_IN_ROWS if vote > 0 else SAMPLES_IN_COLUMNS

    # The sheet's ids lie along the samples. The target and the expected features lie along the other side.
    if vote := among(clues.sheet_ids) or -among(clues.named) or -among(clues.expected):
        return by_vote(vote), "the place of known ids and names", False
    if plain(corner) in FEATURE_IDS:
        return SAMPLES_IN_COLUMNS, f"the heading '{corner}'", True
    trait_rows, trait_columns = _sample_annotations(rows), _sample_annotations(columns)
    if trait_rows and not trait_columns:
        return SAMPLES_IN_COLUMNS, f"the row '{trait_rows[0]}'", True
    # Some portals head a column of genes "sample", meaning the row that the word stands in.
    may_head_its_row = len(rows) > len(columns) and (len(rows) > 1000 or plain(corner) in ("sample", "samples"))
    if plain(corner) in SAMPLE_IDS - {"id"} and (trait_columns or not may_head_its_row):
        return SAMPLES_IN_ROWS, f"the heading '{corner}'", corner != "sample_id"
    gene_columns = [columns[j] for j in screen_names(columns) if describes_features(columns[j])]
    if gene_columns and not trait_columns:
        return SAMPLES_IN_COLUMNS, f"the column '{gene_columns[0]}'", True
    if trait_columns and not gene_columns and not trait_rows and len(rows) <= max(1000, len(columns)):
        return SAMPLES_IN_ROWS, f"the column '{trait_columns[0]}'", True
    if vote := lean(_count_feature_ids):
        return by_vote(-vote), "the form of the features' ids", False
    if clues.usual_orientation:
        return clues.usual_orientation, "the custom for tables in memory", False
    if vote := among(clues.parent_ids):
        return by_vote(vote), "the parents that the records name", False
    if not rows:
        raise GenoframeError(
            "No column names its rows. Add one, or name it with --id-column; to number the rows as samples, "
            f"give --orientation {SAMPLES_IN_ROWS}."
        )
    sheet = " The sample sheet's ids match neither, or both." if clues.sheet_ids else ""
    model = " The expected features match neither, or both." if clues.expected else ""
    target = f" Neither has {listing(sorted(clues.named))}." if clues.named and not clues.sheet_ids else ""
    raise GenoframeError(
        f"Nothing says whether the samples are its {len(rows):,} rows ({listing(rows, 3)}) or its {len(columns):,} "
        f"columns ({listing(columns, 3)}).{sheet}{model}{target} Give a sample sheet with their ids (--samples), or "
        f"--orientation {SAMPLES_IN_ROWS} or {SAMPLES_IN_COLUMNS}."
    )


def _count_feature_ids(names: Iterable[str]) -> int:
    """The number of names in a form that only features' ids have, or 0 unless that is most of them."""
    found = np.asarray(pc.match_substring_regex(pa.array(names, pa.string()), _FEATURE_ID))
    return int(found.sum()) if 2 * found.sum() > len(found) else 0


def _sample_annotations(names: Sequence[str]) -> list[str]:
    """The names of sample annotations. Samples may be called batch_1 or patient-a too, but then most of them are."""
    annotations = [names[i] for i in screen_names(names) if describes_samples(names[i])]
    if 2 * len(annotations) > len(names):
        return []
    return [name for name in annotations if not re.search(r"\d", name)]
