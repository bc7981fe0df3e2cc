"""PLINK's text genotypes: a .ped or an .lgen with its .map, and a .tped with its .tfam."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import Levels, Reading, check_table_size, spread

from .layout import Body, headless_body
from .letter_calls import Pair, count_alleles, recount, with_alleles
from .matrices import cell_blocks, column_blocks
from .plink_tables import (
    PEDIGREE_COLUMNS,
    ending_of,
    find_member,
    included,
    individuals,
    read_individuals,
    read_variants,
    set_member,
    variants,
)
from .text import line_source

_NO_ALLELE = frozenset("0N.")


class _Calls:
    """Numbers the distinct calls of a file, which has two alleles for each or one cell of two letters."""

    def __init__(self) -> None:
        self._alleles = Levels()
        # The number of each pair of alleles. 0 is kept for a call that is not given.
        self._codes = {(0, 0): 0}
        self._alleles.codes(pa.array([""]))

    def codes(self, cells: pa.Array, is_compound: bool) -> gf.Array:
        """The number of each call. `cells` has two alleles for each, or if `is_compound` one cell of two letters."""
        if is_compound:
            joined = cells.dictionary_encode()
            if (np.asarray(pc.utf8_length(joined.dictionary)) != 2).any():
                raise gf.GenoframeError("It has one field for each variant, but not of two letters. Copy it again.")
            letters = pa.array(list("".join(joined.dictionary.to_pylist())))
            return self.codes(letters, is_compound=False).take(np.asarray(joined.indices))
        alleles = self._alleles.codes(cells)
        # A pair becomes one number of two digits in this base, so that Arrow can find the distinct ones.
        base = len(self._alleles.known)
        encoded = pa.array(alleles[::2].astype(np.int64) * base + alleles[1::2]).dictionary_encode()
        known = []
        for pair in encoded.dictionary.to_pylist():
            known.append(self._codes.setdefault(divmod(pair, base), len(self._codes)))
        return np.array(known, np.min_scalar_type(len(self._codes))).take(np.asarray(encoded.indices))

    def pairs(self) -> list[Pair]:
        """The two alleles of each numbered call, with None for a missing one."""
        names = self._alleles.known.to_pylist()
        spelled = [(names[first], names[second]) for first, second in self._codes]
        # `--recode 01` makes 0 an allele, and another character missing.
        is_01 = not {("0", "1"), ("1", "0")}.isdisjoint(spelled) and "2" not in names and len(names) <= 4
        if is_01:
            kept = {name: name for name in names if name in ("0", "1")}
        else:
            kept = {name: name for name in names if name and name not in _NO_ALLELE}
        return [(kept.get(first), kept.get(second)) for first, second in spelled]


def read_ped(path: Path, as_table: bool = False) -> Reading | pa.Table:
    """Read PLINK's text genotypes: a .ped file with its .map.

    A line has six fields about an individual, and then two alleles for each variant, together or apart. The rarer
    allele is counted, as in PLINK, and 0 is a missing allele.

    Parameters
    ----------
    path : Path
        The .ped file or the .map file.
    as_table : bool, default False
        Whether to return only the variants, if `path` is the .map, as `gf.read_table` asks.

    Returns
    -------
    Reading or pyarrow.Table
        The calls, with parents, sex and phenotype as sample columns.
    """
    is_map = ending_of(path) == ".map"
    map_path = set_member(path, ".map")
    features = read_variants(map_path, 0)
    if as_table and is_map:
        return features
    body = headless_body(line_source(set_member(path, ".ped") if is_map else path), " ")
    n_leading = len(PEDIGREE_COLUMNS)
    if len(body.names) - n_leading not in (len(features), 2 * len(features)):
        raise gf.GenoframeError(
            f"Its lines have {gf.counted(len(body.names), 'field')}, but the {len(features):,} variants of "
            f"{map_path.name} need {n_leading + 2 * len(features):,}. Copy both files again."
        )
    leading, codes, pairs = _read_calls(body, n_leading, len(features))
    notes: list[str] = []
    return _count_minor_alleles(np.ascontiguousarray(codes.T), pairs, individuals(leading, notes), features, notes)


def read_tped(path: Path, as_table: bool = False) -> Reading | pa.Table:
    """Read PLINK's transposed genotypes: a .tped file with its .tfam.

    A line has four fields about a variant, and then two alleles for each individual. The rarer allele is counted, as in
    PLINK, and 0 is a missing allele.

    Parameters
    ----------
    path : Path
        The .tped file or the .tfam file.
    as_table : bool, default False
        Whether to return only the sample table, as `gf.read_table` asks.

    Returns
    -------
    Reading or pyarrow.Table
        The calls, with the .tfam's parents, sex and phenotype as sample columns.
    """
    notes: list[str] = []
    tfam = set_member(path, ".tfam")
    samples = read_individuals(tfam, notes)
    if as_table:
        return samples.rename_columns({"sample_id": "IID"})
    body = headless_body(line_source(set_member(path, ".tped") if path == tfam else path), " ")
    if len(body.names) != 4 + 2 * len(samples):
        raise gf.GenoframeError(
            f"Its lines have {gf.counted(len(body.names), 'field')}, but the {len(samples):,} individuals of "
            f"{tfam.name} need {4 + 2 * len(samples):,}. Copy both files again."
        )
    (chromosome, ids, cm, position), codes, pairs = _read_calls(body, 4, len(samples))
    return _count_minor_alleles(codes, pairs, samples, variants(path, ids, chromosome, position, cm), notes)


def read_lgen(path: Path) -> Reading:
    """Read PLINK's long genotypes: an .lgen file with its .map and .fam.

    A line has one individual's call at one variant, and a call with no line is missing. The rarer allele is counted, as
    in PLINK, and 0 is a missing allele. A set that has a .ref file is refused.

    Parameters
    ----------
    path : Path
        The .lgen file.

    Returns
    -------
    Reading
        The calls, with the .fam's parents, sex and phenotype as sample columns.
    """
    notes: list[str] = []
    if find_member(path, ".ref"):
        raise gf.GenoframeError(
            "It leaves out the calls that its .ref gives. Convert it with plink --lfile --reference."
        )
    samples = read_individuals(set_member(path, ".fam"), notes)
    features = read_variants(set_member(path, ".map"), 0)
    ids = pc.binary_join_element_wise(samples["FID"], samples["sample_id"], " "), features["feature_id"]
    body, calls = headless_body(line_source(path), " "), _Calls()

    def parts() -> Iterator[tuple[gf.Array, ...]]:
        for family, name, marker, *alleles in column_blocks(body, range(len(body.names))):
            rows = pc.index_in(pc.binary_join_element_wise(family, name, " "), ids[0])
            columns = pc.index_in(marker, ids[1])
            if rows.null_count or columns.null_count:
                raise gf.GenoframeError(
                    "It has individuals or variants that its .fam or .map lacks. Copy all three again."
                )
            # Interleave the columns of alleles, so that those of one call lie side by side.
            order = np.arange(len(alleles) * len(name)).reshape(len(alleles), -1).T.ravel()
            codes = calls.codes(pa.concat_arrays(alleles).take(order), is_compound=len(alleles) == 1)
            yield np.asarray(rows), np.asarray(columns), codes

    rows, columns, codes = map(np.concatenate, zip(*parts(), strict=True))
    return _count_minor_alleles(spread(rows, columns, codes, ids, 0).T, calls.pairs(), samples, features, notes)


def _read_calls(body: Body, n_leading: int, n_calls: int) -> tuple[list[pa.Array], gf.Array, list[Pair]]:
    """The leading columns of a .ped or .tped, the codes of each line's calls, and the alleles of each code."""
    width = len(body.names)
    is_compound = width - n_leading == n_calls
    calls = _Calls()
    leading, parts = [], []
    for cells in cell_blocks(body):
        is_call = np.tile(np.arange(width) >= n_leading, len(cells) // width)
        leading.append(cells.filter(~is_call))
        parts.append(calls.codes(cells.filter(is_call), is_compound).reshape(-1, n_calls))
        check_table_size(sum(map(len, parts)), n_calls, 3)
    fields = pa.concat_arrays(leading)
    return (
        [fields.take(np.arange(j, len(fields), n_leading)) for j in range(n_leading)],
        np.concatenate(parts),
        calls.pairs(),
    )


def _count_minor_alleles(
    codes: gf.Array, pairs: list[Pair], samples: pa.Table, features: pa.Table, notes: list[str]
) -> Reading:
    """The Reading of each variant's rarer allele, from variants by samples of positions in `pairs`."""
    X, alleles = count_alleles(codes, pairs, notes)
    known = X != gf.MISSING_CALL
    is_major = X.sum(axis=1, where=known) > known.sum(axis=1)
    recount(X, alleles, is_major)
    return included(Reading(X.T, samples, with_alleles(features, alleles), "genotypes", notes))
