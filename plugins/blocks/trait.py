"""The trait as the sampler reads it: white noise, and a background that the chains draw."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.sparse.linalg import eigsh

import genoframe as gf

from ..shared.mixed.animal_model import AnimalModel
from ..shared.mixed.reml import MixedFit
from .design import TILE, padded

LANCZOS_STEPS = 40
NEGLIGIBLE = 1e-6
"""A row of the root is dropped if its squares sum to less."""
ROWS_PER_SWEEP, LONGEST_PERIOD = 500, 4
"""The background is drawn once in as many sweeps as it has that many rows, and at least once in that period."""


@dataclass(frozen=True)
class Trait:
    """The likelihood exp(-(y - Xb)' P (y - Xb) / 2v), with P scaled so that its eigenvalues reach 1.

    Let R'R = I - P. Given effects w ~ N(R X b, v I), the SNPs face white noise of variance v, and their residuals are
    P y + R'w - X b. So a SNP's step needs no product with P, and w stands for every fixed and random effect.
    """

    outcome: gf.Array
    """P y, as padded float32."""
    total: float
    """y'P y."""
    freedom: int
    """The degrees of freedom of `total`."""
    root: gf.Array
    """R, as padded rows of float32. It is triangular, less any rows of zeros."""
    first_tiles: gf.Array
    """Each row of the root is 0 before that tile."""

    @property
    def period(self) -> int:
        """The sweeps from one draw of w and v to the next."""
        return int(np.clip(len(self.root) // ROWS_PER_SWEEP, 1, LONGEST_PERIOD))

    @classmethod
    def alone(cls, y: gf.Array, freedom: int) -> "Trait":
        """The trait with no background, so that P = I."""
        outcome = padded(y.astype(np.float32))
        no_root = np.empty((0, len(outcome)), np.float32)
        return cls(outcome, float(np.float32(y @ y)), freedom, no_root, np.empty(0, np.int64))

    @classmethod
    def beside(cls, model: AnimalModel, fit: MixedFit, unit: float) -> "Trait":
        """The trait with the background of that fit, in multiples of `unit`."""
        seen, precision = model.observations, model.precision(fit)
        y = (seen.y - seen.basis @ (seen.basis.T @ seen.y)) / unit
        factor, noise = _root_of_complement(precision)
        weights = noise * (fit.projection @ y)
        kept = np.flatnonzero(np.einsum("ij,ij->i", factor, factor) > NEGLIGIBLE)
        outcome = padded(model.gather(weights).astype(np.float32))
        root = gf.aligned((len(kept), len(outcome)), np.float32)
        for row, first in zip(root, kept.tolist(), strict=True):
            row[first : len(factor)] = factor[first, first:]
        # A chain would magnify the last digits, which depend on the trait's unit.
        total = float(np.float32(y @ weights))
        return cls(outcome, total, len(y) - seen.basis.shape[1], root, kept // TILE)


def _root_of_complement(precision: gf.Array) -> tuple[gf.Array, float]:
    """The upper Cholesky factor of I - v P, and v: nearly the largest variance for which there is one."""
    start = np.random.default_rng(0).standard_normal(len(precision))
    (top,), vector = eigsh(precision, 1, which="LA", v0=start, ncv=min(LANCZOS_STEPS, len(start)), tol=0.01)
    # Lanczos falls short of the largest eigenvalue, and seldom by more than its residual.
    margin = 2 * np.linalg.norm(precision @ vector - top * vector) + 1e-8 * top
    while True:
        complement = np.divide(precision, -(top + margin), order="C")
        complement.flat[:: len(complement) + 1] += 1
        # The transpose is in Fortran order, so LAPACK works in place.
        factor, failed = lapack.dpotrf(complement.T, lower=True, overwrite_a=True)
        if not failed:
            return factor.T, float(1 / (top + margin))
        margin *= 10
