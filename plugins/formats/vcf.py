"""VCF and BCF files, read through htslib.

With the layer DS or GP, a sample or record that lacks the field gets its call, since PLINK 2 writes a dosage only where
it differs from that. A haploid sample's DS is doubled, unless some haploid's is above 1, which shows that the file has
them doubled already. Where GT is a lone `.`, the sample's other calls on that chromosome say whether it is haploid, or
else the other samples' calls do. A gVCF's `<NON_REF>` is no feature.
"""

import gzip
import tempfile
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf
from genoframe.io import GZIP_START, Reading, check_expansion

from .growing_matrix import GrowingMatrix
from .ploidy import UNSTATED, scaled, with_ploidy
from .text import read_lines

_FEATURES = pa.schema(
    {
        "feature_id": pa.string(),
        "chromosome": pa.string(),
        "position": pa.int64(),
        "allele": pa.string(),
        "other_allele": pa.string(),
    }
)
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_FIELDS = ("GT", "DS", "GP")
# For the header of a copy, which has none of the original's own declarations.
_DECLARED = [
    f'##FORMAT=<ID={name},Number={number},Type={kind},Description="">'
    for name, number, kind in (("DP", "1", "Integer"), ("DS", ".", "Float"), ("GP", ".", "Float"))
]
_ANY_OTHER_ALLELE = ("<NON_REF>", "<*>")
MULTIALLELIC = "Split {} into one feature for each ALT allele; a sample with another ALT allele is missing there."
_MAX_EXPANSION = 500  # Rare variants pack better than any table.
_SMALL_FILE = 1 << 24
_NO_ALLELE, _PAST_PLOIDY = -1, -2
_ROUNDING = 0.011  # Dosages are often written with two decimals.
_HTSLIB_SILENT, _HTSLIB_DEFAULT = 0, 3


def read_vcf(path: Path, min_depth: int = 0, layer: str | None = None) -> Reading:
    """Read a VCF or BCF file as copies of the ALT allele, which needs the extra `vcf`.

    A record with several ALT alleles becomes one feature for each, in which a sample that carries another ALT allele is
    missing. So every feature has two alleles, and either may be counted. A call with an unknown allele is missing.
    Records that fail a FILTER are kept, and counted in a note.

    Values run from 0 to the ploidy that GT or GP states. A sample with fewer copies than others in its record is scaled
    up, so a haploid call counts as 0 or 2, as in PLINK.

    Parameters
    ----------
    path : Path
        The file, which may be compressed by gzip or bgzip. It needs no index.
    min_depth : int, default 0
        Calls whose depth (DP) is given, and is below this, are read as missing.
    layer : {"GT", "DS", "GP"}, optional
        The field to read. By default it is the first of these that each record has. A sample with no DS or GP gets its
        call, since PLINK 2 writes a dosage only where it differs from the call.

    Returns
    -------
    Reading
        The calls or dosages, with chromosomes, positions and alleles, and the ploidy of polyploids.
    """
    if layer not in (None, *_FIELDS):
        raise gf.GenoframeError(f"A VCF file has no layer '{layer}'. Choose from {gf.listing(_FIELDS)}.")
    cyvcf2 = gf.import_extra("cyvcf2", "vcf", "Reading a VCF or BCF file")
    with _for_htslib(path) as source, _silenced_htslib(cyvcf2):
        try:
            file = cyvcf2.VCF(str(source.resolve()))
        except Exception as error:
            raise gf.GenoframeError(
                "Its VCF header cannot be read. Check that the line #CHROM is whole, has tabs between its names, "
                "and names no sample twice."
            ) from error
        try:
            return _read_records(file, min_depth, layer)
        finally:
            file.close()


@contextmanager
def _silenced_htslib(cyvcf2: Any) -> Iterator[None]:
    """Stop htslib from printing to standard error about every field that a header leaves undeclared."""
    cyvcf2.cyvcf2.set_htslib_log_level(_HTSLIB_SILENT)
    try:
        yield
    finally:
        cyvcf2.cyvcf2.set_htslib_log_level(_HTSLIB_DEFAULT)


@contextmanager
def _for_htslib(path: Path) -> Iterator[Path]:
    """The file itself, or a copy with the first line and the encoding that htslib insists on."""
    with path.open("rb") as file:
        start = file.read(16)
        file.seek(max(0, path.stat().st_size - len(_BGZF_END)))
        end = file.read()
        is_packed = start.startswith(GZIP_START)
        if is_packed:
            is_bgzf = start[12:14] == b"BC"
            if is_bgzf and end != _BGZF_END:
                raise gf.GenoframeError("It is cut short: its last block is missing. Copy or download it again.")
            file.seek(0)
            with gzip.GzipFile(fileobj=file) as unpacked:
                start = unpacked.read(16)
                while unpacked.tell() < 1 << 26 and unpacked.read(1 << 20):
                    check_expansion(file.tell(), unpacked.tell(), _MAX_EXPANSION)
    # A small, unpacked file may have been through an editor, and htslib refuses stray spaces and blank lines.
    may_be_edited = path.stat().st_size < _SMALL_FILE and not is_packed
    if start.startswith(b"BCF") or (start.startswith(b"##fileformat=VCF") and not may_be_edited):
        yield path
        return
    lines = (text.rstrip() for _, text in read_lines(path) if text.strip() and not text.startswith("##"))
    header = next(lines, "")
    if not header.startswith("#CHROM"):
        raise gf.GenoframeError("It is not a VCF file: it has no line #CHROM. Check that its ending names its format.")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy.vcf")
        with copy.open("w", encoding="utf-8") as stream:
            stream.writelines(f"{line}\n" for line in chain(["##fileformat=VCFv4.2", *_DECLARED, header], lines))
        yield copy


def _records(file: Any) -> Iterator[Any]:
    """The file's records. One that htslib cannot parse gives an error that says where it is."""
    place = "the header"
    try:
        for record in file:
            if record.CHROM:  # A blank line gives an empty record.
                yield record
                place = _place(record)
    except Exception as error:
        raise gf.GenoframeError(
            f"The record after {place} cannot be read. The file is cut short, or that line has the wrong number of "
            "fields. Correct it, or copy the file again."
        ) from error


def variant_table(columns: Iterable[Any], is_split: Any = ()) -> pa.Table:
    """The feature table, from the columns of ids, chromosomes, positions, ALT and REF.

    A feature that `is_split` marks as one of its record's several ALT alleles is named `ID:ALT`.
    """
    table = pa.table(list(columns), schema=_FEATURES)
    if not np.any(is_split):
        return table
    place = pc.binary_join_element_wise(table["chromosome"], table["position"].cast(pa.string()), ":")
    sources = pc.if_else(pa.array(is_split), pc.coalesce(table["feature_id"], place), None)
    ids = pc.coalesce(pc.binary_join_element_wise(sources, table["allele"], ":"), table["feature_id"])
    return table.set_column(0, "feature_id", ids).append_column("source_id", sources)


def _read_records(file: Any, min_depth: int, layer: str | None) -> Reading:
    """Read all the records of an open file, with a feature for each ALT allele."""
    samples = list(file.samples)
    if not samples:
        raise gf.GenoframeError("It lists variants but no samples. Give a VCF file with genotypes.")
    matrix = GrowingMatrix(len(samples))
    features: list[tuple[Any, ...]] = []
    tally = Counter[str]()
    scales = _DosageScales()
    wanted = (layer, "GT") if layer else _FIELDS
    for record in _records(file):
        # A gVCF has a placeholder for all unseen alleles, and blocks with no other ALT.
        codes = {code: allele for code, allele in enumerate(record.ALT or [None], 1) if allele not in _ANY_OTHER_ALLELE}
        if not codes:
            continue
        offered = record.FORMAT
        fields = [name for name in wanted if name in offered]
        if not fields:
            raise gf.GenoframeError(
                f"The record at {_place(record)} has no {layer or 'calls (GT) or dosages (DS, GP)'}. "
                "If the file is not cut short, drop such records."
            )
        if fields[0] == "GT" and layer != "DS":
            values, ploidy = _calls(_alleles(record, len(samples)), codes)
        else:
            values, own, ploidy = _dosages(record, fields[0], codes, len(samples))
            if layer != "GP":
                scales.add(record.CHROM, slice(len(features), len(features) + len(codes)), values, own, ploidy)
            absent = np.isnan(values)
            if "GT" in offered and absent.any():
                calls, called_ploidy = _calls(_alleles(record, len(samples)), codes)
                ploidy = ploidy or called_ploidy
                values[absent] = gf.as_floats(calls)[absent] * (ploidy / called_ploidy)
        tally[fields[0]] += 1
        tally["multiallelic"] += len(codes) > 1
        tally["filtered"] += record.FILTER is not None
        tally["unused"] += layer is None and len(fields) > 1
        if "DP" in offered:
            tally["DP"] += 1
            # A depth that is not given reads as a negative number, and counts against no call.
            depths = record.format("DP", int)[:, 0]
            is_shallow = (depths >= 0) & (depths < min_depth)
            values[:, is_shallow] = gf.MISSING_CALL if gf.is_genotypes(values) else np.nan
            tally["unread"] += int(np.count_nonzero((depths == 0) & (values >= 0).any(axis=0)))
        features += [
            (record.ID, record.CHROM, record.start + 1, one, record.REF, len(codes) > 1, ploidy)
            for one in codes.values()
        ]
        matrix.append(values)
    if not features:
        raise gf.GenoframeError("It has a header but no variants. If it is cut short, copy it again.")
    if layer and not tally[layer]:
        raise gf.GenoframeError(f"None of its records has {layer}. Leave out --layer to read the calls.")
    if min_depth and not tally["DP"]:
        raise gf.GenoframeError("None of its records has read depths (DP). Leave out --min-depth.")
    scales.apply(matrix.values)
    notes = _record_notes(tally)
    *columns, is_split, ploidies = map(list, zip(*features, strict=True))
    if max(ploidies) > 2:
        notes.append(f"Its ploidy is {max(ploidies)}. A sample with fewer copies than others in a record is scaled up.")
    table = with_ploidy(variant_table(columns, is_split), ploidies, matrix.values)
    return Reading(matrix.values.T, pa.table({"sample_id": samples}), table, "genotypes", notes)


def _record_notes(tally: Counter[str]) -> list[str]:
    """The notes on what `_read_records` counted. If it chose calls over dosages, that is reported as a decision."""
    notes = []
    if tally["multiallelic"]:
        notes.append(MULTIALLELIC.format(gf.counted(tally["multiallelic"], "multi-allelic record")))
    if tally["unused"]:
        notes.append("It also has dosages or probabilities, which --layer DS or GP reads.")
        if not (tally["DS"] or tally["GP"]):
            gf.decide("layer", "GT", notes[-1], "layer")
    if tally["unread"]:
        notes.append(
            f"Kept {gf.counted(tally['unread'], 'call')} with no reads (DP 0). Unless they were imputed, give "
            "--min-depth 1 to read them as missing."
        )
    if tally["filtered"]:
        notes.append(f"Kept {gf.counted(tally['filtered'], 'record')} that failed a FILTER.")
    return notes


def _place(record: Any) -> str:
    return f"{record.CHROM}:{record.start + 1}"


def _alleles(record: Any, n_samples: int) -> gf.Array:
    """The codes of the alleles in GT, shape (highest ploidy, n_samples)."""
    alleles: gf.Array = record.genotype.array().T[:-1]  # The last column is the phase.
    if alleles.shape[1] != n_samples or alleles.max() > len(record.ALT):
        raise gf.GenoframeError(
            f"The record at {_place(record)} has a call of an allele that it does not list. Correct it."
        )
    return alleles


def _calls(alleles: gf.Array, codes: Iterable[int]) -> tuple[gf.Array, int]:
    """The copies of each of these ALT alleles, shape (n_codes, n_samples); and the record's ploidy."""
    if len(alleles) <= 2:
        # Haploid calls are doubled here, so that they stay calls of one byte.
        pairs = alleles[[0, 0]] if len(alleles) == 1 else np.where(alleles[1] == _PAST_PLOIDY, alleles[0], alleles)
        return np.array([copies(pairs, code) for code in codes]), 2
    own = np.sum(alleles != _PAST_PLOIDY, axis=0)
    counts = np.array([np.sum(alleles == code, axis=0) for code in codes])
    is_known = counts + np.sum(alleles == 0, axis=0) == own
    return scaled(np.where(is_known, counts, np.nan), own, len(alleles)), len(alleles)


def _field_values(record: Any, field: str) -> gf.Array:
    """A field's values, shape (values per sample, n_samples)."""
    values = record.format(field, float).T
    # htslib marks a missing value with a signalling NaN, which NumPy's nanmax and fmax do not skip.
    return np.where(np.isnan(values), np.float32("nan"), values)


def _sample_ploidies(record: Any, n_samples: int) -> gf.Array:
    """Each sample's ploidy: the number of its alleles in GT, or else the number of its GP values less one."""
    own = np.full(n_samples, UNSTATED, np.int16)
    if "GT" in record.FORMAT:
        alleles = _alleles(record, n_samples)
        if alleles.min() >= 0:
            # The usual record, in which every call is whole, needs no counting.
            return np.full(n_samples, len(alleles), np.int16)
        own[:] = np.sum(alleles != _PAST_PLOIDY, axis=0)
        # A lone dot is a missing haploid call, but many programs write it for a missing call of any ploidy.
        own[(own == 1) & (alleles[0] == _NO_ALLELE)] = UNSTATED
    if "GP" in record.FORMAT and len(record.ALT) == 1 and not own.all():
        counts = np.sum(~np.isnan(_field_values(record, "GP")), axis=0)
        own = np.where(own == UNSTATED, np.maximum(counts - 1, UNSTATED), own).astype(np.int16)
    return own


def _dosages(record: Any, field: str, codes: Collection[int], n_samples: int) -> tuple[gf.Array, gf.Array, int]:
    """A record's dosages from DS or GP, shape (n_codes, n_samples), or all NaN if `field` is GT.

    Also returns the ploidy up to which each sample's dosages run, and the record's ploidy.
    """
    own = _sample_ploidies(record, n_samples)
    ploidy = max(int(own.max()), 2) if own.any() else UNSTATED
    values = None if field == "GT" else _field_values(record, field)
    if values is None or np.isnan(values).all():
        return np.full((len(codes), n_samples), np.nan, np.float32), own, ploidy
    if field == "DS" and len(values) == max(len(record.ALT), 1):
        dosages = np.ascontiguousarray(values[[code - 1 for code in codes]], np.float32)
        highest = ploidy or 2
        is_above = dosages > highest
        if is_above.any():
            dosages[is_above & (dosages < highest + _ROUNDING)] = highest
        return dosages, own, ploidy
    if field == "DS" or len(record.ALT) > 1 or (values > 1.001).any():
        raise gf.GenoframeError(
            f"The {field} at {_place(record)} is not a dosage for each ALT allele, or the probabilities of two "
            "alleles. Split such records with bcftools norm -m-."
        )
    # There is a probability for each number of copies, from none to the sample's ploidy.
    ploidy = max(ploidy, len(values) - 1, 2)
    is_known = np.nansum(values, axis=0) > 0
    expected = np.where(is_known, np.arange(len(values)) @ np.nan_to_num(values), np.nan)
    n_probabilities = np.sum(~np.isnan(values), axis=0)
    dosages = scaled(expected, n_probabilities - 1, ploidy)
    return np.minimum(dosages, ploidy)[None], np.full(n_samples, ploidy, np.int16), ploidy


class _DosageScales:
    """Scales up the DS of samples with fewer copies than their record. That waits for the whole file to be seen."""

    def __init__(self) -> None:
        self._lowest: dict[str, gf.Array] = {}
        """By chromosome, the lowest ploidy that is stated for each sample."""
        self._waiting: list[tuple[str, slice, gf.Array, int]] = []

    def add(self, chromosome: str, rows: slice, values: gf.Array, own: gf.Array, ploidy: int) -> None:
        """Note the samples' `own` ploidies in a record, and remember its `rows` if any may need scaling up."""
        stated = np.where(own == UNSTATED, np.float32("nan"), own)
        self._lowest[chromosome] = np.fmin(self._lowest.get(chromosome, stated), stated)
        ploidy = ploidy or 2
        if own.min() == ploidy:
            return
        # Where there is no dosage, the call that takes its place is scaled already.
        own = np.where(np.isnan(values).all(axis=0), ploidy, own).astype(np.int16)
        if (own < ploidy).any():
            # One zero stands for all, so that a file with no GT is not held twice.
            self._waiting.append((chromosome, rows, own if own.any() else own[:1].copy(), ploidy))

    def apply(self, X: gf.Array) -> None:
        """Change the matrix of features by samples in place."""
        # One copy cannot give a dosage above 1, so a file that has one was scaled by the program that wrote it.
        for _, rows, own, ploidy in self._waiting:
            if ((own != UNSTATED) & (own < ploidy) & (X[rows] > own + _ROUNDING)).any():
                return
        # A sample with no call has the ploidy of its other calls on the chromosome, or else that of the other samples'.
        usual = {
            name: np.nan_to_num(lowest, nan=np.fmin.reduce(lowest))
            for name, lowest in self._lowest.items()
            if not np.isnan(lowest).all()
        }
        for chromosome, rows, own, ploidy in self._waiting:
            if chromosome in usual:
                own = np.where(own == UNSTATED, np.minimum(usual[chromosome], ploidy), own)
                fits = X[rows] <= own + _ROUNDING
                X[rows] = np.where(fits, scaled(np.minimum(X[rows], own), own, ploidy), X[rows])


def copies(alleles: gf.Array, code: int) -> gf.Array:
    """Each sample's copies of one ALT allele, missing if it has another."""
    is_counted = alleles == code
    counts: gf.Array = is_counted.sum(axis=0, dtype=np.int8)
    counts[~(is_counted | (alleles == 0)).all(axis=0)] = gf.MISSING_CALL
    return counts
