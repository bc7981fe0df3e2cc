"""Readers, one module per file format."""

import re

import genoframe as gf

_READERS = (
    ("adat", "adat:read_adat", "SomaScan ADAT, without its controls", ".adat"),
    ("anndata", "h5ad:read_h5ad", "AnnData, dense or sparse", ".h5ad"),
    ("arrow", "arrow_ipc:read_arrow", "Arrow IPC (Feather): a table or a stored Dataset", ".arrow .feather .ipc"),
    ("axiom", "chips:read_axiom", "Axiom genotype calls", ""),
    ("bgen", "oxford:read_bgen", "BGEN probabilities, as dosages", ".bgen"),
    ("biom", "biom:read_biom", "BIOM 1 and 2, and the text table that QIIME 2 exports", ".biom"),
    ("blupf90", "blupf90:read_blupf90", "BLUPF90 marker files", ""),
    ("cbioportal", "cbioportal:read_cbioportal", "cBioPortal's clinical tables and matrices", ""),
    ("cls", "cls:read_cls", "GenePattern CLS classes or numbers, as a sample sheet", ".cls"),
    ("csv", "delimited:read_delimited", "Text tables, including R's and featureCounts'", ".csv .tsv .txt .tab"),
    ("diann", "diann:read_diann", "DIA-NN's matrices and main report", ""),
    ("finalreport", "chips:read_final_report", "Illumina FinalReport genotypes", ""),
    ("fragpipe", "fragpipe:read_fragpipe", "FragPipe's combined_protein and TMT tables", ""),
    ("gct", "gct:read_gct", "GCT 1.2 and 1.3", ".gct"),
    ("geo", "geo:read_series_matrix", "GEO series matrix, with its characteristics", "series_matrix.txt"),
    ("gmt", "gmt:read_gmt", "GMT gene sets", ".gmt"),
    ("hapmap", "hapmap:read_hapmap", "HapMap letter calls", ".hmp.txt .hmp"),
    ("illumina", "paired:read_signals", "Illumina expression signals beside detection p-values", ""),
    ("maxquant", "paired:read_protein_groups", "MaxQuant's proteinGroups", ""),
    ("metaphlan", "metaphlan:read_metaphlan", "MetaPhlAn's merged tables and profiles", ""),
    ("mtx", "mtx:read_mtx", "10x Genomics Matrix Market", ".mtx"),
    ("mudata", "h5mu:read_h5mu", "MuData, with an assay for each modality", ".h5mu"),
    ("oxford", "oxford:read_gen", "Oxford .gen probabilities with their .sample", ".gen .sample"),
    ("parquet", "parquet:read_parquet", "Parquet: a table or a stored Dataset", ".parquet .pq"),
    (
        "per-sample",
        "per_sample:read_per_sample",
        "salmon, kallisto, RSEM, STAR, HTSeq, RCC or MetaPhlAn: a file or a folder",
        ".rcc",
    ),
    ("plink", "plink_bed:read_bed", "PLINK .bed with its .bim and .fam", ".bed .bim .fam"),
    ("plink-lgen", "plink_ped:read_lgen", "PLINK .lgen with its .map and .fam", ".lgen"),
    ("plink-ped", "plink_ped:read_ped", "PLINK .ped with its .map, or a .map as a genetic map", ".ped .map"),
    ("plink-raw", "plink_raw:read_raw", "PLINK .raw allele counts", ".raw"),
    ("plink-tped", "plink_ped:read_tped", "PLINK .tped with its .tfam", ".tped .tfam"),
    ("plink2", "plink2:read_pgen", "PLINK 2 .pgen with its .pvar and .psam", ".pgen .pvar .psam"),
    ("qiime-metadata", "qiime:read_metadata", "QIIME 2's metadata, as a sample sheet", ""),
    ("qtl2", "qtl2:read_cross", "An R/qtl2 control file with its tables", ""),
    ("qza", "qiime:read_qza", "QIIME 2's artifacts of feature tables", ".qza"),
    ("r-data", "r_data:read_r_data", "R's matrices and data frames, and Bioconductor's objects", ".rds .rdata .rda"),
    ("soft", "soft:read_soft", "GEO SOFT: a DataSet, samples or a platform", ".soft .annot"),
    ("spectronaut", "spectronaut:read_spectronaut", "Spectronaut's normal and pivot reports", ""),
    ("tassel", "tassel:read_tassel", "TASSEL's traits and numeric genotypes", ""),
    ("vcf", "vcf:read_vcf", "VCF and BCF calls or dosages", ".vcf .bcf"),
    ("xlsx", "workbook:read_workbook", "Excel workbooks", ".xlsx .xlsm .xls"),
)
"""Each reader's name, its function, its summary and the endings of its files."""

_STARTS: dict[str, tuple[bytes | re.Pattern[bytes], ...]] = {
    "anndata": (b"\x89HDF",),
    "arrow": (b"ARROW1", b"\xff\xff\xff\xff"),
    "bgen": (re.compile(rb"(?s).{7}\0.{8}bgen"),),
    "biom": (b"\x89HDF", re.compile(rb"(?s)\s*\{.*(Biological Observation Matrix|matrix_type)")),
    "gct": (b"#1.2", b"#1.3"),
    "geo": (b"!Series_",),
    "mudata": (b"MuData (", b"\x89HDF"),
    "parquet": (b"PAR1",),
    "plink": (b"\x6c\x1b\x01", b"\x6c\x1b\x00"),
    "plink2": tuple(b"\x6c\x1b" + bytes([mode]) for mode in (2, 3, 4, 16, 17)),
    "qza": (re.compile(rb"(?s)PK\x03\x04.{26}[\da-f-]{36}/"),),
    "r-data": (b"RDX2", b"RDX3", b"X\n\x00\x00"),
    "vcf": (b"##fileformat=VCF", b"#CHROM\tPOS\tID\tREF\tALT\tQUAL", b"BCF\x02"),
    "xlsx": (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
}
"""The magic bytes with which a format's files begin."""

_COMMENTS = rb"(#.*\n)*"
PER_SAMPLE = {
    "salmon": rb"(?=.*Effective.?Length).*Num.?Reads",
    "kallisto": rb"(?=.*eff.length).*est.counts",
    "RSEM": rb"(?=.*effective.length).*expected.count",
    "GDC": _COMMENTS + rb"(?=.*gene.type).*\Wunstranded\W",
    "StringTie": rb"Gene.ID\WGene.Name\WReference\WStrand\WStart\WEnd\WCoverage",
    "STAR": rb"N_unmapped(\W\d+){3}\n",
    "NanoString": rb"<Header>\n",
    "HTSeq": rb"(?!(?:gene|\w*id\W|symbol|probe|feature|name|ensembl|entrez|mirna|protein|sample)\D*\d+\n|#)"
    rb"([^\s,;]+(\t\S*[a-z]\S*|\t)?[\t ,;]\d{1,9}(\.[\deE+-]+)?\n){3}",
}
"""How each quantifier's file for one sample begins."""

_CLADE = rb"([kd]__|unclassified\W|unknown\W)"
METAPHLAN_PROFILE = (
    _COMMENTS + rb"(#?clade.name\W(.*\W)?relative.abundance\W|#Sample.?ID\W[^\t,;\n]+\n" + _CLADE + rb")"
)
"""How MetaPhlAn's file for one sample begins, from version 3 and before."""

_PLACE = rb"[ \t]+-?[\d.]+(e-?\d+)?[ \t]+-?\d+"  # A variant's centimorgans and base pairs.
SET_MEMBERS = {
    ".bim": rb"(\S+[ \t]+\S+" + _PLACE + rb"[ \t]+([ACGTN]+|[IDB0.*])[ \t]+([ACGTN]+|[IDB])\n){2}",
    ".fam": rb"(\S+[ \t]+(?!0\s)\S+[ \t]+0[ \t]+0[ \t]+[012][ \t]+\S+\n){3}",
    ".map": rb"(\S+)[ \t]+\S*[a-z]\S*" + _PLACE + rb"\n\1[ \t]+\S*[a-z]\S*" + _PLACE + rb"\n",
    ".sample": rb"ID(_1)?[ \t].*\n0([ \t]+[0DCPB])+\n",
}
"""How the text files that go with PLINK's and Oxford's genotypes begin, where that tells them from other tables."""

_SAMPLES = rb"(.*[\t,;])?sample(.?(id|name))?[\t,;\n]"
"""A header with a column of samples, which a user's own long table has."""
_PATTERNS = {
    "adat": rb"(!Checksum.*\n)?\^HEADER",
    "axiom": _COMMENTS + rb"(#%call-code-|probeset_id\W.*\n(AX-|AFFX-SNP|AFFX-SP-))",
    "biom": rb"# ?Constructed from biom|" + _COMMENTS + rb"#OTU.?ID\W(?!.*\n#q2:)",
    "blupf90": rb"([^\s,;]+[\t ,]+[a-z]\S*\n(?=[^\s,;]+[\t ,]+\d{20}))?"
    rb"[^\s,;]+[\t ,]+([0-59]{10,}|\d{20,}|(\d\.\d\d){3,}[\d.]*)\n([^\s,;]+[\t ,]+[\d.]{10,}\n|\Z)",
    "cbioportal": rb"(#.*\n){2}#(STRING|NUMBER|BOOLEAN)\W|"
    + _COMMENTS
    + rb"((?=.*Hugo.Symbol\W).*(Entrez.Gene.Id|Sample.Id\W(.*\W)?Value)\W"
    rb"|(?=.*Hugo.Symbol\W)Sample.Id\W.*\WValue\W|(Hugo.Symbol|Entrez.Gene.Id|ENTITY.STABLE.ID)\W|Composite.Element.REF\W.*\n[^\t,;]*\|)",
    "cls": rb"\d+\s\d+\s1\n#.*\n|#numeric\n",
    "diann": rb"(?=(.*\W)?Run\W|(?!" + _SAMPLES + rb"))(.*\W)?Protein[._]Group\W"
    rb"|(?=(.*\W)?Genes\W).*(\WN.Sequences|\.(raw|d|mzML|wiff|dia))[\t,;\n]",
    "finalreport": rb"\[Header\]\n(.*\n){0,30}\[Data\]|SNP Name\W.*Allele1 - |.*\.GType\W",
    "fragpipe": rb"(?=(.*\W)?Index\W)(.*\W)?Reference.?Intensity\W"
    rb"|(?=(.*\W)?Protein.ID\W)(?=(.*\W)?Protein[\t,;\n]).*(Protein.Probability|\w[ ._](Intensity|Spectral.Count))\W",
    "hapmap": _COMMENTS + rb"(?:rs#?|rs\.|snp)\W+(?:alleles?\W+chrom\W+pos\W+strand)\W",
    "illumina": _COMMENTS + rb".*[\t,;].*(AVG.?Signal|Detection[ ._-]?P(?![a-z]{6}))",
    "maxquant": rb"(?=.*protein.IDs\W).*\W(Peptide.counts|((LFQ.i|Reporter.i|I)ntensity|iBAQ|Peptides)[ .]\w)",
    "metaphlan": _COMMENTS + rb"((.*\W)?clade.name\W|(.*\n){0,3}#Sample.?ID\W.*\n" + _CLADE + rb")",
    "mtx": rb"%%MatrixMarket",
    "oxford": SET_MEMBERS[".sample"],
    "per-sample": b"|".join(PER_SAMPLE.values()),
    "plink": SET_MEMBERS[".bim"] + b"|" + SET_MEMBERS[".fam"],
    "plink-ped": SET_MEMBERS[".map"],
    "plink-raw": rb"FID\sIID\sPAT\sMAT\sSEX\sPHENOTYPE\s\S+_\S",
    "qiime-metadata": _COMMENTS + rb".*\n" + _COMMENTS + rb"#q2:(types|missing)\W",
    "qtl2": rb"(.*\n)*\s*crosstype\s*:",
    "soft": rb"\^(DATABASE|DATASET|SAMPLE|PLATFORM|SERIES|Annotation)\b",
    "spectronaut": rb"(?!" + _SAMPLES + rb")(.*\W)?PG[._](ProteinGroups|ProteinAccessions|UniProtIds|Genes)\W",
    "tassel": _COMMENTS + rb"(?:<(Trait|Phenotype|Numeric|Marker|Covariate|Data)>)",
}
"""The first lines by which a text format is recognised."""


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    """Register a reader for each format."""
    return [
        gf.Component(
            "reader",
            name,
            summary,
            f"genoframe_plugins.formats.{code}",
            suffixes=tuple(suffixes.split()),
            starts=_STARTS.get(name, ()),
            pattern=_PATTERNS.get(name, b""),
        )
        for name, code, summary, suffixes in _READERS
    ]
