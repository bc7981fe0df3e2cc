"""How a file begins, and the files that look like data but cannot be read."""

import gzip
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from ..base.errors import GenoframeError

Key = TypeVar("Key")

GZIP_START = b"\x1f\x8b"
"""The first bytes of a gzipped file."""
_HEAD_BYTES = 1 << 16
_CONVERT = "Convert it with plink --make-bed"
_EXPORT = "Export a table with one column for each sample"

# These map a format's first bytes, or a pattern of its first lines, to what follows "It is" in the message.
_BINARY = {
    (b"<!DOCTYPE", b"<!doctype", b"<html", b"<?xml"): "a web page or XML. Download the data file itself",
    (b"version https://git-lfs",): "a Git LFS pointer. Fetch the file with `git lfs pull`",
    (b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf"): (
        "compressed, but not by gzip. Unpack it first or, if it is an R data file, give --format r-data"
    ),
    (b"%PDF", b"\x89PNG"): "a document or a picture. Give the data file itself",
    (b"BAM\x01", b"CRAM\x03", b"@HD\t", b"@SQ\t"): "aligned reads. Count them with featureCounts, or call genotypes",
    (b"[CEL]", b"\x40\0\0\0\x04\0\0\0", b"\x3b\x01\0\0"): "an Affymetrix CEL file. Summarise the arrays by RMA first",
    (b"IDAT\x01", b"IDAT\x03"): "an Illumina IDAT file. Export signals or calls from GenomeStudio",
}
_TEXT = {
    rb"@\S.*\n[ACGTN]+\n\+|>\S.*\n[ACGTNacgtn]{20}": "raw sequence (FASTQ or FASTA). Quantify it with salmon",
    rb"(#.*\n)*\S+\t[^\t]+\t(gene|transcript|exon|region)\t\d+\t\d+\t": "a GTF or GFF annotation, with no samples",
    rb"(#.*\n)*Hugo_Symbol.*Variant_Classification": f"a MAF file of mutations. {_EXPORT}",
    rb".*(baseMean.+log2FoldChange|logFC.+(adj.P.Val|PValue)|logFC.+P.Value).{0,30}\n": (
        "a table of differential expression, with no samples. Give the matrix that it was made from"
    ),
    rb"tracking_id\s+class_code": "Cufflinks' tracking file. Give cuffnorm's genes.fpkm_table",
    rb"Description\tAccession\t": "a GenePattern RES file. Save it as GCT",
    rb"(.*\n){1,2}NPX data": "Olink's wide export. Export the long format from the NPX software",
    rb"(\*[,\t].*\n)*(AlleleID|CloneID)[,\t]": "a DArT report. Convert it to VCF with dartR",
    rb"Sequence\t.*(Leading razor protein|\tIntensity\t)": "a table of peptides. Give MaxQuant's proteinGroups.txt",
    rb"(#.*\n)*# ?rsid\tchromosome\tposition\tgenotype": f"one person's 23andMe export. {_CONVERT} --23file",
    rb"\S+ (HET|HOM|NIL) \S+ \S+ |\S+\s\S+\s[ACGT12]{2}\s(.*\n){3}\S+\s\S+\s00\s": (
        f"PLINK's .list or .rlist. {_CONVERT} from its source"
    ),
    rb".*\n,+(\w{1,2},)+\w{1,2}\n,+[\d.]+,": "R/qtl's table. Save it for R/qtl2, with a control file, and give that",
    rb"(?-i:P\s+FID\s|I\s+(id|IID)\s)|marker\s+alleleA\s+alleleB": "a Beagle 3 file. Export VCF instead",
    rb"\d+\n\d+\n(IND,|P |# ID)": "a BIMBAM or fastPHASE file. Export VCF or PLINK's .bed instead",
    rb"([0129]{8,}\n){2}": "an EIGENSTRAT .geno file. Convert it to PLINK's format with convertf",
    rb"\S+ \S+ \d+ [ACGT]+ [ACGT]+( [01]){6,}\n": (
        "Oxford haplotypes or probabilities. Convert a .haps file with plink2 --haps --make-pgen; for a .gen file, "
        "give --format oxford"
    ),
    rb"[^\s,]+[, ]+[ACGT][, ]+[ACGT]([, ]+([0-2](\.\d+)?|NA)){2,}\n": (
        "a BIMBAM mean genotype file, which names no samples. Add a first line: snp, allele, other_allele and the ids"
    ),
}


def first_bytes(path: Path) -> bytes:
    """Read the start of a file, to recognise its format.

    Parameters
    ----------
    path : Path
        A local file.

    Returns
    -------
    bytes
        Up to 64 KiB, after unpacking if the file is gzipped.
    """
    with path.open("rb") as file:
        start = file.read(_HEAD_BYTES)
    if start.startswith(GZIP_START):
        with gzip.open(path) as unpacked:
            return unpacked.read(_HEAD_BYTES)
    return start


def is_model(head: bytes) -> bool:
    """Whether these are the first bytes of a .gfm file: a zip whose first member is model.json."""
    return head.startswith(b"PK\x03\x04") and head[30:40] == b"model.json"


def first_match(patterns: Iterable[tuple[Key, bytes]], head: bytes) -> Key | None:
    """Find the first pattern that matches a text at its start, or at a header below a title.

    Patterns ignore case. They see the first 200 lines as ASCII, whatever the encoding, each cut at 4,000 characters,
    and with no quotes, blank lines or stray spaces.

    Parameters
    ----------
    patterns : iterable of tuple
        Pairs of a key and a regular expression in bytes.
    head : bytes
        The start of the file, as from `first_bytes`.

    Returns
    -------
    object or None
        The key of that pattern, or None if none matches.
    """
    # Dropping nulls and byte-order marks turns UTF-16 and UTF-32 into ASCII.
    raw = head.translate(None, b'\0"\xef\xbb\xbf\xff\xfe').splitlines()[:200]
    # A pattern may take quadratic time in the length of a line.
    cut = (re.sub(rb" *([\t,;]) *", rb"\1", line[:4000]).strip(b" ").rstrip(b"\t,;") for line in raw)
    lines = [line + b"\n" for line in cut if line]
    widths = [len(re.findall(rb"[^\t,;]+", line)) for line in lines[:12]]
    texts = [b"".join(lines)]
    # The header below a title is the first line that is clearly wider than all before it.
    for row in range(1, len(widths)):
        if widths[row] > max(2, *widths[:row]) + 1:
            texts.append(b"".join(lines[row:]))
            break
    for key, pattern in patterns:
        if any(re.match(pattern, text, re.IGNORECASE) for text in texts):
            return key
    return None


def refuse_unreadable(head: bytes, as_table: bool) -> None:
    """Name a known format that no reader takes, with the remedy."""
    problem = next((problem for starts, problem in _BINARY.items() if head.lstrip().startswith(starts)), None)
    if not problem and not as_table:
        problem = first_match(zip(_TEXT.values(), _TEXT, strict=True), head)
    if problem:
        raise GenoframeError(f"It is {problem}.")
