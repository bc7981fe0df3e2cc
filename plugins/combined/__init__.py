"""Several assays of the same samples in one model."""

import genoframe as gf


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    return [
        gf.Component("assay", "combined", "Several assays of the same samples", f"{__name__}.assay:Combined"),
        gf.Component(
            "preprocessor",
            "by-assay",
            "Prepares each of several assays on its own terms, and brings them to one scale",
            f"{__name__}.preparation:ByAssay",
        ),
        gf.Component(
            "predictor",
            "submodels",
            "Predicts a sample that lacks an assay by a model of those that it has",
            f"{__name__}.submodels:Submodels",
            citation=(
                "Fletcher Mercaldo S, Blume JD (2020). Missing data and prediction: the pattern submodel. "
                "Biostatistics 21:236-252."
            ),
        ),
    ]
