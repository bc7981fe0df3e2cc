"""Random effects for what relatives share beyond their genes, which would otherwise pass for a locus."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import solve

import genoframe as gf

from .animal_model import AnimalModel
from .observations import members

FAMILY, LIKELY_FAMILY, GROUP = " family", " likely family", " group"
"""The leading space keeps them apart from the names of a sheet's columns."""


def _codes(name: str, labels: Any, n_samples: int) -> gf.Array | None:
    """Codes from 0, and -1 for a sample that shares its label with no other. None if they tell no samples apart."""
    if labels is None:
        return None
    labels = np.asarray(gf.per_sample(name, labels, n_samples))
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    is_alone = (sizes[codes] == 1) | (labels == -1)
    codes = np.where(is_alone, -1, codes)
    # Close the gaps in the codes. The added -1 keeps the lowest for those alone, even if there are none.
    codes = np.unique(np.r_[-1, codes], return_inverse=True)[1][1:] - 1
    return codes if np.ptp(codes) else None


def _is_same_partition(first: gf.Array, second: gf.Array) -> bool:
    return len(np.unique(np.c_[first, second], axis=0)) == len(np.unique(first)) == len(np.unique(second))


def with_shared_effects(records: gf.Records, families: Any, groups: Any = None) -> gf.Records:
    """The records with an effect for each family and each group."""
    random = dict(records.random)
    family, group = _codes("families", families, records.n_samples), _codes("groups", groups, records.n_samples)
    for name, codes in ((FAMILY, family), (GROUP, group)):
        if codes is None:
            continue
        # Relatives who are not samples come after them, and get the code -1.
        of_records = np.r_[codes, -1][np.minimum(records.individuals, records.n_samples)]
        if not any(_is_same_partition(of_records, known) for known in random.values()):
            random[name] = of_records
    return replace(records, random=random)


def _likely_families(related: gf.Array, codes: gf.Array) -> gf.Array:
    """The covariance of families as the genotypes predict them, which has fewer mistakes than their labels."""
    named = members(np.r_[codes, np.full(len(related) - len(codes), -1)], codes.max() + 1).toarray()
    predicted = named - solve(related + np.eye(len(related)), named, assume_a="pos", overwrite_a=True)
    kernel: gf.Array = predicted @ predicted.T
    kernel /= max(kernel.diagonal().mean(), 1e-12)
    return kernel


def with_families(model: AnimalModel, families: Any) -> AnimalModel:
    """The model with an effect of the families, both as they are given and as the genotypes predict them."""
    codes = _codes("families", families, model.records.n_samples)
    if codes is None:
        return model
    return with_effects(model, families, None, {LIKELY_FAMILY: _likely_families(model.kinship.matrix, codes)})


def with_effects(model: AnimalModel, families: Any, groups: Any, kernels: dict[str, gf.Array]) -> AnimalModel:
    """The model fitted again with effects of the families, the groups and those covariances, if there are any."""
    records = replace(model.records, weights=model.records.weights * model.mean_weight)
    records = with_shared_effects(records, families, groups)
    if not kernels and len(records.random) == len(model.records.random):
        return model
    return AnimalModel(model.kinship, records, {**model.shared, **kernels})
