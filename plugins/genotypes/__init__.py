"""The assay of SNP calls and allele dosages."""

import genoframe as gf


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    summary = "SNP calls and allele dosages"
    return [gf.Component("assay", "genotypes", summary, f"{__name__}.assay:Genotypes")]
