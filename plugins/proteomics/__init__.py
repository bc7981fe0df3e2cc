"""The assay of proteins, by mass spectrometry or by affinity."""

import genoframe as gf


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    summary = "Protein intensities, with missing values below detection"
    return [gf.Component("assay", "proteomics", summary, f"{__name__}.assay:Proteomics")]
