"""Evidence from the form of features' ids, and the base of assays whose features are not genes."""

import pyarrow as pa
import pyarrow.compute as pc

import genoframe as gf

from .assay import Measurements

MOST_IDS = 1000
# UniProt's own definition of an accession, and any isoform.
ACCESSION = r"(?:[OPQ][0-9][A-Z0-9]{3}[0-9]|[A-NR-Z][0-9](?:[A-Z][A-Z0-9]{2}[0-9]){1,2})(?:-\d+)?"
_LINEAGE = r"(^|[|;. ])([dkpcofgst]|D_\d)__|^(Root[|;] ?)?(Bacteria|Archaea|Fungi)[|;]"
# The endings of compounds' names, and the shorthand for lipids.
_COMPOUND = (
    r"(?i)[a-z]{3}(ate|ine|ose|itol|erol|anol|one|amide|ic[ _]acid)($|[*,]|[ _]?[(\d]|[ _][a-z]{1,2}\d)"
    r"|^[a-z]{2,6}[ (][a-z]?-?\d\d:\d"
)
_FORMS: dict[str, list[tuple[str, ...]]] = {
    "metabolomics": [
        (r"^(HMDB\d{5}|CHEBI[:_]\d+|LM[A-Z]{2}\d{4}\w{4}$|[A-Z]{14}-[A-Z]{10}-[A-Z])", "the ids of compounds"),
        (r"^(M\d{2,4}T\d+|\d+\.\d+_\d+\.\d+(m/z|n))(_\d+)?$", "mass and retention time"),
        (_COMPOUND, "the names of compounds"),
    ],
    "methylation": [(r"^(cg\d{8}|ch\.\w+\.\d+[FR]|\w+_[PE]\d+_[FR]$)", "methylation probes")],
    "microbiome": [
        (_LINEAGE, "lineages"),
        (_LINEAGE, "lineages", "taxonomy"),
        (r"(?i)^(z?otu|asv|sgb)[-_. ]?\d+($|\W|_)", "OTUs or sequence variants"),
        (r"^[ACGTN]{100,}$", "amplicon sequences"),
    ],
    "proteomics": [
        (rf"^((sp|tr)\|)?{ACCESSION}($|[;|,_ ])", "UniProt accessions"),
        (r"^[A-Z0-9]+_(HUMAN|MOUSE|RAT|YEAST|ECOLI|ARATH|BOVIN|PIG)($|;)", "UniProt entry names"),
        (r"^(ENS[A-Z]*P\d{11}|[NX]P_\d{6,})", "the ids of proteins"),
        (r"^(seq\.\d{4,5}\.\d{1,3}|OID\d{5})$", "the ids of SomaScan or Olink"),
    ],
}


def evidence_for(assay: str, data: gf.Dataset, of_values: str = "") -> str:
    """What the ids say for an assay or, if they say nothing for any, the evidence `of_values`, which is weaker."""

    def of_ids(name: str) -> str:
        return next(filter(None, (named_like(data, *form) for form in _FORMS.get(name, ()))), "")

    if found := of_ids(assay):
        return found
    return of_values if of_values and not any(map(of_ids, _FORMS)) else ""


def named_like(data: gf.Dataset, pattern: str, form: str, column: str = "feature_id") -> str:
    """A clause of evidence if most cells of a column of the feature table match a regular expression; else ""."""
    if column not in data.features.column_names or not data.shape[1]:
        return ""
    cells = data.features[column][:: 1 + data.shape[1] // MOST_IDS].cast(pa.string())
    matching = cells.filter(pc.match_substring_regex(cells, pattern))
    if 2 * len(matching) <= len(cells):
        return ""
    example = matching[0].as_py()
    example = example if len(example) <= 40 else f"{example[:18]}...{example[-18:]}"
    return f"the features are named by {form}, such as '{example}'"


class MatchedById(Measurements):
    """Measurements for which a gene symbol does not say which feature is meant."""

    remedy = gf.Assay.remedy

    def match(self, data: gf.Dataset, features: pa.Table) -> gf.Matched:
        return gf.Assay.match(self, data, features)

    def common(self, data: gf.Dataset, other: gf.Dataset) -> gf.Dataset:
        return gf.Assay.common(self, data, other)
