"""PLINK 1 binary genotypes: two bits a call in the .bed, variants in the .bim, individuals in the .fam."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import STREAMED_BYTES, Reading, Source, check_size

from .plink_tables import ending_of, included, read_individuals, read_variants, set_member

_BY_VARIANT, _BY_SAMPLE = b"\x6c\x1b\x01", b"\x6c\x1b\x00"


def read_bed(path: Path, as_table: bool = False) -> Reading | pa.Table:
    """Read PLINK 1 binary genotypes: a .bed file with its .bim and .fam.

    The .bim's first allele (A1) is counted, and variants with a negative position are left out. The calls stay at two
    bits each, and a local file of 64 MB or more is read as needed rather than loaded.

    Parameters
    ----------
    path : Path
        Any of the three files.
    as_table : bool, default False
        Whether to return only the variants, if `path` is the .bim, or else the individuals, as `gf.read_table` asks.

    Returns
    -------
    Reading or pyarrow.Table
        The calls, with the .fam's parents, sex and phenotype as sample columns.
    """
    notes: list[str] = []
    ending = ending_of(path)
    if as_table and ending == ".bim":
        return read_variants(path, 2)
    if as_table:
        table = read_individuals(set_member(path, ".fam"), notes)
        return table.rename_columns({"sample_id": "IID"})
    bed = set_member(path, ".bed") if ending in (".bim", ".fam") else path
    with bed.open("rb") as file:
        start = file.read(3)
        if start not in (_BY_VARIANT, _BY_SAMPLE):
            raise gf.GenoframeError(
                "It is not a PLINK .bed file of genotypes, or is one from before PLINK 1.0. "
                "Make it with plink --make-bed."
            )
    bim, fam = set_member(bed, ".bim"), set_member(bed, ".fam")
    samples, features = read_individuals(fam, notes), read_variants(bim, 2)
    shape = len(samples), len(features)
    # A run holds the calls of one variant, or of one sample, four to a byte and padded to a whole byte.
    length, n_runs = shape if start == _BY_VARIANT else shape[::-1]
    size = bed.stat().st_size
    expected = len(start) + (length + 3) // 4 * n_runs
    if size != expected:
        raise gf.GenoframeError(
            f"It has {size:,} bytes, but the {gf.counted(len(samples), 'sample')} of {fam.name} and the "
            f"{gf.counted(len(features), 'variant')} of {bim.name} need {expected:,}. One of the three files is cut "
            "short or belongs to another set; copy them again."
        )
    if start == _BY_SAMPLE:
        check_size(*shape, 1)
        turned = gf.PackedMatrix(Source(_loaded(bed, n_runs)), length, n_runs)
        return included(Reading(turned.to_array().T, samples, features, "genotypes", notes))
    check_size(*shape, 0)
    source = Source(None if size >= STREAMED_BYTES else _loaded(bed, n_runs), bed, partial(_mapped, n_runs=n_runs))
    return included(Reading(gf.PackedMatrix(source, *shape), samples, features, "genotypes", notes))


def _loaded(path: Path, n_runs: int) -> gf.Array:
    """The packed calls in memory, with a row of bytes for each run."""
    return np.fromfile(path, np.uint8, offset=len(_BY_VARIANT)).reshape(n_runs, -1)


def _mapped(path: Path, n_runs: int) -> gf.Array:
    """Shows a Source where the calls lie. Its values must not be read, which is fatal if the file has shrunk."""
    return np.memmap(path, np.uint8, "r", len(_BY_VARIANT)).reshape(n_runs, -1)
