"""Reads a pedigree: its header, its three columns, and what stands for an unknown parent.

The columns are known by names such as `id`, `sire` and `dam`, or are the first three if no other may hold a parent. An
unknown parent is empty, `0`, `NA`, `unknown`, a mark such as `.`, or a negative number; unknown-parent groups get no
effect. Rows may come in any order and may repeat, and a known parent overrides an unknown one. A parent of several that
has no row and no data, and is unlike the others, as `OP` or `9999` is, stops the run.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import pyarrow as pa

from ..base.columns import as_text, word_set
from ..base.decisions import decide, deciding
from ..base.errors import GenoframeError, listing, suggest
from ..base.locations import is_location
from ..io.cells import NO_NUMBER
from ..io.files import blaming, run_reader
from ..io.ids import match_rest, positions
from ..io.names import BREEDERS_IDS, FATHERS, MOTHERS, SAMPLE_IDS, describes_samples, plain, respelled
from ..io.tables import read_table

Pair = tuple[str | None, str | None]
Parents = dict[str, Pair]
Columns = dict[str, list[str | None]]

MOST_PLACEHOLDERS = 3
"""A pedigree with more names that lack a serial number is taken to name some individuals in words."""
_NAME_THE_COLUMNS = "Check that it is the pedigree, and call those columns id, sire and dam."
_OR_STATE = "Or name the three columns with --pedigree-columns."
_UNKNOWN = word_set("op open openpollinated unk unkn unknown upg mix pmx polymix bulk phantom dummy missing")
"""Words for unknown parents that breeders number, as they do real ones. Nothing but the word tells the two apart."""
# Negative numbers stand for groups of unknown parents.
_is_code = re.compile(r"0+(\.0)?|-\d+|\W+").fullmatch
_is_number = re.compile(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?").fullmatch
_is_fraction = re.compile(r"-?\d+[.,]\d+").fullmatch
_is_nines = re.compile(r"9{3,}").fullmatch
_NO_NAME = frozenset(NO_NUMBER)


def read_parents(
    source: Any, samples: Collection[str] = (), notes: list[str] | None = None, stated: Sequence[str] = ()
) -> Parents:
    """Each individual's two parents. `samples` are the data's ids, and `stated` any columns that the user named."""
    notes = [] if notes is None else notes
    with blaming(source):
        words = FATHERS | MOTHERS | {"iid"}
        with deciding():
            content = run_reader(source, as_table=True, header_words=words) if is_location(source) else source
        in_data = set(map(_key, samples))
        columns = _below_header(read_table(content), in_data, notes)
        own, sire, dam = _stated_columns(list(columns), stated) if stated else _id_sire_and_dam(columns, in_data)
        if not stated:
            evidence = "Their names or their order show it, and no other column may hold the individuals or a parent."
            is_named = plain(sire or "") in FATHERS and plain(dam or "") in MOTHERS
            chosen = [own, sire or "none", dam or "none"]
            decide("pedigree's columns", chosen, evidence, "pedigree_columns", is_routine=is_named)
        unknown: list[str | None] = [None] * len(columns[own])
        sires, dams = (columns[name] if name else unknown for name in (sire, dam))
        ids, sires, dams = _without_codes(columns[own], sires, dams, samples=samples)
        if not sire or not dam:
            notes.append(f"The pedigree has one column of parents, '{sire or dam}'. The others are taken as unknown.")
        parents = _merged(ids, _as_ids(sires, ids), _as_ids(dams, ids))
        if not any(map(any, parents.values())):
            raise GenoframeError(f"It names no parent of any '{own}'. Check that it is the right file.")
        parents = _spelled_as(parents, list(samples))
        # Only the data can tell a parent that has no row from a placeholder.
        if samples:
            _refuse_placeholders(parents, samples)
        return parents


def _is_name(text: str) -> bool:
    """Whether a cell names an individual, and is no code for an unknown one."""
    return text not in _NO_NAME and not _is_code(text)


def _number(name: str) -> str:
    """One key for 125, 00125 and 125.0, which is what becomes of a column of numbers that has missing values."""
    return re.sub(r"^0*(\d+?)(\.0)?$", r"\1", name)


def _key(name: str) -> str:
    """One key for the spellings of an id."""
    return _number(name if _is_number(name) else respelled(name))


def _form(name: str) -> str:
    """What the names of one series share: Tree0 for Tree7 and Tree125."""
    return re.sub(r"\d+", "0", name)


def _is_headless(names: Collection[str]) -> bool:
    """Whether these are the names that the reader makes up for a file with no header."""
    return list(names) == [f"column_{number + 1}" for number in range(len(names))]


def _below_header(table: pa.Table, in_data: set[str], notes: list[str]) -> Columns:
    """The columns as text, under their header if the reader knew none of its words and so left it among the rows.

    A header's cells occur nowhere else, in the file or in the data. An individual's row of that sort would be related
    to nobody, so no estimate can be lost with it.
    """
    columns = {name: as_text(table[name]) for name in table.column_names}
    rows = list(zip(*columns.values(), strict=True))
    if not _is_headless(columns):
        first = table.column_names[0]
        as_parents = {cell for row in rows for cell in row[1:]}
        if first and (_key(first) in in_data or first in as_parents) and plain(first) not in SAMPLE_IDS:
            # The reader took an individual's row for the header, for a parent with a name such as P1.
            return {f"column_{place}": [name, *cells] for place, (name, cells) in enumerate(columns.items(), 1)}
        return columns
    # A title fills fewer cells than a header.
    start = next((number for number, row in enumerate(rows) if sum(map(bool, row)) > 2), 0)
    header = rows[start]
    rest = [row for row in rows if row != header]
    headings = list(filter(None, header))
    others = {cell for row in rest for cell in row if cell}
    if not rest or not all(map(_is_name, headings)) or set(map(_form, headings)) <= set(map(_form, others)):
        return columns
    above = {cell for row in rows[:start] for cell in row if cell}
    below = {cell for row in rest[start:] for cell in row if cell}
    individuals = in_data | set(map(_key, below))
    if not individuals.isdisjoint(map(_key, {*headings, *above})) or above & set(headings):
        return columns
    notes.append(f"The pedigree's row '{', '.join(headings)}' names no known individual, and was read as its header.")
    names = [name if name and header.count(name) == 1 else old for name, old in zip(header, columns, strict=True)]
    return {name: [row[place] for row in rest[start:]] for place, name in enumerate(names)}


def _stated_columns(names: list[str], stated: Sequence[str]) -> tuple[str, str | None, str | None]:
    """The columns of the individual, the sire and the dam, which the user gave by name, number or as "none"."""
    known: dict[str, str | None] = {str(place): name for place, name in enumerate(names, 1)}
    known |= {"none": None} | dict(zip(names, names, strict=True))
    for entry in map(str, stated):
        if entry not in known:
            raise GenoframeError(f"It has no column '{entry}'. {suggest(entry, names)}")
    found = [known[str(entry)] for entry in stated]
    if len(set(found)) != 3 or len(found) != 3 or not found[0]:
        raise GenoframeError("--pedigree-columns takes three different columns: the individual, its sire and its dam.")
    return found[0], found[1], found[2]


def _id_sire_and_dam(columns: Columns, in_data: set[str]) -> tuple[str, str | None, str | None]:
    """Find the columns of the individual, the sire and the dam. A parent that the file lacks is None."""
    names = list(columns)
    values = {name: {_key(text) for text in set(cells) if text and _is_name(text)} for name, cells in columns.items()}
    sires, dams = ([name for name in names if plain(name) in side] for side in (FATHERS, MOTHERS))
    named = [name for name in names if plain(name) in SAMPLE_IDS | BREEDERS_IDS]
    named.sort(key=lambda name: plain(name) != "iid")
    if not sires and not dams:
        if named and not {"fid", "sex"}.isdisjoint(map(plain, names[:3])):
            # PLINK's readers leave out the columns of parents if all are unknown.
            return named[0], None, None
        return _by_position(columns, values, in_data)

    sides = [*sires, *dams]
    before = names[min(map(names.index, sides)) - 1]
    candidates = [name for name in (*named, before, *names) if name not in sides]
    if not candidates:
        raise GenoframeError("A pedigree needs three columns: the individual, its sire and its dam.")
    individuals = in_data or set[str]().union(*(values[name] for name in sides))
    own = next((name for name in candidates if values[name] & individuals), candidates[0])
    listed = values[own] | in_data
    sire, dam = (_sole_parent(side, columns, values, listed) for side in (sires, dams))
    if sire and dam:
        return own, sire, dam
    others = [name for name in names if name not in (own, *sides, *named) and not describes_samples(name)]
    other = _other_parent(sire or dam or "", others, values, own, listed)
    return own, sire or other, dam or other


def _sole_parent(names: list[str], columns: Columns, values: dict[str, set[str]], listed: set[str]) -> str | None:
    """The column that holds the parents, among the `names` of sires' columns or among those of dams'."""
    holding = [name for name in names if values[name] & listed] or [name for name in names if values[name]] or names
    if any(columns[name] != columns[holding[0]] for name in holding):
        raise GenoframeError(f"Its columns {listing(holding)} could each hold the same parent. Keep one. {_OR_STATE}")
    return next(iter(holding), None)


def _are_mostly_fractions(values: set[str]) -> bool:
    return 2 * sum(1 for value in values if _is_fraction(value)) > len(values)


def _may_be_parents(values: set[str], ids: set[str]) -> bool:
    """Whether `values` could be parents of `ids`. Numbers cannot if they are measurements, or the ids are words."""
    if not all(map(_is_number, values)):
        return True
    if _are_mostly_fractions(values):
        return any(map(_is_fraction, ids))
    return bool(values) and any(map(_is_number, ids))


def _other_parent(first: str, others: list[str], values: dict[str, set[str]], own: str, listed: set[str]) -> str | None:
    """The column of the second parent, if any, where only the first has a known name."""
    names = list(values)
    linked = [name for name in others if values[name] & listed and values[name] != values[own]]
    beside = [name for name in others if abs(names.index(name) - names.index(first)) == 1]
    forms = set(map(_form, listed))
    if len(names) > 3 and forms.issuperset(map(_form, values[first])):
        # In a wider sheet whose parents are named as the individuals are, labels of another form are no parents.
        beside = [name for name in beside if not forms.isdisjoint(map(_form, values[name]))]
    rivals = linked or [name for name in beside if _may_be_parents(values[name], values[own])]
    if not rivals:
        return None
    # A column of grandsires shares values with that of sires, and any small numbers may equal some ids.
    found = values[rivals[0]]
    if len(linked) == 1 and found.isdisjoint(values[first]) and not all(map(_is_number, found)):
        return linked[0]
    raise GenoframeError(
        f"Its column '{first}' holds one parent, and {listing(rivals)} may hold the other. Call the columns of parents "
        f"sire and dam; if only one parent is known, add an empty column for the other. {_OR_STATE}"
    )


def _by_position(columns: Columns, values: dict[str, set[str]], in_data: set[str]) -> tuple[str, str, str]:
    """The columns of the individual, the sire and the dam by their usual order, where no name shows them.

    The values must bear that order out: parents are individuals too, and are no measurements.
    """
    names = list(columns)
    if len(names) < 3:
        raise GenoframeError("A pedigree needs three columns: the individual, its sire and its dam.")
    if _is_fam(list(columns.values())):
        return names[1], names[2], names[3]
    first, later = names[:3], names[3:]
    own = names[0]
    for name in first:
        # Individuals are never fewer than their sires, or than their dams.
        if len(values[name]) > len(values[own]) and len(values[name] & in_data) > len(values[own] & in_data):
            own = name
    sire, dam = (name for name in first if name != own)
    # How many of a column's values occur in other columns.
    links = {name: sum(len(values[name] & values[other]) for other in names if other != name) for name in names}
    unlinked = [name for name in first if values[name] and not links[name]]
    rivals = [name for name in later if links[name] > 1]
    if not _is_headless(names):
        # The usual order is a convention of files with no header only.
        rivals += [name for name in later if len(values[name]) > 1 and _may_be_parents(values[name], values[own])]
    are_fractions = {name: _are_mostly_fractions(values[name]) for name in first}
    is_measured = (are_fractions[sire] or are_fractions[dam]) and not are_fractions[own]
    if is_measured or (unlinked and rivals) or (own != names[0] and later):
        instead = f", which may be in {listing(dict.fromkeys(rivals))}" if rivals else ""
        raise GenoframeError(
            f"Nothing shows that its first columns ({listing(first)}) are the individual, its sire and its "
            f"dam{instead}. {_NAME_THE_COLUMNS} {_OR_STATE}"
        )
    return own, sire, dam


def _is_fam(columns: list[list[str | None]]) -> bool:
    """Whether these are PLINK's columns under no header: family, individual, father, mother, sex and phenotype."""
    if len(columns) < 6 or not set(columns[4]) <= {"0", "1", "2", "-9", None}:
        return False
    families, ids, fathers, mothers = columns[:4]
    # A column of sires would have founders' unknown ones, and repeats.
    if not all(name and not _is_code(name) for name in ids) or 2 * len(set(ids)) <= len(ids):
        return False
    parents = {name for name in (*fathers, *mothers) if name and not _is_code(name)}
    n_listed = len(parents.intersection(ids))
    return not parents or n_listed >= max(1, len(parents.intersection(families)))


def _without_codes(*columns: list[str | None], samples: Collection[str]) -> list[list[str | None]]:
    """The ids, sires and dams with None for each usual code of an unknown parent, unless it is a sample's id."""
    ids, sires, dams = columns
    as_parents = {*sires, *dams}
    codes = {text for text in {*ids, *as_parents} if not text or not _is_name(text)}
    for code in sorted(set(samples) & codes & set(ids)):
        row = ids.index(code)
        # Nobody is their own parent, so there it is a code.
        if code in (sires[row], dams[row]):
            continue
        if code in as_parents and as_parents & codes == {code}:
            raise GenoframeError(
                f"As a parent, '{code}' may be the sample of that name, or stand for an unknown parent. Leave unknown "
                "parents empty, or rename the sample."
            )
        codes.remove(code)
    return [[None if text in codes else text for text in column] for column in columns]


def _as_ids(parents: list[str | None], ids: list[str | None]) -> list[str | None]:
    """A column of parents, with each number spelled as the column of `ids` spells it, and otherwise without ".0"."""
    known = set(filter(None, ids))
    spelled = {_number(name): name for name in sorted(known)}

    def as_id(name: str | None) -> str | None:
        if not name or name in known:
            return name
        return spelled.get(_number(name), re.sub(r"^(\d+)\.0$", r"\1", name))

    return list(map(as_id, parents))


def _merged(ids: list[str | None], sires: list[str | None], dams: list[str | None]) -> Parents:
    """One pair for each individual. A row that leaves a parent unknown does not contradict one that names it."""
    parents: Parents = {}
    clashes = set()
    for name, sire, dam in zip(ids, sires, dams, strict=True):
        if not name:
            continue
        old_sire, old_dam = parents.get(name, (None, None))
        pair = parents[name] = (old_sire or sire, old_dam or dam)
        # One parent, written once on each side, is no evidence of selfing.
        is_made_selfed = pair[0] == pair[1] and pair not in ((sire, dam), (old_sire, old_dam))
        if sire not in (None, pair[0]) or dam not in (None, pair[1]) or is_made_selfed:
            clashes.add(name)
    if clashes:
        raise GenoframeError(f"It gives different parents for {listing(sorted(clashes))}. Keep one row of each.")
    return parents


def _spelled_as(parents: Parents, ids: list[str]) -> Parents:
    """The pedigree with the data's spelling of each id that R or a spreadsheet has respelled in one of the two."""
    known = sorted({name for child, pair in parents.items() for name in (child, *pair) if name})
    found = positions(ids, known)
    names: dict[Any, Any] = {known[found[row]]: ids[row] for row in match_rest(found, ids, known, respelled)}
    return {
        names.get(child, child): (names.get(sire, sire), names.get(dam, dam)) for child, (sire, dam) in parents.items()
    }


def _refuse_placeholders(parents: Parents, samples: Collection[str]) -> None:
    """Stop at a parent that may be a word for "unknown", such as OP or 9999, which would make strangers half sibs.

    It has several offspring, no row and no data, and stands out from the other parents. So may a real one.
    """
    listed = {*parents, *samples}
    n_offspring = Counter(name for pair in parents.values() for name in set(pair) if name)
    unlisted = n_offspring.keys() - listed
    listed_forms = set(map(_form, listed))
    forms = Counter(map(_form, unlisted))
    # Zeros and nines are fillers, unless the name is one of a series.
    unnumbered = set()
    for name in n_offspring:
        has_only_fillers = forms[_form(name)] == 1 and not re.search("[1-8]", name)
        if _is_nines(name) or not re.search(r"\d", name) or has_only_fillers:
            unnumbered.add(name)
    are_exceptions = len(set(map(plain, unnumbered))) <= min(MOST_PLACEHOLDERS, len(n_offspring) - len(unnumbered))
    are_most_listed = 2 * len(unlisted) < len(n_offspring)
    selfed = {sire for sire, dam in parents.values() if sire == dam}
    sires, dams = ({pair[side] for pair in parents.values()} - {None} for side in (0, 1))
    odd = []
    for name in sorted(unlisted):
        if n_offspring[name] < 2 or (_form(name) in listed_forms and not _is_nines(name)):
            continue
        is_mated_to_all = (sires == {name} and len(dams) > 1) or (dams == {name} and len(sires) > 1)
        is_odd_word = name in unnumbered and (are_exceptions or is_mated_to_all or name in selfed)
        is_odd_gap = are_most_listed and (len(unlisted) <= MOST_PLACEHOLDERS or name in selfed)
        if is_odd_word or is_odd_gap or re.sub(r"\d", "", plain(name)) in _UNKNOWN:
            odd.append(name)
    if odd:
        named = listing(f"'{name}' ({n_offspring[name]:,} offspring)" for name in odd)
        raise GenoframeError(
            f"These parents have no row and no data, and are unlike the others: {named}. If one stands for an unknown "
            "parent, write 0 in its place. If it is one individual, give it a row of its own, with 0 as its parents."
        )
