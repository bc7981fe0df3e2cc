"""The assay of microbial communities, from amplicons or metagenomes."""

import genoframe as gf


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    return [
        gf.Component(
            "assay", "microbiome", "Taxa, as counts, fractions or percentages", f"{__name__}.assay:Microbiome"
        ),
        gf.Component(
            "preprocessor",
            "log-abundances",
            "The logarithm of each taxon's share of its sample",
            f"{__name__}.abundances:LogAbundances",
        ),
    ]
