"""PLINK 2's .pgen, with its .pvar and .psam."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import Reading, check_size

from .growing_matrix import GrowingMatrix, narrowed
from .missing import as_missing
from .plink_tables import read_individuals, set_member
from .vcf import MULTIALLELIC, copies, variant_table


def read_pgen(path: Path, as_table: bool = False) -> Reading | pa.Table:
    """Read PLINK 2 genotypes: a .pgen file with its .pvar and .psam. This needs the extra `plink2`.

    A .pvar.zst or a .bim may replace the .pvar, and a .fam the .psam. The ALT allele is counted. A multi-allelic
    variant becomes a feature for each ALT allele, as in a VCF file.

    Parameters
    ----------
    path : Path
        The .pgen, the .pvar or the .psam file.
    as_table : bool, default False
        Whether to return only the sample table, as `gf.read_table` asks.

    Returns
    -------
    Reading or pyarrow.Table
        The calls, or the dosages if the file has any, with the .psam's columns.
    """
    notes: list[str] = []
    sheet = read_individuals(set_member(path, ".psam", ".fam"), notes)
    if as_table:
        return sheet.rename_columns({"sample_id": "IID"})
    pgenlib = gf.import_extra("pgenlib", "plink2", "Reading a .pgen file")
    pgen = path if path.suffix not in (".psam", ".pvar") else set_member(path, ".pgen")
    # The library opens the index, if the file has it apart.
    gf.note_input(f"{pgen}.pgi")
    with (
        pgenlib.PvarReader(bytes(set_member(path, ".pvar", ".pvar.zst", ".bim"))) as pvar,
        pgenlib.PgenReader(bytes(pgen), raw_sample_ct=len(sheet), pvar=pvar) as file,
    ):
        features, n_alternatives = _variants(pvar)
        has_dosages = _may_have_dosages(pgen)
        n_split = int(np.sum(n_alternatives > 1))
        shape = len(sheet), len(n_alternatives)
        check_size(len(sheet), len(features), 1 if has_dosages or n_split else 0.25)
        X: Any = _dosages(file, *shape).T if has_dosages else gf.PackedMatrix.of(_calls(file, *shape), *shape)
        if n_split:
            X = _split_multiallelic(file, np.asarray(X).T, n_alternatives).T
            notes.append(MULTIALLELIC.format(gf.counted(n_split, "multi-allelic record")))
    return Reading(X, sheet, features, "genotypes", notes)


def _variants(pvar: Any) -> tuple[pa.Table, gf.Array]:
    """The feature table, and each record's number of ALT alleles."""
    records = range(pvar.get_variant_ct())
    counts = np.fromiter(map(pvar.get_allele_ct, records), np.intp, len(records)) - 1
    # For each feature, its record and the number of its ALT allele there. REF is allele 0.
    owners = np.repeat(records, counts)
    codes = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners] + 1

    def texts(getter: Any, *arguments: gf.Array) -> pa.Array:
        cells = pa.array(list(map(getter, *(part.tolist() for part in arguments))), pa.binary()).cast(pa.string())
        return as_missing(cells, ".")

    columns = [
        texts(pvar.get_variant_id, owners),
        texts(pvar.get_variant_chrom, owners),
        pa.array(list(map(pvar.get_variant_pos, owners.tolist())), pa.int64()),
        texts(pvar.get_allele_code, owners, codes),
        texts(pvar.get_allele_code, owners, np.zeros_like(codes)),
    ]
    return variant_table(columns, counts[owners] > 1), counts


def _may_have_dosages(path: Path) -> bool:
    """Whether a .pgen's header allows for dosages. Calls alone are several times quicker to read."""
    with path.open("rb") as file:
        header = file.read(12)
    mode = header[2]
    if mode < 16:
        # All records are of one type, which has dosages in these two modes.
        return mode in (3, 4)
    if mode >= 32:
        return True
    # Records whose type takes four bits hold calls alone. These values say that it takes eight.
    return header[11] & 15 in range(4, 8)


def _calls(file: Any, n_samples: int, n_variants: int) -> Iterator[gf.Array]:
    """The calls in blocks of shape (n_samples, some variants)."""
    for block in gf.blocks(n_variants, n_samples, 1 << 20):
        calls = np.empty((block.stop - block.start, n_samples), np.int8)
        file.read_range(block.start, block.stop, calls)
        # pgenlib's missing call is -9. The shift sets all bits of a negative call, and none of any other.
        calls += (calls >> 7) & (gf.MISSING_CALL + 9)
        yield calls.T


def _dosages(file: Any, n_samples: int, n_variants: int) -> gf.Array:
    """The dosages, shape (n_variants, n_samples)."""
    matrix = GrowingMatrix(n_samples)
    for block in gf.blocks(n_variants, n_samples, 1 << 18):
        values = np.empty((block.stop - block.start, n_samples), np.float32)
        file.read_dosages_range(block.start, block.stop, values)
        values[values < 0] = np.nan
        matrix.append(narrowed(values))
    return matrix.values


def _split_multiallelic(file: Any, X: gf.Array, n_alternatives: gf.Array) -> gf.Array:
    """The matrix of variants by samples with a row for each ALT allele, as for a VCF file."""
    X = np.repeat(X, n_alternatives, axis=0)
    starts = np.cumsum(n_alternatives) - n_alternatives
    for j in np.flatnonzero(n_alternatives > 1):
        alleles = np.empty(2 * X.shape[1], np.int32)
        file.read_alleles(j, alleles)
        for k in range(n_alternatives[j]):
            calls = copies(alleles.reshape(-1, 2).T, k + 1)
            X[starts[j] + k] = calls if gf.is_genotypes(X) else gf.as_floats(calls)
    return X
