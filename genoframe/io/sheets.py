"""Joins a sample sheet to the samples, by id as text.

The ids are the column that matches the samples. Where plot or row numbers match too, a name such as `Genotype` settles
it, unless that is `id` or `entry`, or the rival has no name. Ids that are left over may match one to one in another
letter case, as R respells them, or without a file's folder and ending. Rows of one id are merged if they agree. If most
ids repeat, as in GDC's clinical.tsv, the columns in which their rows differ are left out, unless the run names one.
Where the sheet and the data file disagree on a column, the sheet wins. If PLINK's IIDs repeat between families, samples
are named `FID_IID`.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Array
from ..base.columns import as_text, cells_of, folded, is_number_type, repeated, with_column, word_set, words_of
from ..base.decisions import decide
from ..base.errors import GenoframeError, counted, listing, suggest
from .cells import tidy_column, typed
from .codes import MissingCodes, without_plink_codes
from .ids import match_rest, positions
from .names import BREEDERS_IDS, FATHERS, MOTHERS, SAMPLE_IDS, id_prefixes, plain, respelled, sample_name
from .orientation import id_texts
from .reader_results import BY_POSITION

_NAMELESS = "column_1"
_PLACES = word_set("plot row range col column rep replicate block record obs env environment location year")
_IDS = SAMPLE_IDS | BREEDERS_IDS | {"gen", "germplasm"}
_PARENTS = FATHERS | MOTHERS
_COUNTERS = word_set("id entry")
"""Names for ids that are also given to a table's own numbering."""
_VIAL, _SAMPLE, _PATIENT = range(3)
"""The places of a barcode's parts in the result of `id_prefixes`."""
ID_MATCHINGS = ("exact", "loose")
RIVAL_SHARE = 0.8
"""A column that matches this share of the samples that the best one does is its rival."""


@dataclass
class Joining:
    """What the joins of one data file's sheets share. Where an id has several rows, the `needed` columns must agree."""

    notes: list[str]
    codes: MissingCodes = field(default_factory=MissingCodes)
    needed: Collection[str] = ()
    target: str | None = None
    id_matching: str | None = None
    unmatched: list[pa.Table] = field(default_factory=list)
    """Each sheet's rows that match no sample."""
    key_evidence: list[str] = field(default_factory=list)
    """The notes on which column a sheet was joined by."""
    spelling_evidence: list[str] = field(default_factory=list)
    """The notes on ids that were matched in another spelling."""

    def note(self, text: str, evidence: list[str]) -> None:
        """Add a note for the user, and keep it as `evidence` for a decision."""
        self.notes.append(text)
        evidence.append(text)

    def report(self, keys: list[str], chosen: list[str | None]) -> None:
        """Report how the sheets were joined. A sheet with no ids has the empty name among the `keys`."""
        if any(key and not given for key, given in zip(keys, chosen, strict=True)):
            evidence = " ".join(self.key_evidence) or "It matches the samples' ids, and has no rival."
            decide("sheet's ids", keys[0] if len(keys) == 1 else keys, evidence, "sheet_id")
        if self.id_matching is None and self.spelling_evidence:
            decide("matching of ids", "loose", " ".join(self.spelling_evidence), "id_matching")
        elif self.id_matching is None and any(keys):
            decide("matching of ids", "exact", "No id needs another spelling.", "id_matching", is_routine=True)


def _stems(name: str) -> set[str]:
    """A column's plain name, with and without an ending such as "id" or "no"."""
    return {plain(name).removesuffix(ending) for ending in ("", "id", "name", "no", "nr", "number", "code")}


def _is_id(name: str) -> bool:
    """Whether a column is named like one of ids, as `Genotype`, `animal_no` and `germplasmName` are."""
    return not _stems(name).isdisjoint(_IDS)


def is_place(name: str) -> bool:
    """Whether a column is named for a part of a trial's design, such as the plot, the block or the year."""
    return not _PLACES.isdisjoint(words_of(name))


def id_columns(sheet: pa.Table, chosen: str | None) -> dict[str, list[str | None]]:
    """The columns that may hold ids by their name, place or type, as text, the likeliest first."""
    if sheet.schema.metadata == BY_POSITION:
        return {}
    if chosen is not None:
        if chosen not in sheet.column_names:
            raise GenoframeError(f"It has no column '{chosen}'. {suggest(chosen, sheet.column_names)}")
        return {chosen: id_texts(sheet[chosen])}
    first = sheet.column_names[0]
    if certain := [name for name in sheet.column_names if plain(name) == "iid"]:
        return {certain[0]: id_texts(sheet[certain[0]])}
    names = [
        column.name
        for column in sheet.schema
        if column.name == first or _is_id(column.name) or column.type == pa.string()
    ]
    # Where mainly the parents are genotyped, their column matches more samples than the true one.
    names = [name for name in names if plain(name) not in _PARENTS] or names
    names.sort(key=lambda name: (plain(name) != "sampleid", plain(name) not in SAMPLE_IDS))
    return {name: id_texts(sheet[name]) for name in names}


def join_sheet(samples: pa.Table, sheet: pa.Table, chosen: str | None, joining: Joining) -> tuple[pa.Table, str]:
    """`samples` with the sheet's columns, null where a sample has no row; and the sheet's column of ids, or ""."""
    notes = joining.notes
    ids = cells_of(samples, "sample_id")
    if sheet.schema.metadata == BY_POSITION:
        if sheet.num_rows != len(ids):
            raise GenoframeError(
                f"It describes {counted(sheet.num_rows, 'sample')}, but the data has {len(ids):,}. "
                "Give the file that belongs to the data."
            )
        notes.append("The sheet has no ids, so its values were given to the samples in the order of the data file.")
        key = ""
        rows = np.arange(len(ids))
    else:
        key, keys, rows = _find_rows(samples, sheet, chosen, joining)
        sheet = _merge_repeated_rows(sheet, key, keys, rows, joining.needed, notes)
        samples = _with_patients(samples, keys, rows, notes)
        sheet = _annotations(sheet, key, samples, joining)
        table = _with_ids(sheet, _owners(ids, keys, rows))
        is_matched_or_blank = pc.is_in(table["sample_id"], pa.array([*ids, None], pa.string()))
        joining.unmatched.append(table.filter(pc.invert(is_matched_or_blank)))
    taken = pa.array(rows, mask=rows < 0)
    replaced = []
    for name in sheet.column_names:
        column = tidy_column(sheet[name]).take(taken)
        if name == "sample_id":
            name = "sheet_sample_id"
        elif name in samples.column_names:
            before, after = as_text(samples[name]), as_text(column)
            if all(new in (None, old) for old, new in zip(before, after, strict=True)):
                continue
            if any(old not in (None, new) for old, new in zip(before, after, strict=True)):
                replaced.append(name)
        samples = with_column(samples, name, column)
    if replaced:
        notes.append(f"The sheet and the data file differ in {listing(replaced)}; the sheet's values are used.")
    return samples, key


def _annotations(sheet: pa.Table, key: str, samples: pa.Table, joining: Joining) -> pa.Table:
    """The sheet without its columns of ids, and with PLINK's codes for missing values blanked."""
    first = sheet.column_names[0]
    if first != key and sheet[first].type == pa.string():
        # The reader kept it as text in case it held the ids.
        sheet = with_column(sheet, first, typed(sheet[first].combine_chunks()))
    dropped = [key]
    if "FID" in samples.column_names and _fid_column(sheet) == "FID":
        dropped.append("FID")
    sheet = sheet.drop_columns(dropped)
    if plain(key) != "iid":
        return sheet
    return without_plink_codes(sheet, joining.codes, joining.target, joining.needed, joining.notes)


def _owners(ids: list[str], keys: list[str | None], rows: Array) -> list[str | None]:
    """Each row's id, spelled as the data spell it if they have it."""
    spellings = {keys[row]: name for name, row in zip(ids, rows.tolist(), strict=True) if row >= 0}
    return [spellings.get(key, key) for key in keys]


def _with_ids(annotations: pa.Table, ids: list[str | None]) -> pa.Table:
    """A sheet's columns after `ids`, which become `sample_id`. Its own column of that name is renamed."""
    columns = {
        "sheet_sample_id" if name == "sample_id" else name: tidy_column(annotations[name])
        for name in annotations.column_names
    }
    return pa.table({"sample_id": pa.array(ids, pa.string()), **columns})


def join_records(samples: pa.Table, sheet: pa.Table, chosen: str | None, joining: Joining) -> tuple[pa.Table, str]:
    """A table with any number of rows for an individual, under `sample_id`; and the sheet's column of ids."""
    if sheet.schema.metadata == BY_POSITION:
        raise GenoframeError("It has no ids, so it cannot hold records. Give it with --samples.")
    key, keys, rows = _find_rows(samples, sheet, chosen, joining, are_records=True)
    annotations = _annotations(sheet, key, samples, joining)
    records = _with_ids(annotations, _owners(cells_of(samples, "sample_id"), keys, rows))
    if nameless := records["sample_id"].null_count:
        joining.notes.append(f"Left out {counted(nameless, 'record')} with no '{key}'.")
    return records.filter(records["sample_id"].is_valid()), key


def _fid_column(sheet: pa.Table) -> str | None:
    """The name of the sheet's column of PLINK's family ids, if it has one."""
    return next((name for name in sheet.column_names if plain(name) == "fid"), None)


def _find_rows(
    samples: pa.Table,
    sheet: pa.Table,
    chosen: str | None,
    joining: Joining,
    are_records: bool = False,
) -> tuple[str, list[str | None], Array]:
    """The column that the sheet joins on, its ids, and each sample's row."""
    ids = cells_of(samples, "sample_id")
    notes = joining.notes
    is_loose = joining.id_matching != "exact"
    noun = "table of records" if are_records else "sheet"
    columns = id_columns(sheet, chosen)
    likeliest = next(iter(columns))
    unlikely = {}
    if plain(likeliest) == "iid":
        columns[likeliest], ids = _plink_keys(samples, sheet, columns[likeliest])
    elif chosen is None and any(respelled(name).isdigit() for name in ids):
        # Numbered samples may be in any column of whole numbers, whatever it is called.
        has_role = {*columns, *joining.needed}
        unlikely = {name: id_texts(sheet[name]) for name in _whole_columns(sheet) if name not in has_role}
    columns |= unlikely
    written = dict(columns)
    if are_records and is_loose:
        columns = {name: _one_spelling(keys, ids) for name, keys in columns.items()}

    # For each candidate column, each sample's row, or -1.
    found = {name: positions(ids, keys) for name, keys in columns.items()}
    loose: dict[str, list[int]] = {name: [] for name in columns}
    if is_loose:
        for name, keys in columns.items():
            for spelling in (_sample_key, _caseless_key):
                loose[name] += match_rest(found[name], ids, _without_repeats(keys), spelling)
    _match_prefixes(found, ids, columns)
    if all((rows < 0).all() for rows in found.values()):
        # A sheet of patients joins through the column that a sheet of samples has brought.
        shared = [name for name in columns if name in samples.column_names and plain(name) in SAMPLE_IDS]
        found |= {name: positions(as_text(samples[name]), columns[name]) for name in shared}
        if not shared and "Sample Name" in samples.column_names:
            found = {name: positions(as_text(samples["Sample Name"]), keys) for name, keys in columns.items()}

    key = _best_column(found, columns, are_records)
    rows, keys = found[key], columns[key]
    if (rows < 0).all():
        raise GenoframeError(_no_match(ids, key, keys))
    if key in ids and key not in keys:
        raise GenoframeError(f"It starts with the sample '{key}', so it has no header. Add a line of column names.")
    # Some numbers match numbered samples in any sheet, even if its true ids match none.
    is_partial = key in unlikely and np.mean(rows >= 0) < RIVAL_SHARE
    is_plot = are_records and is_place(key) and _are_numbers(keys) and not all(map(is_place, columns))
    if chosen is None and (is_partial or is_plot):
        raise GenoframeError(
            f"The numbers in its column '{key}' match {counted(int(np.sum(rows >= 0)), 'sample')}, perhaps by chance, "
            f"and no column of ids matches the data's ({listing(ids, 3)}). Make the ids agree or, if those numbers "
            f"are the ids, give --sheet-id {key}."
        )

    if changed := [(old, new) for old, new in zip(written[key], keys, strict=True) if old != new]:
        text = (
            f"Matched {counted(len(changed), 'record')} by another spelling of the id, "
            f"such as '{changed[0][0]}' to '{changed[0][1]}'."
        )
        joining.note(text, joining.spelling_evidence)
    if key != likeliest:
        joining.note(f"The {noun} was joined on its column '{key}'.", joining.key_evidence)
    if loose[key]:
        example = loose[key][0]
        text = (
            f"Matched {counted(len(loose[key]), 'sample')} to the {noun} by another spelling of the id, "
            f"such as '{ids[example]}' to '{keys[rows[example]]}'."
        )
        joining.note(text, joining.spelling_evidence)
    if absent := [name for name, row in zip(ids, rows, strict=True) if row < 0]:
        notes.append(f"The {noun} has no row for {counted(len(absent), 'sample')}: {listing(absent)}.")
    used = {keys[row] for row in rows[rows >= 0]}
    if spare := [name or "(no id)" for name in dict.fromkeys(keys) if name not in used]:
        notes.append(
            f"The data has no sample for {counted(len(spare), 'id' if are_records else 'row')} of the {noun}: "
            f"{listing(spare)}."
        )
    return key, keys, rows


def _match_prefixes(found: dict[str, Array], ids: list[str], columns: dict[str, list[str | None]]) -> None:
    """Fill in `found` for the barcodes that a column lists by their vial, their sample or their patient."""
    barcodes = {}
    for i, name in enumerate(ids):
        if name and (prefixes := id_prefixes(name)):
            barcodes[i] = prefixes
    for level in (_VIAL, _SAMPLE, _PATIENT):
        # A sample that a sheet of samples lacks must not get the row of another from its patient.
        if level == _PATIENT and any((found[name][list(barcodes)] >= 0).any() for name in columns):
            break
        for name, keys in columns.items():
            unmatched = [i for i, prefixes in barcodes.items() if found[name][i] < 0 and level < len(prefixes)]
            if unmatched:
                found[name][unmatched] = positions([barcodes[i][level] for i in unmatched], keys)


def holds_whole_numbers(column: pa.ChunkedArray) -> bool:
    return is_number_type(column.type) and bool(pc.all(pc.equal(pc.floor(column), column)).as_py())


def _whole_columns(sheet: pa.Table) -> list[str]:
    """The columns of whole numbers, other than parents."""
    return [name for name in sheet.column_names if plain(name) not in _PARENTS and holds_whole_numbers(sheet[name])]


def _are_numbers(keys: Iterable[str | None]) -> bool:
    return all(key.isdigit() for key in keys if key)


def _best_column(found: dict[str, Array], columns: dict[str, list[str | None]], are_records: bool) -> str:
    """The column that matches the samples, given each sample's row by each. Names only settle a tie."""
    counts = {name: int(np.sum(rows >= 0)) for name, rows in found.items()}
    best = max(counts, key=counts.__getitem__)

    def leading(names: list[str]) -> list[str]:
        """The columns among `names` that match nearly as many samples as the best of them."""
        most = max((counts[name] for name in names), default=0)
        return [name for name in names if counts[name] >= max(1, RIVAL_SHARE * most)]

    def adds_nothing(name: str, other: str) -> bool:
        """Whether `other` gives the same rows to every sample that `name` matches."""
        matched = found[name] >= 0
        own, others = (positions(columns[one], columns[one]) for one in (name, other))
        is_used = np.isin(own, found[name][matched])
        return bool((found[name] == found[other])[matched].all() and (own == others)[is_used].all())

    # Plot numbers can match more samples than the true ids, where only some samples have rows.
    close = {*leading(list(counts)), *leading(list(filter(_is_id, counts)))}
    # The two parents of hybrids each match samples that the other lacks.
    close |= {name for name, rows in found.items() if 2 * np.sum((rows >= 0) & (found[best] < 0)) > counts[best]}
    if are_records and _are_numbers(columns[best]) and not repeated(filter(None, columns[best])):
        # A different number in every row may be the record's own.
        close.update(leading([name for name in counts if repeated(filter(None, columns[name])) and not is_place(name)]))
    rivals: list[str] = []
    for name in sorted(counts, key=lambda name: (-counts[name], not _is_id(name))):
        if name in close and not any(adds_nothing(name, other) for other in rivals):
            rivals.append(name)
    if len(rivals) < 2:
        return best
    named = list(filter(_is_id, rivals))
    named = [name for name in named if plain(name) == "sampleid"] or named
    # R writes either row numbers or the true ids under no name, so that column loses to no name.
    if len(named) == 1 and _NAMELESS not in rivals:
        (name,) = named
        others = [other for other in rivals if other != name]
        may_count_rows = not _stems(name).isdisjoint(_COUNTERS) and _are_numbers(columns[name])
        if all(map(is_place, others)) or (name in leading(rivals) and not may_count_rows):
            return name
    matches = listing(f"'{name}' ({counts[name]:,})" for name in rivals)
    raise GenoframeError(
        f"Several of its columns match the samples' ids, and give them different rows: {matches}. "
        f"Choose with {' or '.join(f'--sheet-id {name}' for name in rivals)}."
    )


def _one_spelling(keys: list[str | None], ids: list[str]) -> list[str | None]:
    """The `keys`, in the data's spelling where one differs from one sample's only in case or spacing.

    Records are often put together from several years' files, so one individual may be spelled in several ways.
    """
    known = set(ids)
    unclear = set(repeated(map(folded, ids)))
    by_fold = {folded(name): name for name in ids if folded(name) not in unclear}
    spellings = {key: by_fold.get(folded(key), key) for key in set(keys) if key and key not in known}
    return [spellings.get(key, key) if key else key for key in keys]


def _without_repeats(keys: list[str | None]) -> list[str | None]:
    """The `keys` with None for each repeat, so that an id stays only in the row where `positions` finds it."""
    kept_rows = positions(keys, keys)
    return [key if kept_rows[row] == row else None for row, key in enumerate(keys)]


def _plink_keys(samples: pa.Table, sheet: pa.Table, iids: list[str | None]) -> tuple[list[str | None], list[str]]:
    """The keys of the sheet and of the samples: IID, with FID where IIDs repeat on either side."""
    ids = cells_of(samples, "sample_id")
    family = _fid_column(sheet)
    has_long_ids = "IID" in samples.column_names and "FID" in samples.column_names
    if family is None:
        if has_long_ids and set(ids).isdisjoint(iids):
            raise GenoframeError("IIDs repeat in the data, so the sheet needs a column FID beside IID.")
        return iids, ids
    joined: list[str | None] = [f"{fid}_{iid}" for fid, iid in zip(as_text(sheet[family]), iids, strict=True)]
    # PLINK names the samples FID_IID in a .traw or a VCF file.
    if not has_long_ids and len(set(ids).intersection(joined)) <= len(set(ids).intersection(iids)):
        if not repeated(iids) or "FID" not in samples.column_names:
            return iids, ids
        ids = [f"{fid}_{iid}" for fid, iid in zip(as_text(samples["FID"]), ids, strict=True)]
    return joined, ids


def _sample_key(name: str) -> str:
    """One key for an id, for the name of its file and for R's spelling of either."""
    return respelled(sample_name(name))


def _caseless_key(name: str) -> str:
    return folded(_sample_key(name))


def _with_patients(samples: pa.Table, keys: list[str | None], rows: Array, notes: list[str]) -> pa.Table:
    """`samples` with the columns `patient` and `sample_type`, if barcodes were joined by their beginning."""
    ids = cells_of(samples, "sample_id")
    barcodes = [prefixes if len(prefixes) == 3 else None for prefixes in map(id_prefixes, ids)]
    cut = []
    for i, prefixes in enumerate(barcodes):
        if prefixes and rows[i] >= 0 and keys[rows[i]] in set(prefixes) - {ids[i]}:
            cut.append(i)
    if not cut or "patient" in samples.column_names:
        return samples
    types = [prefixes[_SAMPLE][-2:] if prefixes else None for prefixes in barcodes]
    notes.append(
        f"Matched {counted(len(cut), 'barcode')} to the sheet by the beginning, such as '{keys[rows[cut[0]]]}'. "
        "The column 'patient' keeps a patient's samples together."
    )
    # TCGA's types 01 to 09 are tumours.
    if normal := sum(kind is not None and kind >= "10" for kind in types):
        notes.append(
            f"By their barcodes, {normal:,} are not tumours. --where sample_type=01 keeps the primary tumours."
        )
    patients = [prefixes[_PATIENT] if prefixes else None for prefixes in barcodes]
    samples = with_column(samples, "patient", pa.array(patients, pa.string()))
    if "sample_type" in samples.column_names:
        return samples
    return with_column(samples, "sample_type", pa.array(types, pa.string()))


def bare_ids(ids: Iterable[str | None]) -> set[str]:
    """The ids without the case, punctuation and leading zeros that a spreadsheet may change."""
    return {plain(name).lstrip("0") for name in ids if name is not None}


def _no_match(ids: list[str], key: str, keys: list[str | None]) -> str:
    """The message for a sheet whose column `key` matches no sample, with the likely cause."""
    known = [name for name in keys if name]
    hint = ""
    if bare_ids(ids) & bare_ids(known):
        hint = " They differ in case, punctuation or leading zeros, which a spreadsheet drops."
    elif any(name.startswith(tuple(known[:1000])) for name in ids[:20]):
        hint = " They are the beginnings of those: if they are patients, also give the sheet of their samples."
    return (
        f"None of its ids (column '{key}': {listing(known, 3)}) is among the data's samples ({listing(ids, 3)}).{hint} "
        "Make the ids agree, name their column with --sheet-id, or check --orientation."
    )


def _merge_repeated_rows(
    sheet: pa.Table, key: str, keys: list[str | None], rows: Array, needed: Collection[str], notes: list[str]
) -> pa.Table:
    """The sheet with each id's known values in one row, and without the columns in which an id's rows differ.

    GDC's patients, for example, have a row for each treatment. A difference in a `needed` column is an error.
    """
    used = {keys[row] for row in rows[rows >= 0]}
    if not (clashes := [name for name in repeated(keys) if name in used]):
        return sheet
    # For each row, the one row of its id that the join takes.
    owners = positions(keys, keys)
    unclear = []
    for name in [name for name in sheet.column_names if name != key]:
        cells = tidy_column(sheet[name])
        levels = np.asarray(cells.dictionary_encode().indices.fill_null(-1))
        known = np.flatnonzero((levels >= 0) & np.isin(owners, rows[rows >= 0]))
        # That row gets its cell from one of the id's rows in which it is known.
        source = np.arange(len(keys))
        source[owners[known]] = known
        if (levels[source[owners[known]]] != levels[known]).any():
            unclear.append(name)
        sheet = with_column(sheet, name, cells.take(source))
    # A few repeats among single rows are mistakes, not the sheet's design.
    is_design = 2 * len(clashes) > len(used) and len(unclear) < sheet.num_columns - 1
    if fatal := [name for name in unclear if name in needed or not is_design]:
        raise GenoframeError(
            f"These ids are repeated in its column '{key}': {listing(clashes)}. Their rows differ in {listing(fatal)}. "
            "Keep one row for each sample or, if they are plots or repeated records, give the file with --records."
        )
    left = f", and left out the columns in which they differ: {listing(unclear)}" if unclear else ""
    notes.append(f"Merged the sheet's rows of {counted(len(clashes), 'repeated id')}{left}.")
    return sheet.drop_columns(unclear)
