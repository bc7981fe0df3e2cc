"""Normalisation, imputation and filters. Each learns from the training samples, and then treats each sample alone."""

import genoframe as gf

BOLSTAD = (
    "Bolstad BM, Irizarry RA, Astrand M, Speed TP (2003). A comparison of normalization methods for high density "
    "oligonucleotide array data based on variance and bias. Bioinformatics 19:185-193."
)
JOHNSON = (
    "Johnson WE, Li C, Rabinovic A (2007). Adjusting batch effects in microarray expression data using empirical Bayes "
    "methods. Biostatistics 8:118-127."
)
CARET = "Kuhn M (2008). Building predictive models in R using the caret package. J Stat Softw 28(5):1-26."

_PREPROCESSORS = (
    ("auto-normalize", "Detects the scale, takes logs and normalises between samples", "auto:AutoNormalize", ""),
    ("quantile", "Quantile normalisation to the training samples' mean distribution", "quantile:Quantile", BOLSTAD),
    ("combat", "Removes batch effects in location and scale", "combat:ComBat", JOHNSON),
    ("reference-genes", "Normalises each sample by a few stable reference genes", "references:ReferenceGenes", ""),
    ("cpm", "Counts per million", "values:CountsPerMillion", ""),
    ("log", "Logarithm with a pseudo-count", "values:Log", ""),
    ("log-intensities", "Logarithms of intensities that are not yet logs", "intensities:LogIntensities", ""),
    ("scale", "Gives each feature mean 0 and variance 1", "values:Scale", ""),
    ("impute", "Imputes missing values with the training mean or median", "imputation:Impute", ""),
    ("knn-impute", "Imputes missing values from the most similar training samples", "imputation:KnnImpute", ""),
    ("variance-filter", "Keeps the most variable features", "variance:VarianceFilter", ""),
    ("minor-allele", "Recodes any genotypes to count the minor allele", "alleles:MinorAllele", ""),
    ("genotype-filter", "Drops SNPs with a rare minor allele or many missing calls", "snps:GenotypeFilter", ""),
)
_SELECTORS = (
    ("near-zero-variance", "Drops features that nearly always have one value", "filters:NearZeroVariance", CARET),
    ("variable-genes", "Keeps the most variable genes, but every SNP that varies", "variance:VariableGenes", ""),
    ("correlation-filter", "Keeps one feature of each highly correlated pair", "filters:CorrelationFilter", ""),
    ("univariate-filter", "Keeps the features with the highest F statistics", "filters:UnivariateFilter", ""),
)


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    return [
        gf.Component(kind, name, summary, f"{__name__}.{path}", citation)
        for kind, rows in (("preprocessor", _PREPROCESSORS), ("selector", _SELECTORS))
        for name, summary, path, citation in rows
    ]
