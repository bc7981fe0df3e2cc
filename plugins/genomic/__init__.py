"""Genomic prediction by mixed models: GBLUP of one or several traits, their selection index, and Gaussian kernels."""

import genoframe as gf

VANRADEN = "VanRaden PM (2008). Efficient methods to compute genomic predictions. J Dairy Sci 91:4414-4423."
KERNELS = (
    "de los Campos G et al. (2010). Semi-parametric genomic-enabled prediction of genetic values using "
    "reproducing kernel Hilbert spaces methods. Genetics Research 92:295-308."
)
SINGLE_STEP = (
    "Legarra A, Aguilar I, Misztal I (2009). A relationship matrix including full pedigree and genomic information. "
    "J Dairy Sci 92:4656-4663."
)
DOMINANCE_PAPER = (
    "Su G, Christensen OF, Ostersen T, Henryon M, Lund MS (2012). Estimating additive and non-additive genetic "
    "variances and predicting genetic merits using genome-wide dense single nucleotide polymorphism markers. "
    "PLoS ONE 7:e45293."
)
SUSIE = (
    "Wang G, Sarkar A, Carbonetto P, Stephens M (2020). A simple new approach to variable selection in regression, "
    "with application to genetic fine mapping. J R Stat Soc B 82:1273-1300."
)


def _component(kind: str, name: str, summary: str, path: str, citation: str = "") -> gf.Component:
    return gf.Component(kind, name, summary, f"genoframe_plugins.genomic.{path}", citation)


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    return [
        gf.Component(
            "outcome",
            "traits",
            "Several quantitative traits, and their selection index",
            "genoframe_plugins.genomic.index:Traits",
            # Repeating the target gives the first, so it has no help and no flag.
            options=(
                ("traits", ""),
                ("index", "The economic weight of a unit of each target, as in protein=2,oil=-1."),
            ),
        ),
        _component(
            "regressor",
            "gblup",
            "Additive genomic prediction, with heritability and reliability",
            "gblup:GBLUP",
            VANRADEN,
        ),
        _component(
            "regressor",
            "gaussian-kernel",
            "GBLUP plus Gaussian kernels, for non-additive effects",
            "kernels:GaussianKernel",
            KERNELS,
        ),
        _component(
            "predictor",
            "multi-trait-gblup",
            "GBLUP of several traits, with their genetic correlations",
            "traits:MultiTraitGBLUP",
            VANRADEN,
        ),
        _component(
            "classifier",
            "binary-trait",
            "Binary classification by any regressor, fitted to 0 and 1",
            "binary:BinaryTrait",
        ),
    ]
