"""Bayesian selection of SNPs: in blocks of neighbours, after Kim and Xing, or one by one; and the mapping of traits."""

import genoframe as gf

KIM_XING = (
    "Kim S, Xing EP (2008). Feature selection via block-regularized regression. Uncertainty in Artificial Intelligence."
)


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    return [
        gf.Component(
            "regressor",
            "block-regression",
            "Selects runs of neighbouring SNPs, guided by distance and recombination",
            "genoframe_plugins.blocks.estimators:BlockRegression",
            KIM_XING,
        ),
        gf.Component(
            "regressor",
            "bernoulli-regression",
            "Bayesian selection of single SNPs, each independent of its neighbours",
            "genoframe_plugins.blocks.estimators:BernoulliRegression",
            KIM_XING,
        ),
        gf.Component(
            "mapper",
            "mixed-model",
            "A mixed-model scan, loci with credible sets, and blocks around them",
            "genoframe_plugins.blocks.mapper:map_loci",
        ),
    ]
