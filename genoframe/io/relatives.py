"""Records that are not of the genotyped samples themselves, but of their hybrids or their progeny."""

from collections.abc import Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from ..base.columns import is_number_type, repeated
from ..base.errors import counted, listing
from .cells import tidy_column, typed
from .names import plain
from .orientation import id_texts
from .sheets import _is_place, id_columns


def cross_id(female: str | None, male: str | None) -> str:
    return f"{female or '?'} x {male or '?'}"


def parent_columns(sheet: pa.Table, ids: Collection[str]) -> list[str]:
    """The columns in which most rows name one of the samples, unless they may be rival numberings of the rows."""
    columns = {
        name: texts for name, texts in _id_cells(sheet).items() if 2 * sum(text in ids for text in texts) > len(sheet)
    }
    # A parent has several crosses or, in a short list, is at least not among the other side's.
    are_apart = not repeated(text for texts in columns.values() for text in set(texts))
    return [name for name, texts in columns.items() if are_apart or repeated(texts)]


def possible_parents(sheets: Iterable[pa.Table]) -> frozenset[str]:
    """All that may be the id of a parent, which shows which way round the data lie if nothing else does."""
    return frozenset(text for one in sheets for texts in _id_cells(one).values() if repeated(texts) for text in texts)


def _id_cells(sheet: pa.Table) -> dict[str, list[str]]:
    """The cells of the columns of text or whole numbers, other than places in a field."""
    return {
        name: [*filter(None, id_texts(sheet[name]))]
        for name in sheet.column_names
        if name != "sample_id" and not _is_place(name) and _may_hold_ids(sheet[name])
    }


def _may_hold_ids(column: pa.ChunkedArray) -> bool:
    if is_number_type(column.type):
        return bool(pc.all(pc.equal(pc.floor(column), column)).as_py())
    return bool(column.type == pa.string())


def of_relatives(ids: list[str], sheet: pa.Table, chosen: str | None, notes: list[str]) -> pa.Table | None:
    """A sheet that could not be joined to the samples `ids`, as records. None if it seems meant to be joined.

    Only a run knows whether it has parents or a pedigree to link such records by, and it stops if it has neither.
    """
    if not (candidates := id_columns(sheet, chosen)):
        return None
    parents, key = parent_columns(sheet, set(ids)), next(iter(candidates))
    if len(parents) > 1 and chosen is None:
        key, owners = "", [*map(cross_id, *(id_texts(sheet[name]) for name in parents[:2]))]
        notes.append(f"The records seem to be of hybrids, as these columns each name samples: {listing(parents)}.")
    elif _bare(ids).isdisjoint(_bare(candidates[key])):
        owners = list(map(str, candidates[key]))
        notes.append(f"None of the {counted(len(sheet), 'record')} is of a genotyped sample, going by '{key}'.")
    else:
        return None
    first, columns = sheet.column_names[0], {"sample_id": pa.array(owners)}
    for name in (name for name in sheet.column_names if name not in (key, "sample_id")):
        # The reader keeps the first column as text, in case it holds the ids.
        is_kept_text = name == first and name not in parents and sheet[name].type == pa.string()
        columns[name] = tidy_column(typed(sheet[name].combine_chunks()) if is_kept_text else sheet[name])
    records = pa.table(columns)
    return records.filter([name is not None for name in candidates[key]]) if key else records


def _bare(ids: Collection[str | None]) -> set[str]:
    """Without the case, punctuation and leading zeros that a spreadsheet may change."""
    return {plain(name).lstrip("0") for name in ids if name}
