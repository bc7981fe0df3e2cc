"""What PLINK's formats share: six columns about each individual, and a table of variants."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Reading, blaming, companion, first_bytes, first_match, labels, parse_numbers, typed

from . import SET_MEMBERS
from .layout import find_body, headless_body
from .matrices import read_columns, read_sheet
from .missing import as_missing, nonempty_columns
from .text import line_source

PEDIGREE_COLUMNS = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]
_OPTIONS = {
    ".bim": "--bim",
    ".pvar": "--pvar",
    ".map": "--map",
    ".fam": "--fam",
    ".psam": "--psam",
    ".tfam": "--fam",
    ".sample": "--fam",
}


def _unzipped(path: Path) -> Path:
    """A file's name without its folder and any ending .gz."""
    return Path(path.name.removesuffix(".gz"))


def ending_of(path: Path) -> str:
    """Which file of a set this is: by its ending or, if it has been renamed, by its first lines."""
    if (ending := _unzipped(path).suffix) in _OPTIONS:
        return ending
    return first_match(SET_MEMBERS.items(), first_bytes(path)) or ending


def find_member(path: Path, *suffixes: str) -> Path | None:
    """The file of the same set with the first of these endings that there is."""
    if ending_of(path) in suffixes:
        return path
    return next(filter(None, (companion(path, _unzipped(path).stem + suffix) for suffix in suffixes)), None)


def set_member(path: Path, *suffixes: str) -> Path:
    """The file of the same set with the first of these endings that there is. It is an error if there is none."""
    if (other := find_member(path, *suffixes)) is None:
        remedy = f", or name it with {_OPTIONS[suffixes[0]]}" if suffixes[0] in _OPTIONS else ""
        raise gf.GenoframeError(
            f"It needs {_unzipped(path).stem}{suffixes[0]} beside it. Copy all the files of the set{remedy}."
        )
    return other


def read_fields(path: Path, fewest: int, usual: int = 0) -> list[pa.Array]:
    """The columns of a file with no header and white space between its fields."""
    with blaming(path.name):
        body = headless_body(line_source(path), " ", max(fewest, usual))
        body.names = [""] * max(fewest, len(body.names))
        return read_columns(body)


def read_individuals(path: Path, notes: list[str]) -> pa.Table:
    """The sample table of a .fam, or of a .psam, which has a header."""
    if ending_of(path) == ".sample":
        raise gf.GenoframeError(f"{path.name} is an Oxford .sample file. Give the .fam file of these genotypes.")
    with blaming(path.name):
        lines = line_source(path)
        header = next((number for number, text in lines() if text.startswith(("#FID", "#IID"))), None)
        # In a .fam file, such a line is a comment.
        if header is None or _unzipped(path).suffix in (".fam", ".tfam"):
            return individuals(read_fields(path, len(PEDIGREE_COLUMNS)), notes)
        table = read_sheet(find_body(lines, header_row=header), ["FID", "PAT", "MAT"], ".")
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for name, own in {"PAT": "father", "MAT": "mother", "SEX": "sex"}.items():
        if (cells := columns.pop(name, None)) is not None:
            columns[own] = pc.if_else(pc.equal(cells.cast(pa.string()), "0"), None, cells)
    return pa.table(nonempty_columns(columns)).rename_columns({"IID": "sample_id"})


def individuals(columns: Sequence[pa.Array], notes: list[str]) -> pa.Table:
    """The sample table, from the six or more columns of a .fam. Those with no value are left out."""
    family, ids, father, mother, sex, phenotype, *more = columns
    phenotype = as_missing(labels(phenotype), "-9", "-9.0")
    # PLINK's cases are 2, its controls 1, and 0 is then missing. With no 2, the coding is the other usual one, 0 and 1.
    if {"0", "2"} <= set(phenotype.drop_null().to_pylist()) <= {"0", "1", "2"}:
        phenotype = as_missing(phenotype, "0")
        notes.append("As in PLINK, a phenotype of 0 among cases (2) and controls (1) was read as missing.")
    facts = {
        "father": as_missing(labels(father), "0", "-9"),
        "mother": as_missing(labels(mother), "0", "-9"),
        "sex": typed(as_missing(sex, "0", "-9")),
        "phenotype": typed(phenotype),
    }
    facts |= {f"phenotype_{k}": typed(as_missing(cells, "-9")) for k, cells in enumerate(more, 2)}
    return pa.table({"sample_id": ids, "FID": family, **nonempty_columns(facts)})


def read_variants(path: Path, n_alleles: int) -> pa.Table:
    """The feature table of a .map or a .bim, with or without centimorgans."""
    if re.search(rb"(?m)^(##fileformat=VCF|##contig=|#CHROM\sPOS\s)", first_bytes(path)):
        raise gf.GenoframeError(f"{path.name} is a .pvar file, which goes with a .pgen. Give the .bim or .map file.")
    chromosome, ids, *rest = read_fields(path, 3 + n_alleles, 4 + n_alleles)
    cm = rest.pop(0) if len(rest) > 1 + n_alleles else None
    return variants(path, ids, chromosome, rest[0], cm, rest[1 : 1 + n_alleles])


def included(reading: Reading) -> Reading:
    """The Reading without the variants that have a negative position, which PLINK leaves out too."""
    dropped = np.asarray(pc.less(reading.features["position"], 0).fill_null(False))
    if dropped.any():
        X = reading.X
        reading.features = reading.features.filter(~dropped)
        reading.X = X.take(columns=~dropped) if isinstance(X, gf.Matrix) else X[:, ~dropped]
        reading.notes.append(
            f"As in PLINK, left out {gf.counted(int(dropped.sum()), 'variant')} with a negative position."
        )
    return reading


def variants(
    path: Path,
    ids: pa.Array,
    chromosome: pa.Array,
    position: pa.Array,
    cm: pa.Array | None = None,
    alleles: Sequence[pa.Array] = (),
) -> pa.Table:
    """The feature table, from columns of text."""
    table = {"feature_id": as_missing(ids, ".", ""), "chromosome": pc.replace_substring_regex(chromosome, r"\.0$", "")}
    table["position"] = pa.array(_positions(path, position), from_pandas=True).cast(pa.int64(), safe=False)
    if cm is not None:
        distances = _positions(path, cm)
        # A file with no genetic map has zeros there.
        if np.nan_to_num(distances).any():
            table["cm"] = pa.array(distances, from_pandas=True)
    for name, cells in zip(("allele", "other_allele"), alleles, strict=False):
        table[name] = as_missing(cells, "0", ".")
    return pa.table(table)


def _positions(path: Path, cells: pa.Array) -> gf.Array:
    """A column of base pairs or centimorgans, as numbers."""
    numbers, words = parse_numbers(cells, precise=True)
    if words.any():
        row = int(words.argmax())
        raise gf.GenoframeError(f"Variant {row + 1:,} of {path.name} has '{cells[row]}' as a position. Correct it.")
    return numbers
