"""The assay of DNA methylation."""

import genoframe as gf


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    return [
        gf.Component("assay", "methylation", "CpGs, as beta values or M-values", f"{__name__}.assay:Methylation"),
        gf.Component(
            "preprocessor",
            "beta-values",
            "Methylation from 0 to 1, from betas, percentages or M-values",
            f"{__name__}.betas:BetaValues",
        ),
    ]
