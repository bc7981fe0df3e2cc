"""Oxford's genotype probabilities: BGEN and .gen, with their .sample file."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import Reading, blaming, check_size, typed

from .growing_matrix import GrowingMatrix, narrowed
from .layout import headless_body
from .matrices import read_grid
from .missing import nonempty_columns
from .plink_tables import ending_of, find_member, read_fields, set_member, variants
from .ploidy import scaled, with_ploidy
from .text import line_source
from .vcf import variant_table


def read_bgen(path: Path) -> Reading:
    """Read a BGEN file as dosages of each variant's second allele, which needs the extra `bgen`.

    A .sample file beside it names the samples and gives their traits; without one, the BGEN file must name them itself.
    A sample with fewer copies than others is scaled up, so haploid dosages are doubled. Variants with more than two
    alleles are left out.

    Parameters
    ----------
    path : Path
        The .bgen file.

    Returns
    -------
    Reading
        Dosages from 0 to the ploidy, or calls if they are of diploids and all whole numbers.
    """
    bgen = gf.import_extra("bgen", "bgen", "Reading a BGEN file")
    with path.open("rb") as stream:
        if stream.read(20)[16:] not in (b"bgen", bytes(4)):
            raise gf.GenoframeError("It is not a BGEN file. Check that its ending names its format.")
    # The library opens the index, if there is one.
    gf.note_input(f"{path}.bgi")
    with bgen.BgenReader(str(path), delay_parsing=True) as file:
        n_samples, n_variants = file.header.nsamples, file.header.nvariants
        check_size(n_samples, n_variants, 1)
        is_named = file.header.has_sample_ids and not find_member(path, ".sample")
        samples = pa.table({"sample_id": list(file.samples)}) if is_named else _samples(path, n_samples)
        matrix = GrowingMatrix(n_samples)
        rows, block = [], []
        n_read = 0
        for n_read, variant in enumerate(file, 1):
            alleles = variant.alleles
            if len(alleles) == 2:
                name = next((name for name in (variant.rsid, variant.varid) if name not in ("", ".")), None)
                dosages, ploidy = _dosages(variant)
                rows.append((name, variant.chrom, variant.pos, alleles[1], alleles[0], ploidy))
                block.append(dosages)
            if block and (len(block) * n_samples > 1 << 18 or n_read == n_variants):
                matrix.append(narrowed(np.array(block, np.float32)))
                block = []
    if n_read < n_variants or not rows:
        raise gf.GenoframeError(f"It holds {len(rows):,} of its {n_variants:,} variants. Copy it again.")
    notes = []
    if n_read > len(rows):
        notes.append(f"Left out {gf.counted(n_read - len(rows), 'variant')} with more than two alleles.")
    *columns, ploidies = map(list, zip(*rows, strict=True))
    features = with_ploidy(variant_table(columns), ploidies, matrix.values)
    return Reading(matrix.values.T, samples, features, "genotypes", notes)


def _dosages(variant: Any) -> tuple[gf.Array, int]:
    """The dosages of a BGEN variant's second allele, and its ploidy."""
    sample_ploidies = np.asarray(variant.ploidy)
    ploidy = max(int(sample_ploidies.max()), 2)
    if ploidy == 2:
        dosages = variant.alt_dosage
        if sample_ploidies.min() != 2:
            dosages = scaled(dosages, sample_ploidies, 2)
        return dosages, 2
    # The library works out no dosages of polyploids.
    probabilities = variant.probabilities
    copies = np.arange(probabilities.shape[1])
    if variant.is_phased:
        copies %= 2  # Each haplotype has a probability for each allele.
    expected = np.where(np.isnan(probabilities[:, 0]), np.nan, np.nan_to_num(probabilities) @ copies)
    return np.minimum(scaled(expected, sample_ploidies, ploidy), ploidy), ploidy


def read_gen(path: Path, as_table: bool = False) -> Reading | pa.Table:
    """Read Oxford's .gen and .sample files as dosages of each variant's second allele.

    A line of the .gen file has five or six fields about the variant, and then three probabilities for each sample.
    Three zeros are a missing value.

    Parameters
    ----------
    path : Path
        The .gen file or the .sample file.
    as_table : bool, default False
        Whether to return only the sample table, as `gf.read_table` asks.

    Returns
    -------
    Reading or pyarrow.Table
        Dosages from 0 to 2, with the traits of the .sample file.
    """
    samples = _samples(path)
    if as_table:
        return samples.rename_columns({"sample_id": "IID"})
    gen = set_member(path, ".gen") if ending_of(path) == ".sample" else path
    body = headless_body(line_source(gen), " ")
    n_leading = len(body.names) - 3 * len(samples)
    if n_leading not in (5, 6):
        raise gf.GenoframeError(
            f"Its lines have {len(body.names):,} fields, but should have five or six about the variant and three for "
            f"each of the {len(samples):,} samples of its .sample file. Copy both files again."
        )
    grid = read_grid(body, decimal=".", measured=range(n_leading, len(body.names)))
    probabilities = gf.as_floats(grid.values[:, n_leading:]).reshape(len(grid.values), -1, 3)
    totals = probabilities.sum(axis=2)
    X = (probabilities[..., 1] + 2 * probabilities[..., 2]) / np.where(totals > 0, totals, np.nan)
    ids, position, first, second = (grid.columns[j] for j in range(n_leading - 4, n_leading))
    return Reading(X.T, samples, variants(path, ids, grid.columns[0], position, None, [second, first]), "genotypes")


def _samples(path: Path, expected: int | None = None) -> pa.Table:
    """The table of the .sample file, whose second line gives the types of the columns."""
    source = set_member(path, ".sample")
    columns = {cells[0].as_py(): cells[2:] for cells in read_fields(source, 1)}
    first = columns.pop(next(iter(columns)))
    if expected not in (None, len(first)):
        with blaming(source.name):
            raise gf.GenoframeError(f"It lists {len(first):,} samples, not {expected:,}. Copy both files again.")
    ids = {"sample_id": columns.pop("ID_2"), "FID": first} if "ID_2" in columns else {"sample_id": first}
    facts = {name: typed(cells) for name, cells in columns.items() if name != "missing"}
    return pa.table(ids | nonempty_columns(facts))
