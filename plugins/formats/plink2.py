"""PLINK 2's .pgen with its .pvar and .psam, as copies or dosages of the ALT allele. A .bim and a .fam will also do."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import Reading, check_size

from .growing import GrowingMatrix, narrowed
from .layout import find_body
from .matrices import read_sheet
from .pedigree import companion, read_individuals
from .text import line_source
from .vcf import MULTIALLELIC, copies, variant_rows, variant_table


def read_pgen(path: Path, as_table: bool = False) -> Reading | pa.Table:
    notes: list[str] = []
    sheet = _individuals(path if path.suffix == ".psam" else _beside(path, ".psam", ".fam"), notes)
    if as_table:
        return sheet
    pgenlib = gf.import_extra("pgenlib", "plink2", "Reading a .pgen file")
    pgen = path if path.suffix not in (".psam", ".pvar") else companion(path, ".pgen")
    with (
        pgenlib.PvarReader(bytes(_beside(path, ".pvar", ".pvar.zst", ".bim"))) as pvar,
        pgenlib.PgenReader(bytes(pgen), raw_sample_ct=len(sheet), pvar=pvar) as file,
    ):
        n_variants, n_alleles = (
            file.get_variant_ct(),
            np.diff(pvar.get_allele_idx_offsets()) if pvar.get_max_allele_ct() > 2 else None,
        )
        rows = []
        for j in range(n_variants):
            reference, *alternatives = (pvar.get_allele_code(j, k).decode() for k in range(pvar.get_allele_ct(j)))
            name, chromosome = pvar.get_variant_id(j).decode(), pvar.get_variant_chrom(j).decode()
            alleles = [None if allele == "." else allele for allele in alternatives]
            rows += variant_rows(None if name == "." else name, chromosome, pvar.get_variant_pos(j), reference, alleles)
        check_size(len(sheet), len(rows), 1)
        X = _dosages(file, n_variants, len(sheet)) if _may_have_dosages(pgen) else _calls(file, n_variants, len(sheet))
        if n_alleles is not None:
            X = _split(file, X, n_alleles.astype(np.intp) - 1)
            notes.append(MULTIALLELIC.format(gf.counted(int(np.sum(n_alleles > 2)), "multi-allelic record")))
    return Reading(X.T, sheet.rename_columns({"IID": "sample_id"}), variant_table(rows), "genotypes", notes)


def _beside(path: Path, *suffixes: str) -> Path:
    return companion(path, next((end for end in suffixes if path.with_suffix(end).is_file()), suffixes[0]))


def _individuals(path: Path, notes: list[str]) -> pa.Table:
    lines = line_source(path)
    header = next((number for number, text in lines() if text.startswith(("#FID", "#IID"))), None)
    if header is None:
        return read_individuals(path, notes).rename_columns({"sample_id": "IID"})
    table = read_sheet(find_body(lines, " ", header), ["FID", "PAT", "MAT"], ".")
    names = {"PAT": "father", "MAT": "mother", "SEX": "sex"}
    columns = {}
    for name in table.column_names:
        cells = table[name].to_pylist()
        cells = [None if cell in ("0", 0) else cell for cell in cells] if name in names else cells
        if any(cell is not None for cell in cells):
            columns[names.get(name, name)] = pa.array(cells)
    return pa.table(columns)


def _may_have_dosages(path: Path) -> bool:
    """Records whose type takes four bits hold calls alone, which are several times quicker to read."""
    with path.open("rb") as file:
        header = file.read(12)
    return header[2] in (3, 4) or (header[2] >= 16 and (header[2] >= 32 or header[11] & 15 in range(4, 8)))


def _calls(file: Any, n_variants: int, n_samples: int) -> gf.Array:
    X = np.empty((n_variants, n_samples), np.int8)
    for block in gf.blocks(n_variants, n_samples, 1 << 18):
        file.read_range(block.start, block.stop, calls := X[block])
        # pgenlib's missing call is -9.
        calls += (calls >> 7) & (gf.MISSING_CALL + 9)
    return X


def _dosages(file: Any, n_variants: int, n_samples: int) -> gf.Array:
    matrix = GrowingMatrix(n_samples)
    for block in gf.blocks(n_variants, n_samples, 1 << 18):
        file.read_dosages_range(
            block.start, block.stop, values := np.empty((block.stop - block.start, n_samples), np.float32)
        )
        values[values < 0] = np.nan
        matrix.append(narrowed(values))
    return matrix.values


def _split(file: Any, X: gf.Array, n_alternatives: gf.Array) -> gf.Array:
    """One row for each ALT allele, as for a VCF file."""
    X, starts = np.repeat(X, n_alternatives, axis=0), np.cumsum(n_alternatives) - n_alternatives
    for j in np.flatnonzero(n_alternatives > 1):
        file.read_alleles(j, alleles := np.empty(2 * X.shape[1], np.int32))
        for k in range(n_alternatives[j]):
            calls = copies(alleles.reshape(-1, 2).T, k + 1)
            X[starts[j] + k] = calls if gf.is_genotypes(X) else gf.as_floats(calls)
    return X
