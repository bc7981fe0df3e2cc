"""PLINK's .raw tables of allele counts."""

import re
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import Reading

from .layout import Body
from .matrices import read_grid
from .plink_tables import PEDIGREE_COLUMNS, individuals
from .text import cells_in, line_source, read_rows

_COLUMN = re.compile(r"(.+)_([^_()]+)(?:\(/(.+)\))?")


def read_raw(path: Path) -> Reading:
    """Read the allele counts or dosages that PLINK writes with `--recode A` (.raw).

    Six columns describe each individual. A column `ID_A` counts the allele A of the variant ID, and `ID_A(/G)` also
    names the other allele. The `ID_HET` columns of `--recode AD` are left out.

    Parameters
    ----------
    path : Path
        The .raw file.

    Returns
    -------
    Reading
        The calls or dosages, with parents, sex and phenotype as sample columns.
    """
    lines = line_source(path)
    _, header = next(read_rows(lines(), " "), (1, ""))
    names, n_leading = cells_in(header.lstrip("#"), " "), len(PEDIGREE_COLUMNS)
    if names[:n_leading] != PEDIGREE_COLUMNS:
        raise gf.GenoframeError(
            f"A PLINK .raw file starts with {' '.join(PEDIGREE_COLUMNS)}, but this starts with "
            f"'{header[:40]}'. If it is a plain table, give --format csv."
        )
    body = Body(names, lambda: islice(read_rows(lines(), " "), 1, None), " ")
    grid = read_grid(body, decimal=".", measured=range(n_leading, len(names)))
    additive = [j for j in range(n_leading, len(names)) if not names[j].endswith("_HET")]
    notes = []
    n_dominance = len(names) - n_leading - len(additive)
    if n_dominance:
        notes.append(f"Left out {gf.counted(n_dominance, '_HET column')}.")
    parts = [_split_heading(names[j]) for j in additive]
    features = {
        name: pa.array([None if part[k] in (".", "0") else part[k] for part in parts], pa.string())
        for k, name in enumerate(("feature_id", "allele", "other_allele"))
    }
    X = gf.gather(grid.values, np.arange(len(grid.values)), np.array(additive, np.intp))
    samples = individuals([grid.columns[j] for j in range(n_leading)], notes)
    return Reading(X, samples, pa.table(features), "genotypes", notes)


def _split_heading(heading: str) -> tuple[str | None, ...]:
    """The variant, the counted allele and the other allele of a heading such as `rs1_A(/G)`, as far as it has them."""
    match = _COLUMN.fullmatch(heading)
    return match.groups() if match else (heading, None, None)
