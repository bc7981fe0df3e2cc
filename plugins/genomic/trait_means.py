"""Several traits' records as one mean for each individual, with the errors that the replicates show those to have.

The model then has a third matrix, for the permanent effects, and takes the residual one as known. In a balanced trial,
that equals full REML.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import genoframe as gf

from ..shared.mixed.environments import TrialFit
from ..shared.mixed.observations import PERMANENT

LEAST_EIGENVALUE = 0.01
"""Correlations from different records need not make a valid matrix, so their eigenvalues are raised to this."""


class Means(NamedTuple):
    records: gf.Records
    """One record for each individual."""
    weights: gf.Array
    """A column for each trait. They scale the variance that is left to fit, and are 1 for a trait with repeats."""
    errors: gf.Array
    """The covariance of each individual's errors, shape (n_individuals, n_traits, n_traits)."""
    residual: gf.Array
    """The residual covariance of one record of weight 1. Here and in `errors`, a trait with no repeats has zeros."""
    freedom: gf.Array
    """For each pair of traits, the degrees of freedom of their residual correlation."""


def means_of(records: gf.Records, alone: Sequence[TrialFit]) -> Means:
    """Each individual's adjusted means. `alone` has each trait's own fit, for its weights and residual variance."""
    individuals, firsts, owners = np.unique(records.individuals, return_index=True, return_inverse=True)
    known = ~np.isnan(records.y)
    count, n_traits = len(individuals), len(alone)
    if count == len(owners):
        weights, nothing = np.ones(known.shape), np.zeros((n_traits, n_traits))
        for column, mask, one in zip(weights.T, known.T, alone, strict=True):
            column[mask] = one.records.weights
        return Means(records, weights, np.zeros((count, n_traits, n_traits)), nothing, nothing)
    means, totals, noise = np.empty((count, n_traits)), np.empty((count, n_traits)), np.zeros(n_traits)
    for trait, (model, own, _) in enumerate(alone):
        places = np.searchsorted(individuals, own.individuals)
        means[:, trait] = _adjusted(own, own.y).means(places, own.weights, count)[0]
        totals[:, trait] = np.bincount(places, own.weights, count)
        if model.fit and PERMANENT in model.observations.kernels:
            noise[trait] = model.fit.variances[-1] * model.mean_weight
    totals[totals == 0] = 1
    correlations, freedom = _residual_correlations(records, owners, noise > 0)
    # Two means' errors go together as far as they come from the same records.
    shared = np.zeros((count, n_traits, n_traits))
    np.add.at(shared, owners, records.weights[:, None, None] * known[:, :, None] * known[:, None])
    scales = np.sqrt(noise / totals / shared.diagonal(axis1=1, axis2=2).clip(1e-300))
    errors = correlations * shared * scales[:, :, None] * scales[:, None]
    averaged = gf.Records(
        records.n_samples, individuals, means, np.ones(count), records.covariates[firsts], kin=records.kin
    )
    residual = correlations * np.sqrt(np.outer(noise, noise))
    return Means(averaged, np.where(noise > 0, 1, totals), errors, residual, freedom)


def _adjusted(records: gf.Records, y: gf.Array) -> Any:
    """`gf.adjust` of one trait's values, for the records' nuisance effects and covariates."""
    nuisance = sparse.csr_array((len(y), 0)) if records.nuisance is None else records.nuisance
    return gf.adjust(y, records.individuals, records.weights, nuisance, records.covariates)


def _residual_correlations(records: gf.Records, owners: gf.Array, is_repeated: gf.Array) -> tuple[gf.Array, gf.Array]:
    """The traits' correlations within individuals, over the records that have both; and their degrees of freedom."""
    known, adjusted = ~np.isnan(records.y), np.zeros(records.y.shape)
    for trait in np.flatnonzero(is_repeated):
        mask = known[:, trait]
        adjusted[mask, trait] = _adjusted(records.where(mask), records.y[mask, trait]).values
    correlations, freedom = np.eye(len(is_repeated)), np.zeros((len(is_repeated),) * 2)
    for a, b in combinations(np.flatnonzero(is_repeated), 2):
        both = known[:, a] & known[:, b]
        codes, weights = np.unique(owners[both], return_inverse=True)[1], records.weights[both]
        n_contrasts = len(codes) - len(np.unique(codes))
        if n_contrasts < 3:
            continue
        pair = adjusted[both][:, [a, b]].T
        pair -= [(np.bincount(codes, weights * one) / np.bincount(codes, weights))[codes] for one in pair]
        products = (pair * weights) @ pair.T
        correlations[a, b] = correlations[b, a] = products[0, 1] / max(np.sqrt(products.diagonal().prod()), 1e-300)
        freedom[a, b] = freedom[b, a] = n_contrasts
    values, vectors = np.linalg.eigh(correlations)
    valid = (vectors * values.clip(LEAST_EIGENVALUE)) @ vectors.T
    return valid / np.sqrt(np.outer(valid.diagonal(), valid.diagonal())), freedom
