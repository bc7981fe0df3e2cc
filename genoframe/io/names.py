"""What the name of a row or column says about its content."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import permutations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..base.columns import word_set

SAMPLE_IDS = word_set(
    "sampleid samplename sample samples iid id patient patientid subject subjectid individual individualid animal "
    "animalid line taxa barcode cellline geoaccession"
)
BREEDERS_IDS = word_set("strain genotype geno variety cultivar accession entry gid clone hybrid cow tag eartag")
FATHERS = word_set("sire sir sireid father fatherid pat paternal paternalid male maleparent parent1 p1 par1 dad")
MOTHERS = word_set("dam damid mother motherid mat maternal maternalid female femaleparent parent2 p2 par2 mum mom")
FEATURE_IDS = word_set(
    "featureid feature gene genes geneid genename genesymbol symbol hugosymbol hgncsymbol probe probeid probeset "
    "probesetid idref ensembl ensemblid ensemblgeneid transcript transcriptid targetid trackingid snp snpid rsid rs "
    "marker markerid variant variantid"
)
# No word here is a human gene's symbol, as SET, MAX and GC are.
_SAMPLE_WORDS = word_set(
    "age sex gender bmi weight height label labels class outcome response responder status phenotype pheno trait "
    "yield target group condition treatment dose diagnosis disease subtype stage grade split fold folds batch plate "
    "site centre center cohort study replicate family fid patient subject survival event censored relapse "
    "recurrence death dead time days months years os pfs dfs rfs rin purity ic50 smoking smoker followup futime "
    "gleason ecog karnofsky donor herd depth pmi packyears node nodes"
)
_ANALYTES = word_set("psa ki67 wbc platelets creatinine")
"""A clinic records these beside the data, and an assay may measure them."""
_SAMPLE_NAMES = word_set("y index unnamed0 libsize librarysize osmo osstat rfsmo rfsstat followup tumorsize tumoursize")
_FEATURE_COLUMNS = {
    "symbol": ("symbol", "genesymbol", "genesymbols", "hugosymbol", "hgncsymbol", "mgisymbol", "prgenesymbol",
               "ilmngene", "geneassignment", "genename", "externalgenename"),
    "chromosome": ("chromosome", "chrom", "chr", "chromosomename", "seqnames"),
    "position": ("position", "pos", "bp", "positionbp", "basepair", "physicalposition"),
    "cm": ("cm", "mapcm", "geneticmapcm", "positioncm", "poscm", "geneticposition"),
    "allele": ("allele", "counted", "countedallele", "effectallele", "a1", "allele1", "alt"),
    "other_allele": ("otherallele", "a2", "allele2", "ref", "alt"),
}  # fmt: skip
_FEATURE_NUMBERS = word_set(
    "length width genelength transcriptlength efflength effectivelength start end stop strand entrez entrezid "
    "entrezgeneid gccontent maf basemean logfc log2fc log2foldchange pvalue padj fdr description"
).union(FEATURE_IDS, *(_FEATURE_COLUMNS[name] for name in ("symbol", "chromosome", "position", "cm")))
_SUMMARY = re.compile(
    r"(?i:(grand )?totals?|sum|mean|average)|N_(unmapped|multimapping|noFeature|ambiguous)"
    r"|_*(no_feature|ambiguous|too_low_aQual|not_aligned|alignment_not_unique)"
)
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")
_KNOWN_WORDS = SAMPLE_IDS | _SAMPLE_NAMES | _SAMPLE_WORDS | _ANALYTES | _FEATURE_NUMBERS
SYMBOL_AND_ENTREZ = r"^(?P<symbol>[^|]+)\|\d+$"
_FILE_ENDING = re.compile(
    r"(?i)([._]?Aligned\.\w+\.out|[._]sorted)?\.(bam|sam|cram|cel|fastq|fq)(\.gz)?$"
    r"|(\.(raw|d|wiff2?|mzx?ml|dia|htrms))+(\.gz)?[/\\]?$"
    r"|([._-](metaphlan\d?([._-](bugs_list|profile))?|(taxonomic_)?profile|profiled_metagenome))+(\.(txt|tsv))?(\.gz)?$"
    r"|([._-]?(ReadsPerGene\.out|rna_seq\.augmented_star_gene_counts|(rsem\.)?(genes|isoforms)\.results|quant(\.genes)?\.sf"
    r"|abundance(?=\.tsv))|[._-](htseq[._-]?)?(raw[._-]?)?counts?|[._-](htseq|quant|salmon|kallisto))?"
    r"(\.(txt|tsv|csv|tab|sf|rcc))?(\.gz)?$"
)
_ENSEMBL_VERSION = re.compile(r"^(ENS[A-Z]*\d+)\.\d+$")


def plain(name: str) -> str:
    """Reduce a name to lower-case letters and digits, so that its spellings compare equal.

    Parameters
    ----------
    name : str
        The name of a row or a column.

    Returns
    -------
    str
        For example, `genesymbol` for `Gene Symbol` or `gene_symbol`.
    """
    return _NOT_ALPHANUMERIC.sub("", name.lower())


def describes_samples(name: str) -> bool:
    """Whether this is a usual name for a sample annotation: `age`, `cv_fold`, `OS.time`."""
    words = _NOT_ALPHANUMERIC.split(name.lower())
    whole = "".join(words)
    if whole in SAMPLE_IDS or whole in _SAMPLE_NAMES:
        return True
    # Genes have been called OS-9 and Bmi-1, and described as "high mobility group box 1".
    has_word = not (_SAMPLE_WORDS.isdisjoint(words) and _ANALYTES.isdisjoint(words))
    return has_word and len(words) <= 4 and not re.fullmatch(r"[A-Z]\w*-\d+", name)


def only_describes_samples(name: str) -> bool:
    """Whether no assay has such a feature: true of `OS.time`, but not of `PSA` or `Eubacterium_hallii_group`."""
    words = re.findall(r"ic50|[a-z]+", name.lower())
    if plain(name) in SAMPLE_IDS or plain(name) in _SAMPLE_NAMES:
        return True
    return 2 * sum(word in _SAMPLE_WORDS for word in words) > len(words)


def describes_features(name: str) -> bool:
    """Recognise a usual name for an annotation of genes or SNPs.

    Parameters
    ----------
    name : str
        The name of a row or a column.

    Returns
    -------
    bool
        True for names such as `Length`, `chr` and `Gene Symbol`.
    """
    return plain(name) in _FEATURE_NUMBERS


def is_id_name(name: str) -> bool:
    """Recognise a usual name for a column of ids.

    Parameters
    ----------
    name : str
        The name of a row or a column.

    Returns
    -------
    bool
        True for names such as `sample_id`, `IID`, `gene` and `probe`.
    """
    return plain(name) in SAMPLE_IDS or plain(name) in FEATURE_IDS


def screen_names(names: Sequence[str | None]) -> list[int]:
    """The positions of the names that may mean something other than a measurement: a quick screen for long lists."""
    texts = pa.array(names, pa.string()).fill_null("")
    words = pc.split_pattern(pc.replace_substring_regex(pc.utf8_lower(texts), "[^a-z0-9]+", " "), " ")
    known = pa.array(_KNOWN_WORDS, pa.string())
    is_known_name = np.array(pc.is_in(pc.binary_join(words, ""), known))
    is_total = np.array(pc.match_substring_regex(texts, f"^({_SUMMARY.pattern})$"))
    is_suspect = is_known_name | is_total
    with_known_word = pc.list_parent_indices(words).filter(pc.is_in(words.flatten(), known))
    is_suspect[with_known_word.to_numpy()] = True
    return list(np.flatnonzero(is_suspect).tolist())


def set_apart(names: Sequence[str]) -> list[int]:
    """Find the columns whose names mark them as annotations, so that a reader keeps their exact cells.

    Parameters
    ----------
    names : sequence of str
        The header.

    Returns
    -------
    list of int
        The positions of names such as `age`, `batch`, `Length` or `chr`.
    """
    return [j for j in screen_names(names) if describes_samples(names[j]) or describes_features(names[j])]


def is_summary(name: str) -> bool:
    """Whether this names a total, or the reads that HTSeq or STAR gave to no gene."""
    return _SUMMARY.fullmatch(name) is not None


def feature_column(role: str, names: Iterable[str]) -> str | None:
    """Which of `names` is the usual heading of a `role`, such as "symbol" or "position", if any is."""
    by_plain = {plain(name): name for name in names}
    return next((by_plain[spelling] for spelling in _FEATURE_COLUMNS[role] if spelling in by_plain), None)


def feature_roles(names: Sequence[str]) -> dict[str, str]:
    """The role, such as "symbol" or "position", of each of `names` that is the usual heading of one."""
    roles: dict[str, str] = {}
    for role in _FEATURE_COLUMNS:
        # ALT is the counted allele beside REF, but the other one beside COUNTED.
        if name := feature_column(role, (name for name in names if name not in roles)):
            roles[name] = role
    return roles


def respelled(name: str) -> str:
    """An id as R's `make.names` leaves it, less a leading X and an Ensembl version: one key for all its spellings."""
    name = re.sub(r"[^\w.]", ".", _ENSEMBL_VERSION.sub(r"\1", unicodedata.normalize("NFC", name)))
    return name[1:] if re.match(r"X\d", name) else name


def id_prefixes(name: str) -> list[str]:
    """What an id may be known by elsewhere: a TCGA or TARGET barcode's vial, sample and patient, or a gene's symbol."""
    if found := re.match(r"((?:TCGA|TARGET)[-._]\w\w[-._][^\W_]+)([-._]\d\d)([A-Z]?)", name):
        return [re.sub("[._]", "-", name[: found.end(part)]) for part in (3, 2, 1)]
    return re.findall(SYMBOL_AND_ENTREZ, name) if "|" in name else []


def sample_name(file_name: str) -> str:
    """Get a sample's name from that of its file.

    Parameters
    ----------
    file_name : str
        A name or a path, as an aligner or a quantifier wrote it.

    Returns
    -------
    str
        The name without its folder and its ending. Text with no known ending is returned as it is.

    Examples
    --------
    >>> from genoframe.io import sample_name
    >>> sample_name("/runs/liver_1.sorted.bam"), sample_name("liver_2.genes.results")
    ('liver_1', 'liver_2')
    """
    stem = _FILE_ENDING.sub("", file_name, 1)
    return stem if stem == file_name else re.split(r"[/\\]", stem)[-1]


def chromosome_keys(first: Iterable[str], second: Iterable[str]) -> dict[str, str]:
    """Find one key for the names that two files give a chromosome, such as chr7 and 7.

    PLINK numbers the sex chromosomes after the autosomes, so 23 is X in man and an autosome in cattle. A number is a
    sex chromosome only if the other file lists all the autosomes before it and then X.

    Parameters
    ----------
    first, second : iterable of str
        The names in each file.

    Returns
    -------
    dict of str to str
        The key of every name.
    """
    sides = [{name: name.upper().removeprefix("CHR").lstrip("0") for name in names} for names in (first, second)]
    aliases = {"XY": "X", "M": "MT"}
    for lettered, numbered in permutations(set(side.values()) for side in sides):
        autosomes, numbers = ({int(key) for key in side if key.isdecimal()} for side in (lettered, numbered))
        last = max(autosomes, default=0)
        # The numbers 1 to 23 are taken for man's, even if the other file lacks some autosomes.
        if numbers == set(range(1, 24)) and last < 23:
            last = 22
        listed = autosomes | numbers if last == 22 else autosomes
        has_all_autosomes = listed >= set(range(1, max(last, 4) + 1))
        if "X" in lettered - numbered and has_all_autosomes and max(numbers, default=0) <= last + 4:
            # PLINK's order is X, Y, the pseudo-autosomal part of X, and the mitochondrion.
            aliases |= {str(last + step): key for step, key in enumerate(("X", "Y", "X", "MT"), 1)}
    return {name: aliases.get(key, key) for side in sides for name, key in side.items()}
