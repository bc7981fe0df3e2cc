"""Records that are not of the genotyped samples themselves, but of their hybrids or their progeny."""

from collections.abc import Collection, Iterable
from itertools import combinations

import pyarrow as pa

from ..base.columns import repeated
from ..base.errors import counted, listing
from .cells import tidy_column, typed
from .names import FATHERS, MOTHERS, plain
from .orientation import id_texts
from .sheets import bare_ids, holds_whole_numbers, id_columns, is_place


def cross_id(female: str | None, male: str | None) -> str:
    """The id of a hybrid, such as "A x B", with "?" for an unknown parent."""
    return f"{female or '?'} x {male or '?'}"


def parent_columns(sheet: pa.Table, ids: Collection[str], named: Collection[str] = ()) -> list[str]:
    """Two columns in which most rows name one of the samples, and which are no rival numberings of the rows; or none.

    `named` are the columns that the user has given a role.
    """
    columns = {
        name: texts for name, texts in _id_cells(sheet).items() if 2 * sum(text in ids for text in texts) > len(sheet)
    }
    for pair in combinations(columns, 2):
        first, second = (columns[name] for name in pair)
        are_named = all(name in named or plain(name) in FATHERS | MOTHERS for name in pair)
        # Two numberings overlap, and the two sides of a factorial do not. In a diallel, names repeat on both.
        are_apart = 4 * len(set(first) & set(second)) <= min(len(set(first)), len(set(second)))
        are_words = all(repeated(texts) and not all(map(str.isdigit, texts)) for texts in (first, second))
        if are_named or are_apart or are_words:
            return list(pair)
    return []


def possible_parents(sheets: Iterable[pa.Table]) -> frozenset[str]:
    """All that may be the id of a parent, which shows which way round the data lie if nothing else does."""
    return frozenset(text for one in sheets for texts in _id_cells(one).values() if repeated(texts) for text in texts)


def _id_cells(sheet: pa.Table) -> dict[str, list[str]]:
    """The cells of the columns of text or whole numbers, other than places in a field."""
    return {
        name: [*filter(None, id_texts(sheet[name]))]
        for name in sheet.column_names
        if name != "sample_id" and not is_place(name) and _may_hold_ids(sheet[name])
    }


def _other_ids(sheet: pa.Table) -> list[str | None]:
    """The cells of every column that may be meant for the samples' own ids. A progeny's parents are not."""
    names = (name for name in sheet.column_names if plain(name) not in FATHERS | MOTHERS)
    return [text for name in names if _may_hold_ids(sheet[name]) for text in id_texts(sheet[name])]


def _may_hold_ids(column: pa.ChunkedArray) -> bool:
    return bool(column.type == pa.string()) or holds_whole_numbers(column)


def of_relatives(
    ids: list[str], sheet: pa.Table, chosen: str | None, named: Collection[str], notes: list[str]
) -> pa.Table | None:
    """A sheet that could not be joined to the samples `ids`, as records. None if it seems meant to be joined.

    Only a run knows whether it has parents or a pedigree to link such records by, and it stops if it has neither.
    """
    if not (candidates := id_columns(sheet, chosen)):
        return None
    parents = parent_columns(sheet, set(ids), named)
    key = next(iter(candidates))
    possible_ids = list(candidates[key])
    if not chosen:
        possible_ids += _other_ids(sheet)
    if parents and chosen is None:
        # No column holds the hybrids' ids, which are made from those of their parents.
        key = ""
        owners = list(map(cross_id, *(id_texts(sheet[name]) for name in parents)))
        notes.append(f"The records seem to be of hybrids, as these columns each name samples: {listing(parents)}.")
    elif bare_ids(filter(None, ids)).isdisjoint(bare_ids(possible_ids)):
        owners = list(map(str, candidates[key]))
        notes.append(f"None of the {counted(len(sheet), 'record')} is of a genotyped sample, going by '{key}'.")
    else:
        return None
    first = sheet.column_names[0]
    columns = {"sample_id": pa.array(owners)}
    for name in sheet.column_names:
        if name in (key, "sample_id"):
            continue
        # The reader keeps the first column as text, in case it holds the ids.
        is_kept_text = name == first and name not in parents and sheet[name].type == pa.string()
        columns[name] = tidy_column(typed(sheet[name].combine_chunks()) if is_kept_text else sheet[name])
    records = pa.table(columns)
    return records.filter([name is not None for name in candidates[key]]) if key else records
