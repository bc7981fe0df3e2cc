"""Linear models of many features: their base class, products of packed genotypes, and weights for PLINK."""
