"""Recipes for genotypes, and for the penalized regressions."""

from __future__ import annotations

from typing import Annotated, Any

import genoframe as gf

from .options import MAX_GENES

MinMaf = Annotated[float, "Drop SNPs whose minor allele frequency in the training samples is below this."]
MinCallRate = Annotated[float, "Drop SNPs whose call rate in the training samples is below this."]
Sweeps = Annotated[int | None, "MCMC iterations to keep per chain. By default, as many as it takes to converge."]
Chains = Annotated[int, "The number of Markov chains."]
ExactReliability = Annotated[bool, "Give exact reliabilities. The model file then holds the training genotypes."]
RecombinationRate = Annotated[float | None, "The population recombination rate, 4Nr per kb. By default, estimated."]
COMPARED = ("genomic", "gblup")
MIN_MAF, MIN_CALL_RATE = 0.01, 0.8


def _any_outcome(regressor: Any, for_survival: Any = None, for_traits: Any = None) -> gf.ByOutcome:
    """The regressor, wrapped as each kind of outcome needs."""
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
    """A pipeline that filters the SNPs, and then fits the regressor as the outcome needs."""
    snps = gf.create("genotype-filter", min_maf=min_maf, min_call_rate=min_call_rate)
    return gf.Pipeline([snps, _any_outcome(regressor, None, for_traits)], repeats=repeats)


def _on_any_data(name: str, repeats: int, l1_ratio: float | None = None) -> gf.Pipeline:
    """A pipeline that normalises, and then fits the regressor `name`. With `l1_ratio`, survival gets penalized Cox."""
    cox = None if l1_ratio is None else gf.create("penalized-cox", l1_ratio=l1_ratio)
    return gf.Pipeline([gf.create("auto-normalize"), _any_outcome(gf.create(name), cox)], repeats=repeats)


def genomic(
    min_maf: MinMaf = MIN_MAF,
    min_call_rate: MinCallRate = MIN_CALL_RATE,
    max_genes: Annotated[int | None, MAX_GENES] = None,
) -> gf.Pipeline:
    """The default for genotypes: GBLUP, plus loci of large effect and Gaussian kernels where the data support them.

    The steps are `genotype-filter` and `gaussian-kernel`, or `multi-trait-gblup` for several traits. For classification
    and survival, the regressor is wrapped in `binary-trait` or `survival-trait`.

    Parameters
    ----------
    min_maf : float, default 0.01
        SNPs with a lower minor allele frequency in the training samples are dropped.
    min_call_rate : float, default 0.8
        SNPs with a lower call rate in the training samples are dropped.
    max_genes : int, optional
        The most SNPs in the model, for a panel; with more than two classes, per class. The model is then a `lasso`.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(120)
    >>> model = gf.train(gf.recipe("genomic", max_genes=3), data, "value")
    >>> sorted(model.signature["feature_id"].to_pylist()[:3])
    ['snp00000', 'snp00001', 'snp00002']
    """
    if max_genes is not None:
        return _on_genotypes(gf.create("lasso", max_features=max_genes), min_maf, min_call_rate, 2)
    regressor = gf.create("gaussian-kernel", large_effects=True)
    return _on_genotypes(regressor, min_maf, min_call_rate, 2, gf.create("multi-trait-gblup"))


def gblup(
    min_maf: MinMaf = MIN_MAF,
    min_call_rate: MinCallRate = MIN_CALL_RATE,
    reliability: Annotated[bool, "Give each breeding value's reliability."] = True,
    exact_reliability: ExactReliability = False,
) -> gf.Pipeline:
    """Additive genomic prediction by GBLUP, whose SNP weights PLINK can apply.

    The steps are `genotype-filter` and `gblup`, or `multi-trait-gblup` for several traits. For classification and
    survival, the regressor is wrapped in `binary-trait` or `survival-trait`.

    Parameters
    ----------
    min_maf : float, default 0.01
        SNPs with a lower minor allele frequency in the training samples are dropped.
    min_call_rate : float, default 0.8
        SNPs with a lower call rate in the training samples are dropped.
    reliability : bool, default True
        Whether predictions include the reliability of each breeding value.
    exact_reliability : bool, default False
        Makes the reliabilities exact, for which the model file holds the training genotypes. It takes one trait only.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(120)
    >>> model = gf.train(gf.recipe("gblup"), data, "value")
    >>> sorted(model.signature["feature_id"].to_pylist()[:3])
    ['snp00000', 'snp00001', 'snp00002']
    """
    regressor = gf.create("gblup", reliability="exact" if exact_reliability else reliability)
    for_traits = None if exact_reliability else gf.create("multi-trait-gblup", reliability=reliability)
    return _on_genotypes(regressor, min_maf, min_call_rate, 3, for_traits)


def mixed_scan(min_maf: MinMaf = MIN_MAF, min_call_rate: MinCallRate = MIN_CALL_RATE) -> gf.Pipeline:
    """A mixed-model association test of each SNP, with Manhattan and QQ plots. It predicts by GBLUP.

    The steps are `genotype-filter` and `gblup` with `scan=True`. For classification and survival, the regressor is
    wrapped in `binary-trait` or `survival-trait`.

    Parameters
    ----------
    min_maf : float, default 0.01
        SNPs with a lower minor allele frequency in the training samples are dropped.
    min_call_rate : float, default 0.8
        SNPs with a lower call rate in the training samples are dropped.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(120)
    >>> model = gf.train(gf.recipe("mixed-scan"), data, "value")
    >>> sorted(model.signature["feature_id"].to_pylist()[:3])
    ['snp00000', 'snp00001', 'snp00002']
    """
    return _on_genotypes(gf.create("gblup", scan=True), min_maf, min_call_rate, repeats=1)


def gaussian_kernel(
    min_maf: MinMaf = MIN_MAF,
    min_call_rate: MinCallRate = MIN_CALL_RATE,
    bandwidth: Annotated[float, "How fast the Gaussian kernel falls with genetic distance."] = 2.0,
) -> gf.Pipeline:
    """GBLUP plus one Gaussian kernel, which captures non-additive effects.

    The steps are `genotype-filter` and `gaussian-kernel`. For classification and survival, the regressor is wrapped in
    `binary-trait` or `survival-trait`.

    Parameters
    ----------
    min_maf : float, default 0.01
        SNPs with a lower minor allele frequency in the training samples are dropped.
    min_call_rate : float, default 0.8
        SNPs with a lower call rate in the training samples are dropped.
    bandwidth : float, default 2.0
        How fast the kernel falls with genetic distance.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(120)
    >>> model = gf.train(gf.recipe("gaussian-kernel"), data, "value")
    >>> sorted(model.signature["feature_id"].to_pylist()[:3])
    ['snp00000', 'snp00001', 'snp00002']
    """
    return _on_genotypes(gf.create("gaussian-kernel", bandwidths=[bandwidth]), min_maf, min_call_rate, repeats=2)


def block_regression(
    min_maf: MinMaf = MIN_MAF,
    min_call_rate: MinCallRate = MIN_CALL_RATE,
    recombination_rate: RecombinationRate = None,
    sweeps: Sweeps = None,
    chains: Chains = 4,
) -> gf.Pipeline:
    """Bayesian regression that finds blocks of neighbouring SNPs with an effect, after Kim and Xing (2008).

    The steps are `genotype-filter` and `block-regression`. For classification and survival, the regressor is wrapped in
    `binary-trait` or `survival-trait`.

    Parameters
    ----------
    min_maf : float, default 0.01
        SNPs with a lower minor allele frequency in the training samples are dropped.
    min_call_rate : float, default 0.8
        SNPs with a lower call rate in the training samples are dropped.
    recombination_rate : float, optional
        The population recombination rate, 4Nr per kb. By default, it is estimated from the data.
    sweeps : int, optional
        The number of MCMC iterations to keep per chain. By default, as many as it takes to converge.
    chains : int, default 4
        The number of Markov chains.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(120)
    >>> model = gf.train(gf.recipe("block-regression", sweeps=200, chains=2), data, "value")
    >>> sorted(model.signature["feature_id"].to_pylist()[:3])
    ['snp00000', 'snp00001', 'snp00002']
    """
    sampler = gf.create("block-regression", n_iter=sweeps, n_chains=chains, recombination_rate=recombination_rate)
    return _on_genotypes(sampler, min_maf, min_call_rate, repeats=1)


def bernoulli_regression(
    min_maf: MinMaf = MIN_MAF, min_call_rate: MinCallRate = MIN_CALL_RATE, sweeps: Sweeps = None, chains: Chains = 4
) -> gf.Pipeline:
    """Bayesian spike-and-slab regression, which finds single SNPs with an effect.

    The steps are `genotype-filter` and `bernoulli-regression`. For classification and survival, the regressor is
    wrapped in `binary-trait` or `survival-trait`.

    Parameters
    ----------
    min_maf : float, default 0.01
        SNPs with a lower minor allele frequency in the training samples are dropped.
    min_call_rate : float, default 0.8
        SNPs with a lower call rate in the training samples are dropped.
    sweeps : int, optional
        The number of MCMC iterations to keep per chain. By default, as many as it takes to converge.
    chains : int, default 4
        The number of Markov chains.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(120)
    >>> model = gf.train(gf.recipe("bernoulli-regression", sweeps=200, chains=2), data, "value")
    >>> sorted(model.signature["feature_id"].to_pylist()[:3])
    ['snp00000', 'snp00001', 'snp00002']
    """
    sampler = gf.create("bernoulli-regression", n_iter=sweeps, n_chains=chains)
    return _on_genotypes(sampler, min_maf, min_call_rate, repeats=1)


def lasso() -> gf.Pipeline:
    """The lasso: a sparse linear model, with the penalty tuned on inner folds.

    It takes expression or genotypes. The steps are `auto-normalize` and `lasso`, which is wrapped in `binary-trait` for
    classification. For survival, it uses `penalized-cox`.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(120)
    >>> model = gf.train(gf.recipe("lasso"), data, "value")
    >>> sorted(model.signature["feature_id"].to_pylist()[:3])
    ['snp00000', 'snp00001', 'snp00002']
    """
    return _on_any_data("lasso", repeats=3, l1_ratio=1)


def ridge() -> gf.Pipeline:
    """Ridge regression: a linear model on all features, with the penalty tuned on inner folds.

    It takes expression or genotypes. The steps are `auto-normalize` and `ridge`, which is wrapped in `binary-trait` for
    classification. For survival, it uses `penalized-cox`.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(120)
    >>> model = gf.train(gf.recipe("ridge"), data, "value")
    >>> sorted(model.signature["feature_id"].to_pylist()[:3])
    ['snp00000', 'snp00001', 'snp00002']
    """
    return _on_any_data("ridge", repeats=3, l1_ratio=0)


def fused_lasso() -> gf.Pipeline:
    """The fused lasso: a sparse linear model in which neighbouring SNPs have similar effects.

    It takes expression or genotypes. The steps are `auto-normalize` and `fused-lasso`, which is wrapped in
    `binary-trait` for classification. For survival, it uses `survival-trait`.

    Returns
    -------
    Pipeline
        The unfitted steps, for `gf.train`, `gf.evaluate`, `gf.analyze` or `gf.compare`.

    Examples
    --------
    >>> from genoframe.testing import simulate_genotypes
    >>> data = simulate_genotypes(120)
    >>> model = gf.train(gf.recipe("fused-lasso"), data, "value")
    >>> sorted(model.signature["feature_id"].to_pylist()[:3])
    ['snp00000', 'snp00001', 'snp00002']
    """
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
        "fused-lasso": "A sparse linear model in which neighbouring SNPs have similar effects",
    }.items()
]
