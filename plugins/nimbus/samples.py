"""Nimbus's data files: no header, fields separated by white space, and on each line an id and then the genotypes.

A training line starts with one more field, the phenotype.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import genoframe as gf

from .reading import opened

CALLS = {f"{call}{ending}": call for call in range(3) for ending in ("", ".0")}


@dataclass(frozen=True)
class Samples:
    """The individuals of a training or testing file, in order of id."""

    ids: list[str]
    X: gf.Array
    y: gf.Array
    """Numbers, or positions in the list of classes. Empty for a testing file."""


def read_samples(path: Path, n_snps: int | None, counted_by: str, classes: list[str] | None = None) -> Samples:
    """Read a testing file, or with `classes` (empty for regression) a training file.

    `counted_by` says where `n_snps` comes from. Without a count, the first line sets it.
    """
    leading = ["an id"] if classes is None else ["a phenotype", "an id"]
    lines: dict[str, int] = {}
    calls, phenotypes = [], []
    with opened(path) as stream:
        for number, line in enumerate(stream, 1):
            fields = line.split()
            if not fields:
                continue
            place = f"{path}, line {number}"
            if n_snps is None:
                n_snps, counted_by = max(1, len(fields) - len(leading)), f"line {number}"
            if len(fields) != len(leading) + n_snps:
                raise gf.GenoframeError(
                    f"{place} has {gf.counted(len(fields), 'field')}. It needs {', '.join(leading)} and "
                    f"{gf.counted(n_snps, 'genotype')}, as {counted_by} has it."
                )
            sample_id = fields[len(leading) - 1]
            first = lines.setdefault(sample_id, number)
            if first != number:
                raise gf.GenoframeError(f"{place} repeats the id '{sample_id}' of line {first}. Give each its own id.")
            calls.append(_calls(fields[len(leading) :], place, len(leading)))
            phenotypes.append(fields[0])
    if not lines:
        raise gf.GenoframeError(f"{path} is empty. Give one line for each individual.")
    ids = list(lines)
    order = sorted(range(len(ids)), key=lambda row: _id_order(ids[row]))
    places = [f"{path}, line {number}, column 1" for number in lines.values()]
    y = np.empty(0) if classes is None else _outcomes(phenotypes, places, classes)[order]
    return Samples([ids[row] for row in order], np.stack([calls[row] for row in order]), y)


def _id_order(sample_id: str) -> tuple[bool, int, str]:
    """The key that sorts ids: whole numbers of any length by value, then other ids as text."""
    if sample_id.isascii() and sample_id.isdigit():
        digits = sample_id.lstrip("0")
        return False, len(digits), f"{digits} {sample_id}"
    return True, 0, sample_id


def _calls(fields: list[str], place: str, n_leading: int) -> gf.Array:
    """One line's genotypes as int8. `place` and the `n_leading` fields before them locate an error."""
    # The usual line, of single digits, is converted at once. A character below "0" wraps around to a large number.
    digits = np.frombuffer("".join(fields).encode(), np.uint8) - np.uint8(ord("0"))
    if len(digits) == len(fields) and digits.max() <= 2:
        return digits.view(np.int8)
    for snp, field in enumerate(fields, 1):
        if field not in CALLS:
            raise gf.GenoframeError(
                f"{place}, column {snp + n_leading} (SNP {snp}): the genotype is '{field[:40]}', not 0, 1 or 2. "
                "This format has no missing calls: impute them, or use `genoframe train`."
            )
    return np.array([CALLS[field] for field in fields], np.int8)


def _outcomes(phenotypes: list[str], places: list[str], classes: list[str]) -> gf.Array:
    """The phenotypes as positions in `classes`, or as numbers if there are none. `places` locate an error."""
    if classes:
        for label, place in zip(phenotypes, places, strict=True):
            if label not in classes:
                raise gf.GenoframeError(f"{place}: '{label}' is not in input.classes. {gf.suggest(label, classes)}")
        return np.array([classes.index(label) for label in phenotypes])
    y = np.array([as_number(text) for text in phenotypes])
    if np.isnan(y).any():
        row = int(np.isnan(y).argmax())
        raise gf.GenoframeError(
            f"{places[row]}: the phenotype '{phenotypes[row][:40]}' is not a number. "
            "Remove the line, or list the labels under input.classes."
        )
    coded = np.array(phenotypes) == "-9"
    others = y[~coded]
    if coded.any() and len(others):
        is_far = others.min() >= 0 or abs(others.mean() + 9) > 4 * others.std()
        if is_far:
            raise gf.GenoframeError(
                f"{places[coded.argmax()]}: the phenotype -9 lies far from the others, and is the usual code for a "
                "missing one. Remove the line, or write -9.0 if it was measured."
            )
    return y


def as_number(text: str) -> float:
    """A finite number, or else NaN."""
    try:
        number = float(text)
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan
