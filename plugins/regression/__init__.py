"""Regression on SNPs or genes: block-regularized, penalized and kernel models."""

import genoframe as gf

LASSO = "Tibshirani R (1996). Regression shrinkage and selection via the lasso. J R Stat Soc B 58:267-288."
KIM_XING = (
    "Kim S, Xing EP (2008). Feature selection via block-regularized regression. Uncertainty in Artificial Intelligence."
)
VANRADEN = "VanRaden PM (2008). Efficient methods to compute genomic predictions. J Dairy Sci 91:4414-4423."
KERNELS = (
    "de los Campos G et al. (2010). Semi-parametric genomic-enabled prediction of genetic values using "
    "reproducing kernel Hilbert spaces methods. Genetics Research 92:295-308."
)
SINGLE_STEP = (
    "Legarra A, Aguilar I, Misztal I (2009). A relationship matrix including full pedigree and genomic information. "
    "J Dairy Sci 92:4656-4663."
)
SUSIE = (
    "Wang G, Sarkar A, Carbonetto P, Stephens M (2020). A simple new approach to variable selection in regression, "
    "with application to genetic fine mapping. J R Stat Soc B 82:1273-1300."
)


def _component(kind: str, name: str, summary: str, path: str, citation: str = "") -> gf.Component:
    return gf.Component(kind, name, summary, f"genoframe_plugins.regression.{path}", citation)


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    return [
        _component(
            "regressor",
            "block-regression",
            "Selects runs of neighbouring SNPs, guided by distance and recombination",
            "blocks:BlockRegression",
            KIM_XING,
        ),
        _component(
            "regressor",
            "bernoulli-regression",
            "Selects SNPs, each on its own",
            "blocks:BernoulliRegression",
            KIM_XING,
        ),
        _component(
            "regressor",
            "lasso",
            "Sparse linear regression that tunes its own penalty",
            "penalized:Lasso",
            LASSO,
        ),
        _component(
            "regressor",
            "ridge",
            "Ridge regression that tunes its own penalty",
            "penalized:Ridge",
            (
                "Hoerl AE, Kennard RW (1970). Ridge regression: biased estimation for nonorthogonal problems. "
                "Technometrics 12:55-67."
            ),
        ),
        _component(
            "regressor",
            "fused-lasso",
            "A lasso that draws the effects of neighbouring features together",
            "penalized:FusedLasso",
            "Tibshirani R et al. (2005). Sparsity and smoothness via the fused lasso. J R Stat Soc B 67:91-108.",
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
            "GBLUP plus Gaussian kernels, for effects that do not add up",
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
            "Two classes by any regressor: fits 0 and 1, and gives probabilities",
            "binary:BinaryTrait",
        ),
    ]
