"""The exact reliabilities of the training samples, which are at hand just after a fit.

The estimate that a model keeps cannot give these: it is drawn toward the reliability of a sample that has no record.
"""

import numpy as np
from scipy.linalg import get_blas_funcs

import genoframe as gf

from ..shared.mixed.animal_model import AnimalModel, square_root
from ..shared.mixed.kinship import Kinship
from ..shared.mixed.reml import MixedFit


def exact_reliabilities(kinship: Kinship, precision: gf.Array, n_samples: int) -> gf.Array:
    """The reliabilities of the first `n_samples` genotyped. `precision` is P among them all, times their variance."""
    root, explained = square_root(precision), np.empty(n_samples)
    for rows in gf.blocks(n_samples, 1, 1024):
        related = kinship.genomic[rows].astype(root.dtype).T
        scores = get_blas_funcs("trmm", [root])(1.0, root, related, lower=True, trans_a=True, overwrite_b=True)
        explained[rows] = np.einsum("ij,ij->j", scores, scores)
    return np.asarray(np.clip(explained / np.maximum(kinship.genomic.diagonal()[:n_samples], 1e-12), 0, 1))


def own_reliabilities(model: AnimalModel, fit: MixedFit) -> gf.Array:
    """The `exact_reliabilities` of one trait."""
    return exact_reliabilities(model.kinship, fit.variances[0] * model.precision(fit), model.records.n_samples)
