"""Genotypes written as letters: AG, A/G, IUPAC's R, or H for a heterozygote of a cross.

A marker may also have a column for each allele. `N`, `-`, `0`, `U` and `X` are missing, and so are the dominant `C` and
`D` of an F2. The allele that comes later in the alphabet is counted. If a marker has a third allele, calls with the
rarest one are missing.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Grid, Levels, Reading, check_table_size, plain, set_apart

from .layout import Body, head_of
from .matrices import cell_blocks
from .text import cells_in

Pair = tuple[str | None, str | None]
"""A call's two alleles, None where one is unknown."""

BOTH = "\0"
"""As an allele: the call has one of each of the marker's two."""

_IUPAC = {"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC", "0": "+-"}
NO_CALL = frozenset(
    ("", "NA", "N/A", "#N/A", "NAN", "NC", "NOCALL", "---", "FAIL", "OTV", "NULL", "UNCALLABLE", "MISSING", "BAD",
     "UNDETERMINED", "NOCALL_1", "OTV_1", "ZEROCN")
)  # fmt: skip
_BLANK = NO_CALL | {"-", "?", ".", "--", "0", "00", "./."}
_NO_ALLELE = frozenset("N0?.UX")
_CALL = re.compile(r"[A-Z]([/:|_ ]?[A-Z])?|[A-Z-][/:][A-Z-]")
_ABOUT_MARKERS = re.compile(r"\w*allele\w*|ref|alt|counted|major|minor")
_SCORE = r"\|(\d[.,]\d+|NaN)$"  # The quality score that may follow a call, as in AB|0.87.
_MOST_SPELLINGS = 250


def spelled_pairs(spellings: Sequence[str], has_indels: bool | None = None, is_iupac: bool = False) -> list[Pair]:
    """The alleles of each way in which a file spells a call. With `has_indels`, + and - are alleles."""
    calls = [text.strip().upper() for text in spellings]
    letters = {call for call in calls if len(call) == 1 and call.isalpha()} - _NO_ALLELE
    is_iupac = is_iupac or (letters <= {*"ACGT", *_IUPAC} and not letters.isdisjoint("ACGT"))
    if has_indels is None:
        has_indels = any(re.fullmatch("[ACGT][/:]-|-[/:][ACGT]", call) for call in calls)
    unknown = set(_NO_ALLELE)
    if letters >= {*"ABH"}:
        # In an F2 cross, C and D say only which homozygote it is not.
        unknown.update("CD")
    if not has_indels:
        unknown.update("-+")
    pairs: list[Pair] = []
    for spelling, call in zip(spellings, calls, strict=True):
        if call in NO_CALL:
            call = "NN"
        elif len(call) == 1:
            call = _IUPAC[call] if is_iupac and call in _IUPAC else call * 2
        if not re.fullmatch(r"[A-Z+\-0?.][/:|_ ]?[A-Z+\-0?.]", call):
            raise gf.GenoframeError(
                f"It has '{spelling[:20]}' where a call such as AG belongs. Correct it, or write NA."
            )
        if not unknown.isdisjoint((call[0], call[-1])):
            pairs.append((None, None))
        elif call == "HH":
            pairs.append((BOTH, BOTH))
        else:
            pairs.append((call[0], call[-1]))
    return pairs


def count_alleles(
    codes: gf.Array, pairs: Sequence[Pair], notes: list[str], most_third: float = 1.0
) -> tuple[gf.Array, gf.Array]:
    """Count one allele of each marker. Returns the copies, and the names of the counted and the other allele.

    `codes` has the shape (n_markers, n_samples), and holds positions in `pairs`. The later of two alleles in the
    alphabet is counted. Calls of a third, rarer allele are missing, if no more than the share `most_third` of the
    markers has one.
    """
    names = [None, *sorted({allele for pair in pairs for allele in pair if allele and allele != BOTH})]
    order = {name: position for position, name in enumerate(names)}
    # Alleles are numbered from 1 in the alphabet's order, with 0 for missing. `table` gives both numbers of each pair.
    table = np.array([[order.get(allele, 0) if all(pair) else 0 for allele in pair] for pair in pairs])
    table = table.T.astype(np.min_scalar_type(len(names)))
    both = np.flatnonzero([pair[0] == BOTH for pair in pairs])
    X = np.empty(codes.shape, np.int8)
    alleles = np.zeros((2, len(codes)), table.dtype)
    n_third = 0
    for block in gf.blocks(len(codes), codes.shape[1], 1 << 18):
        called = table.take(codes[block], axis=1)  # Shape (2, n_markers, n_samples).
        high = called.max(axis=(0, 2))
        # Less one, a missing allele wraps around to the largest number.
        low = (called - 1).min(axis=(0, 2)) + 1
        is_third = (called > low[:, None]) & (called < high[:, None])
        for marker in np.flatnonzero(is_third.any(axis=(0, 2))):
            counts = np.bincount(called[:, marker].ravel())[1:]
            two_commonest = np.argsort(-counts, kind="stable")[:2] + 1
            low[marker], high[marker] = np.sort(two_commonest)
            has_only_those = np.isin(called[:, marker], two_commonest).all(axis=0)
            called[:, marker] *= has_only_those
            n_third += 1
        # A monomorphic marker's one allele is the other allele, and none is counted.
        high[high == low] = 0
        copies = (called == high[:, None]).view(np.int8)
        X[block] = np.where(called[0], copies[0] + copies[1], np.int8(gf.MISSING_CALL))
        if len(both):
            X[block][np.isin(codes[block], both)] = 1
        alleles[:, block] = high, low
    if n_third > most_third * len(X):
        raise gf.GenoframeError(
            f"It holds letters ({gf.listing(filter(None, names), 10)}), but {n_third:,} of {len(X):,} markers have "
            "more than two alleles. Check --orientation; for a cross with dominant codes, give R/qtl2's control file."
        )
    if n_third:
        notes.append(f"At {gf.counted(n_third, 'marker')} with more than two alleles, calls of the rarest are missing.")
    return X, np.array(names, object)[alleles]


def recount(X: gf.Array, alleles: gf.Array, markers: gf.Array) -> None:
    """Count the other allele of these markers, in place."""
    for block in gf.blocks(len(X), X.shape[1], 1 << 18):
        np.subtract(2, X[block], out=X[block], where=markers[block, None] & (X[block] != gf.MISSING_CALL))
    alleles[:, markers] = alleles[::-1, markers]


def count_parent(X: gf.Array, alleles: gf.Array) -> None:
    """If all markers have the same two letters and these are no bases, as A and B, count the later one everywhere."""
    letters = sorted(set(alleles.ravel()) - {None})
    if len(letters) == 2 and not set(letters) <= set("ACGT-"):
        recount(X, alleles, alleles[1] == letters[1])
        alleles[0], alleles[1] = letters[::-1]


def with_alleles(features: pa.Table, alleles: gf.Array) -> pa.Table:
    """The feature table with the two rows of `alleles` as its columns `allele` and `other_allele`."""
    for name, column in zip(("allele", "other_allele"), alleles, strict=True):
        if name in features.column_names:
            features = features.drop_columns([name])
        features = features.append_column(name, pa.array(column, pa.string()))
    return features


def read_codes(body: Body, columns: Sequence[int]) -> tuple[gf.Array, list[str], dict[int, pa.Array]]:
    """The calls in these columns as positions among their spellings; the spellings; and the other columns."""
    width = len(body.names)
    levels = Levels()
    codes = bytearray()
    is_call = np.isin(np.arange(width), columns)
    others: dict[int, list[pa.Array]] = {j: [] for j in np.flatnonzero(~is_call).tolist()}
    for cells in cell_blocks(body):
        calls = cells.filter(np.tile(is_call, len(cells) // width))
        if re.search(_SCORE, calls[0].as_py()):
            calls = pc.replace_substring_regex(calls, _SCORE, "")
        codes += levels.codes(calls).astype(np.uint8).data
        if len(levels.known) > _MOST_SPELLINGS:
            # If a cell is no call at all, the error that names it is the more useful one.
            spelled_pairs(levels.known.to_pylist(), has_indels=True)
            raise gf.GenoframeError(f"It spells its calls in over {_MOST_SPELLINGS} ways. Export the calls alone.")
        check_table_size(len(codes) // len(columns), len(columns), 2)
        for j, parts in others.items():
            parts.append(cells.take(np.arange(j, len(cells), width)))
    if not codes:
        raise gf.GenoframeError("It has a header but no calls. If it is cut short, copy or export it again.")
    texts = {j: pc.utf8_trim_whitespace(pa.concat_arrays(parts)) for j, parts in others.items()}
    return np.frombuffer(codes, np.uint8).reshape(-1, len(columns)), levels.known.to_pylist(), texts


def call_columns(body: Body) -> list[int]:
    """The columns after the first whose first cells are calls or missing, unless most of those show no call."""
    rows = [cells_in(row.upper(), body.delimiter) for _, row in head_of(body.rows())]
    allowed = {cell for row in rows for cell in set(row) if cell in _BLANK or _CALL.fullmatch(cell)}
    columns = zip(*(row for row in rows if len(row) >= len(body.names)), strict=False)
    candidates = {
        j: set(cells)
        for j, cells in enumerate(columns)
        if 0 < j < len(body.names) and body.names[j] and allowed.issuperset(cells)
    }
    if 2 * sum(not _BLANK.issuperset(cells) for cells in candidates.values()) < len(candidates):
        return []
    # Abbreviations of breeds or groups have letters that few other columns have.
    letters = {j: set("".join(cell for cell in cells - NO_CALL if len(cell) == 2)) for j, cells in candidates.items()}
    counts = Counter(letter for own in letters.values() for letter in own)
    rare = {
        letter
        for letter, count in counts.items()
        if count <= 2 and 3 * count < len(candidates) and letter not in "ACGTNIDB0-"
    }
    return [j for j in candidates if rare.isdisjoint(letters[j])]


def letter_grid(body: Body, named: Collection[str]) -> Grid | None:
    """A table that lies either way round, if most of its columns hold letter calls."""
    first = next(body.rows(), (0, ""))[1]
    # A wide row that is full of digits holds numbers, which spares a look at each column.
    row_end = first[-2000:]
    n_digits = len(re.findall(r"\d", row_end))
    if 2 * n_digits > row_end.count(body.delimiter) > 50:
        return None
    apart = {
        *set_apart(body.names),
        *(j for j, name in enumerate(body.names) if name in named or _ABOUT_MARKERS.fullmatch(plain(name))),
    }
    columns = [j for j in call_columns(body) if j not in apart]
    # A1 and A2 may be samples or markers, but not the only ones.
    are_alleles = {plain(body.names[j]) for j in columns} <= {"a1", "a2"}
    if are_alleles or 2 * len(columns) <= len(body.names) - 1 - len(apart - {0}):
        return None
    codes, spellings, others = read_codes(body, columns)
    names = list(body.names)
    stems = [re.sub(r"[._ -](allele.?)?[12AB]$", "", names[j], flags=re.IGNORECASE) for j in columns]
    if stems[::2] == stems[1::2] and all(len(text.strip()) < 2 or text in NO_CALL for text in spellings):
        # Each marker has a column for each of its two alleles.
        alleles = ["N" if text in NO_CALL else text.strip() or "N" for text in spellings]
        codes = codes[:, ::2] * len(alleles) + codes[:, 1::2]
        spellings = [a + b for a in alleles for b in alleles]
        kept = sorted({*others, *columns[::2]})
        stem_of = dict(zip(columns, stems, strict=True))
        names = [stem_of.get(j, names[j]) for j in kept]
        others = {k: others[j] for k, j in enumerate(kept) if j in others}
    if len(spellings) > np.iinfo(np.int8).max:
        raise gf.GenoframeError("It spells its calls in too many ways. Write each as two letters, such as AG.")
    values = np.zeros((len(codes), len(names)), np.int8)
    values[:, [j for j in range(len(names)) if j not in others]] = codes
    return Grid(
        names, values, others, decimal=".", notes=body.notes, decode=partial(_decoded, spelled_pairs(spellings))
    )


def _decoded(pairs: list[Pair], reading: Reading) -> Reading:
    """Turn a Reading of positions in `pairs` into genotypes, once the core has settled which way round it lies."""
    X, alleles = count_alleles(reading.X.T, pairs, reading.notes, most_third=0.2)
    count_parent(X, alleles)
    return Reading(X.T, reading.samples, with_alleles(reading.features, alleles), "genotypes", reading.notes)
