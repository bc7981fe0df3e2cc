"""The assay of metabolites and lipids."""

import genoframe as gf


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    summary = "Metabolite intensities, with missing values below detection"
    return [gf.Component("assay", "metabolomics", summary, f"{__name__}.assay:Metabolomics")]
