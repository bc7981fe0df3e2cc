"""Numbers that stand for a missing value: those that the user declares, and those that cannot be anything else.

A usual code, such as -9, 99 or -999, is taken for missing if it lies far beyond the other values, is the only negative
one, repeats among fractions that do not, or is no call among genotypes. A code that the format defines is always
missing, and a number from 0 to a stated ploidy never is. In a sheet with `IID`, a -9 that may be a value stops a run
that uses it, and so does a target of 0, 1 and 2.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.arrays import Array, as_floats, column_means, is_matrix
from ..base.columns import is_number, is_number_type, sample_column, with_column
from ..base.decisions import decide
from ..base.errors import GenoframeError, listing
from ..matrix.calls import first_non_call
from ..matrix.scales import dosage_range, sample_values
from .cells import typed
from .names import is_id_name

USUAL_CODES = (-9, -99, -999, -9999, -99999, -1, 9, 99, 999, 9999, 99999, -99.9, -999.9, 99.9, 999.9, -888, 888, -666)
CALL_CODES = (*USUAL_CODES, 5, 4)
FEATURES = "features"
"""In place of a column's name, it declares a code for the measurements alone."""


@dataclass(frozen=True)
class MissingCodes:
    """The codes for missing values that the user declared, and those that were recognised while reading."""

    everywhere: tuple[str, ...] = ()
    by_column: tuple[tuple[str, str], ...] = ()
    guessed: bool = True
    """Whether the usual codes are looked for too."""
    in_features: tuple[str, ...] = ()
    found: list[str] = field(default_factory=list, compare=False)
    """The codes that were recognised, as they would be declared. Copies share this list, and the next two."""
    evidence: list[str] = field(default_factory=list, compare=False)
    ambiguous_columns: list[str] = field(default_factory=list, compare=False)
    """The columns in which a code may be a value, and which this run does not use. A run that does must ask."""

    @classmethod
    def of(cls, given: Any) -> Self:
        """From a code, or a list of codes and `COLUMN=CODE`. "none" turns the search for usual codes off."""
        if given is None:
            return cls()
        listed = given if isinstance(given, list | tuple | set) else [given]
        parts = [str(code).strip().rpartition("=") for code in listed if code != "none"]
        by_column = tuple((column, code) for column, _, code in parts if column not in ("", FEATURES))
        everywhere = tuple(code for column, _, code in parts if not column)
        in_features = tuple(code for column, _, code in parts if column == FEATURES)
        return cls(everywhere, by_column, "none" not in listed, in_features)

    def report(self) -> None:
        """Report the codes that were recognised, and that there are no others."""
        if self.found:
            evidence = " ".join(dict.fromkeys(self.evidence))
            decide("codes for missing values", list(dict.fromkeys(self.found)), evidence, "missing")
        if self.guessed and not self.ambiguous_columns:
            evidence = "No other usual code lies apart from the real values."
            decide("further codes", ["none"], evidence, "missing", is_routine=True)

    def note(self, text: str, notes: list[str]) -> None:
        """Note why some codes were recognised."""
        notes.append(text)
        self.evidence.append(text)

    def among(self, table: pa.Table, other: pa.Table | None = None) -> Self:
        """These codes without those of columns that the table lacks; given `other`, only of such as are in that."""
        names = table.column_names
        kept = [pair for pair in self.by_column if pair[0] in names or (other and pair[0] not in other.column_names)]
        return replace(self, by_column=tuple(kept))

    def for_column(self, name: str) -> list[str]:
        return [*self.everywhere, *(code for column, code in self.by_column if column == name)]


def stray_codes(values: Array) -> list[float]:
    """The usual codes among a column's known values that lie where none of its measurements could."""
    distinct, counts = np.unique(values, return_counts=True)
    found: list[float] = []
    while len(distinct) > 1:
        ends = [end for end in (0, -1) if _is_code(distinct, counts, end)]
        if not ends:
            break
        found.append(float(distinct[ends[0]]))
        distinct, counts = np.delete(distinct, ends[0]), np.delete(counts, ends[0])
    return found


def _is_code(distinct: Array, counts: Array, end: int) -> bool:
    """Whether the value at that end lies beyond the others by their range, is alone in its sign, or piles up."""
    if (code := distinct[end]) not in USUAL_CODES or (code < 0) != (end == 0):
        return False
    rest = np.delete(distinct, end)
    # Another code may lie at the other end, or next to this one.
    if len(plain := rest[~np.isin(rest, [one for one in USUAL_CODES if abs(one) >= 99])]):
        rest = plain
    gap, span, are_whole = np.abs(rest - code).min(), np.ptp(rest), (rest == np.rint(rest)).all()
    if len(rest) < 2:
        return bool(code <= -99 and gap > 50)
    if code == -1 and are_whole:
        # -1, 0 and 1 may be three classes, and so may -1, 0, 1 and 2.
        return bool(rest[0] > 0 or (rest[0] == 0 and span > 10))
    if code == 9 and are_whole:
        # Levels are numbered in turn from 0 or 1. Gleason scores of 6, 7 and 9 are not.
        return bool(rest[0] in (0, 1) and span == len(rest) - 1 and gap > span)
    # A value that repeats among fractions that do not is no measurement.
    is_piled = counts[end] >= 3 and np.median(counts) == 1 and len(rest) >= 10 and not are_whole
    if code < 0:
        is_only_negative = rest[0] >= 0 and (code != -1 or gap > span / 3)
        return bool(gap > span or is_only_negative or is_piled)
    # 99 is no outlier among percentages in the nineties.
    is_far = gap > max(span, rest[-1] / 4)
    looks_typed = counts[end] > 1 or are_whole or code >= 999
    return bool((is_far and looks_typed) or (is_piled and gap > span / 5))


def without_codes(table: pa.Table, codes: MissingCodes, notes: list[str]) -> pa.Table:
    """A sample table with null for the codes."""
    for name, _ in codes.by_column:
        sample_column(table, name)
    found = []
    for name in table.column_names[1:]:
        column, wanted = table[name], codes.for_column(name)
        if wanted and column.type == pa.string():
            column = pc.if_else(pc.is_in(column, pa.array(wanted)), None, column)
            column = typed(column.combine_chunks()) if column.null_count > table[name].null_count else column
        if is_number_type(column.type):
            values = np.asarray(column.cast(pa.float64(), safe=False))
            numbers = [float(code) for code in wanted if is_number(code)]
            is_searched = codes.guessed and not is_id_name(name)
            if is_searched and (strays := stray_codes(values[np.isfinite(values) & ~np.isin(values, numbers)])):
                found.append(f"{listing(f'{code:g}' for code in strays)} in '{name}'")
                codes.found.extend(f"{name}={code:g}" for code in strays)
                numbers += strays
            column = pc.if_else(np.isin(values, numbers), None, column)
        table = with_column(table, name, column)
    if found:
        codes.note(f"Read as missing: {listing(found, 20)}. If they are values, give --missing none.", notes)
    return table


def blanked_cells(before: pa.Table, after: pa.Table) -> dict[str, dict[str, float]]:
    """By column and sample, the numbers that `without_codes` took out."""
    found = {}
    for name in before.column_names:
        if after[name].null_count > before[name].null_count:
            rows = before.filter(pc.and_(before[name].is_valid(), after[name].is_null()))
            found[name] = dict(zip(rows["sample_id"].to_pylist(), rows[name].to_pylist(), strict=True))
    return found


def without_plink_codes(
    sheet: pa.Table, codes: MissingCodes, target: str | None, needed: Collection[str], notes: list[str]
) -> pa.Table:
    """A PLINK sheet with null for -9. A code that may as well be a value is kept, or stops a run that depends on it.

    -9 may be a value if another lies within a standard deviation of it, unless it is over twice as frequent as any.
    """
    coded = []
    for name in sheet.column_names:
        if not codes.guessed or not is_number_type(sheet[name].type):
            continue
        values = np.asarray(sheet[name].cast(pa.float64(), safe=False))
        declared = [float(code) for code in codes.for_column(name) if is_number(code)]
        known = values[np.isfinite(values) & ~np.isin(values, declared)]
        others, counts = np.unique(known[known != -9], return_counts=True)
        if n_coded := np.sum(known == -9):
            is_near = (others < 0).any() and np.abs(others + 9).min() <= others.std()
            if is_near and n_coded <= 2 * counts.max():
                question = f"In '{name}', -9 may be PLINK's code for a missing value, or a value like those around it."
                codes.ambiguous_columns.append(name)
                _leave_open(question, f"{name}=-9", "none", name in needed, notes)
            else:
                sheet = with_column(sheet, name, pc.if_else(values == -9, None, sheet[name]))
                codes.found.append(f"{name}=-9")
                coded.append(name)
        if is_unclear := others.tolist() == [0, 1, 2]:
            codes.ambiguous_columns.append(name)
        if is_unclear and target in (None, name):
            question = f"'{name}' may be a count, or PLINK's controls (1) and cases (2) with 0 for a missing value."
            _leave_open(question, f"{name}=0", "none,-9" if coded or n_coded else "none", name == target, notes)
    if coded:
        codes.note(f"As in PLINK, -9 was read as missing in {listing(coded)}.", notes)
    return sheet


def _leave_open(question: str, as_code: str, as_value: str, is_needed: bool, notes: list[str]) -> None:
    if is_needed:
        raise GenoframeError(f"{question} For the code, give --missing {as_code}; for the value, --missing {as_value}.")
    notes.append(f"{question} It was kept as it is; for the code, give --missing {as_code}.")


def _codes_among_calls(X: Array, values: Array) -> list[float]:
    """The codes among a sample of the `values` of X, if all the other values are calls or dosages."""
    # 4 and 5 are copies of an allele if the numbers before them are found too, and -1 is a call beside 0 and 1 alone.
    is_value = {4: 3 in values, 5: 3 in values and 4 in values, -1: not ((values > 1) & (values < 3)).any()}
    is_code = np.isin(values, [code for code in CALL_CODES if not is_value.get(int(code))])
    if not len(rest := values[~is_code]):
        return []
    found = np.unique(values[is_code]).tolist()
    if rest.max() == 3 and not found and np.isin(rest, (0, 1, 2, 3)).all() and X.shape[1] >= 20:
        # A third copy would be commoner where there are more second ones. A failed call is not.
        some = as_floats(X[:, :: 1 + X.shape[1] // 1000])
        shares, means = (some == 3).mean(axis=0), column_means(np.where(some == 3, np.nan, some))
        is_unrelated = (shares - shares.mean()) @ (means - means.mean()) < 0.3 * len(means) * shares.std() * means.std()
        return [3] if shares.mean() < 0.15 and is_unrelated else []
    are_markers = np.isin(rest, (0, 1, 2)).all() or dosage_range(rest)
    if not are_markers or is_code.mean() >= 0.5:
        return []
    return [code for code in found if not 0 <= code <= rest.max() + 1]


def matrix_without_codes(
    X: Array, kind: str | None, codes: MissingCodes, notes: list[str], ploidy: float | None = None
) -> Array:
    """The measurements with NaN for the codes. No number from 0 to a stated `ploidy` is taken for one."""
    numbers = [float(code) for code in (*codes.everywhere, *codes.in_features) if is_number(code)]
    if kind != "expression" and (is_matrix(X) or first_non_call(X) is None):
        # 0 may be declared for a trait, and is still a call.
        return X
    X = as_floats(X)
    # The bounds of the whole matrix are added, since a rare code may not be in the sample.
    values = np.r_[sample_values(X), np.fmin.reduce(X, axis=None), np.fmax.reduce(X, axis=None)]
    values = values[np.isfinite(values)]
    values = values[~np.isin(values, numbers)]
    if codes.guessed and len(values) and np.isin([values.min(), values.max()], (*CALL_CODES, 3)).any():
        found = [] if kind == "expression" else _codes_among_calls(X, values)
        if ploidy is not None:
            found = [code for code in found if not 0 <= code <= ploidy]
        if found := found or [code for code in stray_codes(values) if code <= -9 or abs(code) >= 999]:
            listed = listing(f"{code:g}" for code in found)
            codes.note(f"Read {listed} as missing. If it is a real value, give --missing none.", notes)
            codes.found.extend(f"{FEATURES}={code:g}" for code in found)
            numbers += found
    return np.where(np.isin(X, np.array(numbers, X.dtype)), np.float32("nan"), X) if numbers else X
