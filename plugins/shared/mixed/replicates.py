"""Plots of one line in one environment share more than their genes, so the model is fitted to their mean.

That is done if replicates add a tenth or more to the number of records. If a random effect such as the block differs
between them, they stay separate and get an effect of individual by environment, which is slower.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsmr

import genoframe as gf

from .observations import environment_codes, fixed_design, members

CELLS = "individual by environment"
WORTH_JOINING = 1.1
"""Records per individual and environment."""


def with_replicates_joined(records: gf.Records) -> gf.Records:
    """One record for each individual in each environment. A weight of 1 stays that of a single plot.

    Where a further random effect, such as the block, differs between replicates, they stay apart and share an effect.
    """
    places = environment_codes(records)
    keys = records.individuals * (places.max() + 1) + places
    _, firsts, cells = np.unique(keys, return_index=True, return_inverse=True)
    if not places.any() or len(cells) < WORTH_JOINING * len(firsts):
        return records
    if any((codes != codes[firsts][cells]).any() for codes in records.random.values()):
        # One of the user's effects may already have a level for each individual in each environment.
        is_named = any(
            len(np.unique(np.c_[codes, cells], axis=0)) == len(firsts) == codes.max() + 1
            for codes in records.random.values()
        )
        return records if is_named else replace(records, random={**records.random, CELLS: cells})
    totals = np.bincount(cells, records.weights)
    mean = sparse.diags_array(1 / totals) @ members(cells, len(firsts)).T @ sparse.diags_array(records.weights)
    share = _shared_part(records, cells, mean, int(places.max()))
    return replace(
        records.where(firsts),
        y=mean @ records.y,
        weights=1 / (share / records.weights.mean() + (1 - share) / totals),
        covariates=mean @ records.covariates,
        nuisance=None if records.nuisance is None else sparse.csr_array(mean @ records.nuisance),
    )


def _shared_part(records: gf.Records, cells: gf.Array, mean: sparse.csr_array, n_contrasts: int) -> float:
    """The share of a plot's noise that its replicates have too, from the mean squares of a two-way analysis."""
    weights = records.weights / records.weights.mean()
    design = sparse.diags_array(np.sqrt(weights)) @ sparse.hstack(
        [fixed_design(records), gf.indicators(records.individuals)]
    )
    design = design @ sparse.diags_array(1 / np.sqrt(design.power(2).sum(axis=0)).clip(1e-12))
    y = np.sqrt(weights) * (records.y - records.y.mean())
    effects = lsmr(design, y, atol=1e-10, btol=1e-10, maxiter=1000)[0]
    left = (y - design @ effects) / np.sqrt(weights)
    common = (mean @ left)[cells]
    count = mean.shape[0]
    within = weights @ (left - common) ** 2 / (len(cells) - count)
    between = weights @ common**2 / max(count - len(np.unique(records.individuals)) - n_contrasts, 1)
    shared = max(between - within, 0) * count / len(cells)
    return float(shared / max(shared + within, 1e-300))
