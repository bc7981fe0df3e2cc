"""Normalisation by a few steady genes, as in a targeted assay."""

from typing import Any

import numpy as np

import genoframe as gf

from .base import Preprocessor
from .columns import variances

LEAST_DISCORD = 5.0
"""In log2 units. A failed reaction is off by more than this."""


class ReferenceGenes(Preprocessor):
    """Takes from each sample's log values the mean shift of `n_references` steady, well-expressed genes.

    That removes brightness or sequencing depth. The reference genes carry weight, so they are part of the signature.
    """

    state_version = 2

    def __init__(self, n_references: int = 5) -> None:
        self.n_references = n_references

    @classmethod
    def upgrade_state(cls, version: int, parameters: dict[str, Any], state: dict[str, Any] | None) -> None:
        """Version 1 did not record how far the references disagreed."""
        if state is not None:
            state["discord_"] = None

    def _learn(self, X: gf.Array) -> None:
        self.choose(X, np.ones(X.shape[1], bool))

    def choose(self, X: gf.Array, allowed: gf.Array) -> None:
        """Take the steadiest of the brightest `allowed` genes."""
        count = gf.check_number("n_references", self.n_references, 1, whole=True)
        means, varying = gf.column_means(X), gf.varies(X) & allowed
        is_bright = varying & (means >= np.quantile(means[varying], 0.75)) if varying.any() else ~varying
        candidates = np.flatnonzero(is_bright)
        residuals = X[:, candidates] - means[candidates]
        unsteadiness = variances(residuals - gf.column_means(residuals.T)[:, None])
        self.use(X, candidates[np.lexsort((unsteadiness, np.isnan(residuals).sum(axis=0)))[:count]])

    def use(self, X: gf.Array, columns: gf.Array) -> None:
        """Take these genes."""
        self.n_features_in_, self.references_, self.levels_ = X.shape[1], columns, gf.column_means(X[:, columns])
        self.discord_: float | None = float(np.fmax.reduce(self._discords(X), initial=0)) if len(columns) else None

    def _discords(self, X: gf.Array) -> gf.Array:
        shifts = X[:, self.references_] - self.levels_
        return np.asarray(np.fmax.reduce(shifts, axis=1) - np.fmin.reduce(shifts, axis=1))

    def faults(self, X: gf.Array, suspect: gf.Array) -> list[str | None]:
        """A sample needs one reference. Those of a `suspect` one must agree to 32-fold, or twice training's worst."""
        if self.discord_ is None:
            return [None] * len(X)
        limits = np.where(suspect, max(LEAST_DISCORD, 2 * self.discord_), np.inf)
        failed = "its reference genes disagree far more than in training, as when one has failed"
        return [
            "none of its reference genes was measured" if np.isnan(discord) else failed if discord > limit else None
            for discord, limit in zip(self._discords(X), limits, strict=True)
        ]

    def _apply(self, X: gf.Array) -> gf.Array:
        shifts = gf.column_means((X[:, self.references_] - self.levels_).T)
        return np.asarray(X - shifts[:, None].astype(X.dtype))

    def trace(self, weights: gf.Array) -> gf.Array:
        traced = weights.astype(float)
        traced[:, self.references_] -= weights.sum(axis=1, keepdims=True) / len(self.references_)
        return traced

    def remarks(self) -> dict[int, str]:
        return dict.fromkeys(self.references_.tolist(), "reference gene, not a marker")
