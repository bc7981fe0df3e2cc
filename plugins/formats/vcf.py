"""VCF and BCF: the GT field, as copies of the ALT allele.

A record with several ALT alleles becomes one feature for each, in which a sample that carries another ALT is missing;
so every feature has two alleles, and either may be counted. A haploid call counts as 0 or 2, as in PLINK. A call with
an unknown allele is missing. FILTER is counted, not applied.
"""

import gzip
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import genoframe as gf
from genoframe.io import GZIP_START, Reading, check_expansion, check_size

from .text import read_lines

_FEATURES = pa.schema(
    {
        "feature_id": pa.string(),
        "chromosome": pa.string(),
        "position": pa.int64(),
        "allele": pa.string(),
        "other_allele": pa.string(),
        "source_id": pa.string(),
    }
)
_BGZF_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_DEPTH_FIELD = '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Depth">'
_MAX_EXPANSION = 500  # Rare variants pack better than any table.
_SMALL_FILE = 1 << 24
_PAST_PLOIDY = -2
_HTSLIB_SILENT, _HTSLIB_DEFAULT = 0, 3


def read_vcf(path: Path, min_depth: int = 0) -> Reading:
    cyvcf2 = gf.import_extra("cyvcf2", "vcf", "Reading a VCF or BCF file")
    with _for_htslib(path) as source, _quiet(cyvcf2):
        try:
            file = cyvcf2.VCF(str(source.resolve()))
        except Exception as error:
            raise gf.GenoframeError(
                "Its VCF header cannot be read. Check that the line #CHROM is whole, has tabs between its names, "
                "and names no sample twice."
            ) from error
        try:
            return _read_records(file, min_depth)
        finally:
            file.close()


@contextmanager
def _quiet(cyvcf2: Any) -> Iterator[None]:
    """htslib prints to standard error about every field that a header leaves undeclared."""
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
        if is_packed := start.startswith(GZIP_START):
            if start[12:14] == b"BC" and end != _BGZF_END:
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
            stream.writelines(f"{line}\n" for line in chain(["##fileformat=VCFv4.2", _DEPTH_FIELD, header], lines))
        yield copy


def _records(file: Any) -> Iterator[Any]:
    place = "the header"
    try:
        for record in file:
            if record.CHROM:  # A blank line gives an empty record.
                yield record
                place = f"{record.CHROM}:{record.POS}"
    except Exception as error:
        raise gf.GenoframeError(
            f"The record after {place} cannot be read. The file is cut short, or that line has the wrong number of "
            "fields. Correct it, or copy the file again."
        ) from error


def _read_records(file: Any, min_depth: int) -> Reading:
    samples = list(file.samples)
    if not samples:
        raise gf.GenoframeError("It lists variants but no samples. Give a VCF file with genotypes.")
    # A bytearray grows in place, so the calls are never held twice.
    calls, features, tally = bytearray(), [], Counter[str]()
    for record in _records(file):
        chromosome, position, alternatives = record.CHROM, record.POS, record.ALT
        alleles = _alleles(record, len(samples))
        tally.update(records=1, multiallelic=len(alternatives) > 1, filtered=record.FILTER is not None)
        if "DP" in record.FORMAT:
            # A depth that is not given reads as a negative number, and counts against no call.
            depths = record.format("DP", int)[:, 0]
            alleles[:, (depths >= 0) & (depths < min_depth)] = -1
            tally["unread"] += int(np.count_nonzero((depths == 0) & (alleles >= 0).all(axis=0)))
        for code, allele in enumerate(alternatives or [None], 1):
            source = (record.ID or f"{chromosome}:{position}") if len(alternatives) > 1 else None
            features.append(
                (f"{source}:{allele}" if source else record.ID, chromosome, position, allele, record.REF, source)
            )
            calls += _copies(alleles, code).tobytes()
        if tally["records"] % 1024 == 0:
            check_size(len(samples), len(features), 1)
    if not features:
        raise gf.GenoframeError("It has a header but no variants. If it is cut short, copy it again.")
    notes = []
    if tally["multiallelic"]:
        notes.append(
            f"Split {gf.counted(tally['multiallelic'], 'multi-allelic record')} into one feature for each ALT allele; "
            "a sample with another ALT allele is missing there."
        )
    if tally["unread"]:
        notes.append(
            f"Kept {gf.counted(tally['unread'], 'call')} that rest on no reads (DP 0). Unless they were imputed, give "
            "--min-depth 1 to read them as missing."
        )
    if tally["filtered"]:
        notes.append(f"Kept {gf.counted(tally['filtered'], 'record')} that failed a FILTER.")
    X = np.frombuffer(calls, np.int8).reshape(len(features), len(samples)).T
    table = pa.table([list(column) for column in zip(*features, strict=True)], schema=_FEATURES)
    table = table if tally["multiallelic"] else table.drop_columns("source_id")
    return Reading(X, pa.table({"sample_id": samples}), table, "genotypes", notes)


def _alleles(record: Any, n_samples: int) -> gf.Array:
    """The codes of each sample's two alleles, shape (2, n_samples). A haploid call's one allele is given twice."""
    place = f"{record.CHROM}:{record.POS}"
    if "GT" not in record.FORMAT:
        raise gf.GenoframeError(
            f"The record at {place} has no genotype calls (GT). If the file is not cut short, call genotypes from its "
            "dosages first, or drop such records."
        )
    alleles: gf.Array = record.genotype.array().T[:-1]  # The last column is the phase.
    if len(alleles) > 2 and (alleles[2:] != _PAST_PLOIDY).any():
        raise gf.GenoframeError(f"The record at {place} has calls of more than two alleles. Give diploid calls.")
    if alleles.shape[1] != n_samples or alleles.max() > len(record.ALT):
        raise gf.GenoframeError(f"The record at {place} has a call of an allele that it does not list. Correct it.")
    second = alleles[min(1, len(alleles) - 1)]
    return np.array([alleles[0], np.where(second == _PAST_PLOIDY, alleles[0], second)])


def _copies(alleles: gf.Array, code: int) -> gf.Array:
    is_counted = alleles == code
    copies: gf.Array = is_counted.sum(axis=0, dtype=np.int8)
    copies[~(is_counted | (alleles == 0)).all(axis=0)] = gf.MISSING_CALL
    return copies
