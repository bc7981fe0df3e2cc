"""Preprocessing. Each step learns from the training samples, and then treats each sample alone."""

import genoframe as gf

BOLSTAD = (
    "Bolstad BM, Irizarry RA, Astrand M, Speed TP (2003). A comparison of normalization methods for high density "
    "oligonucleotide array data based on variance and bias. Bioinformatics 19:185-193."
)
JOHNSON = (
    "Johnson WE, Li C, Rabinovic A (2007). Adjusting batch effects in microarray expression data using empirical Bayes "
    "methods. Biostatistics 8:118-127."
)


@gf.hookimpl
def genoframe_components() -> list[gf.Component]:
    return [
        gf.Component("preprocessor", name, summary, f"{__name__}.{path}", citation)
        for name, summary, path, citation in [
            ("auto-normalize", "Works out the scale, takes logs, normalises samples", "auto:AutoNormalize", ""),
            ("quantile", "Maps each sample onto the training set's mean quantiles", "quantile:Quantile", BOLSTAD),
            ("combat", "Removes the shifts and changes of spread between batches", "combat:ComBat", JOHNSON),
            ("reference-genes", "Removes brightness by a few steady genes", "references:ReferenceGenes", ""),
            ("cpm", "Counts per million", "values:CountsPerMillion", ""),
            ("log", "Logarithm with an offset", "values:Log", ""),
            ("impute", "Fills gaps with the training mean or median", "columns:Impute", ""),
            ("scale", "Gives each feature mean 0 and variance 1", "columns:Scale", ""),
            ("variance-filter", "Keeps the most variable features", "columns:VarianceFilter", ""),
            ("minor-allele", "Recodes any genotypes to count the rarer allele", "alleles:MinorAllele", ""),
            ("genotype-filter", "Drops SNPs with a rare minor allele or many missing calls", "snps:GenotypeFilter", ""),
        ]
    ]
