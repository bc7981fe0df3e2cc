"""Abundances as shares of a sample."""

import numpy as np

import genoframe as gf

ABUNDANCES_ONLY = (
    "A microbiome is given as counts, fractions or percentages. To use transformed abundances, give --assay generic."
)


def shares_of(X: gf.Array) -> gf.Array:
    """Each value over its sample's total. Missing values count as 0, and a sample with no reads stays 0."""
    X = np.where(X > 0, X, 0).astype(np.float64)
    return np.asarray(X / np.maximum(X.sum(axis=1, keepdims=True), 1e-300))
