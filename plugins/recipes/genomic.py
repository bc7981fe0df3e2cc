"""Recipes for genotypes, and for the penalized regressions."""

from __future__ import annotations

from typing import Annotated, Any

import genoframe as gf

MinMaf = Annotated[float, "Drop SNPs whose minor allele is rarer than this in the training samples."]
MinCallRate = Annotated[float, "Drop SNPs that are called in less than this share of the training samples."]
Sweeps = Annotated[int | None, "Sweeps to keep per chain. By default, as many as it takes to converge."]
Chains = Annotated[int, "The number of Markov chains."]
COMPARED = ("genomic", "gblup")
MIN_MAF, MIN_CALL_RATE = 0.01, 0.8


def _any_outcome(regressor: Any, for_survival: Any = None, for_traits: Any = None) -> gf.ByOutcome:
    two_classes = gf.create("binary-trait", estimator=regressor)
    return gf.ByOutcome(
        number=regressor,
        classes=two_classes,
        many_classes=gf.create("oaa", estimator=two_classes),
        others={"survival": for_survival or gf.create("survival-trait", estimator=regressor), "traits": for_traits},
    )


def _on_genotypes(
    regressor: Any, min_maf: float, min_call_rate: float, repeats: int, for_traits: Any = None
) -> gf.Pipeline:
    snps = gf.create("genotype-filter", min_maf=min_maf, min_call_rate=min_call_rate)
    return gf.Pipeline([snps, _any_outcome(regressor, None, for_traits)], repeats=repeats)


def _on_any_data(name: str, repeats: int, l1_ratio: float | None = None) -> gf.Pipeline:
    cox = None if l1_ratio is None else gf.create("penalized-cox", l1_ratio=l1_ratio)
    return gf.Pipeline([gf.create("auto-normalize"), _any_outcome(gf.create(name), cox)], repeats=repeats)


def genomic(
    min_maf: MinMaf = MIN_MAF,
    min_call_rate: MinCallRate = MIN_CALL_RATE,
    max_genes: Annotated[int | None, "The most SNPs in the model, for a panel."] = None,
) -> gf.Pipeline:
    """GBLUP plus loci of large effect and Gaussian kernels, where the data show them. A panel is a lasso."""
    if max_genes is not None:
        return _on_genotypes(gf.create("lasso", max_features=max_genes), min_maf, min_call_rate, 2)
    regressor = gf.create("gaussian-kernel", large_effects=True)
    return _on_genotypes(regressor, min_maf, min_call_rate, 2, gf.create("multi-trait-gblup"))


def gblup(
    min_maf: MinMaf = MIN_MAF,
    min_call_rate: MinCallRate = MIN_CALL_RATE,
    reliability: Annotated[bool, "Give each breeding value's reliability."] = True,
    exact_reliability: Annotated[
        bool, "Give exact ones, for which the model file holds the training genotypes."
    ] = False,
) -> gf.Pipeline:
    regressor = gf.create("gblup", reliability="exact" if exact_reliability else reliability)
    for_traits = None if exact_reliability else gf.create("multi-trait-gblup", reliability=reliability)
    return _on_genotypes(regressor, min_maf, min_call_rate, 3, for_traits)


def mixed_scan(min_maf: MinMaf = MIN_MAF, min_call_rate: MinCallRate = MIN_CALL_RATE) -> gf.Pipeline:
    return _on_genotypes(gf.create("gblup", scan=True), min_maf, min_call_rate, repeats=1)


def gaussian_kernel(
    min_maf: MinMaf = MIN_MAF,
    min_call_rate: MinCallRate = MIN_CALL_RATE,
    bandwidth: Annotated[float, "How fast the Gaussian kernel falls with genetic distance."] = 2.0,
) -> gf.Pipeline:
    return _on_genotypes(gf.create("gaussian-kernel", bandwidths=[bandwidth]), min_maf, min_call_rate, repeats=2)


def block_regression(
    min_maf: MinMaf = MIN_MAF,
    min_call_rate: MinCallRate = MIN_CALL_RATE,
    recombination_rate: Annotated[float | None, "The population rate, 4Nr per kb. By default, from the data."] = None,
    sweeps: Sweeps = None,
    chains: Chains = 4,
) -> gf.Pipeline:
    sampler = gf.create("block-regression", n_iter=sweeps, n_chains=chains, recombination_rate=recombination_rate)
    return _on_genotypes(sampler, min_maf, min_call_rate, repeats=1)


def bernoulli_regression(
    min_maf: MinMaf = MIN_MAF, min_call_rate: MinCallRate = MIN_CALL_RATE, sweeps: Sweeps = None, chains: Chains = 4
) -> gf.Pipeline:
    sampler = gf.create("bernoulli-regression", n_iter=sweeps, n_chains=chains)
    return _on_genotypes(sampler, min_maf, min_call_rate, repeats=1)


def lasso() -> gf.Pipeline:
    return _on_any_data("lasso", repeats=3, l1_ratio=1)


def ridge() -> gf.Pipeline:
    return _on_any_data("ridge", repeats=3, l1_ratio=0)


def fused_lasso() -> gf.Pipeline:
    return _on_any_data("fused-lasso", repeats=1)


RECIPES = [
    gf.Component(
        "recipe",
        name,
        summary,
        f"{__name__}:{name.replace('-', '_')}",
        compared_on=("genotypes",) if name in COMPARED else (),
        default_on=("genotypes",) if name == "genomic" else (),
    )
    for name, summary in {
        "genomic": "The default for genotypes: GBLUP plus large loci and Gaussian kernels, with breeding values",
        "gblup": "Additive genomic prediction, whose weights PLINK can apply",
        "gaussian-kernel": "GBLUP plus one Gaussian kernel of a given bandwidth",
        "mixed-scan": "Tests each SNP in a mixed model, with Manhattan and QQ plots; predicts by GBLUP",
        "block-regression": "Finds blocks of SNPs with an effect, after Kim and Xing (2008)",
        "bernoulli-regression": "Finds single SNPs with an effect",
        "lasso": "A sparse linear model, tuned on inner folds",
        "ridge": "A linear model on all features, tuned on inner folds",
        "fused-lasso": "A sparse linear model in which neighbouring SNPs have like effects",
    }.items()
]
