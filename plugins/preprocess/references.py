"""Normalisation by a few stable reference genes, as in a targeted assay.

A sample is a no-call if none of its reference genes was measured, or if one has failed. That is suspected only for Ct
values or a zero, and is declared if their shifts from the training levels differ over 32-fold, and by over twice as
much as in any training sample.
"""

from typing import Any

import numpy as np

import genoframe as gf

from .base import Preprocessor, variances

LEAST_DISCORD = 5.0
"""In log2 units. A failed reaction is off by more than this."""


class ReferenceGenes(Preprocessor):
    """Normalises log values by a few reference (housekeeping) genes, which it chooses from the training samples.

    The reference genes are the most stable among the quarter of the genes with the highest expression. Their mean
    deviation from their training levels is subtracted from all of a sample's values, which removes differences in
    overall intensity or sequencing depth. Predictions depend on them, so they appear in the signature.

    Parameters
    ----------
    n_references : int, default 5
        The number of reference genes.

    Attributes
    ----------
    references_ : ndarray of int
        The positions of the reference genes.
    levels_ : ndarray of float
        Their means in the training samples.

    Examples
    --------
    >>> from genoframe.testing import simulate_expression
    >>> data = simulate_expression()
    >>> step = gf.create("reference-genes", n_references=3).fit(data.X)
    >>> bool(abs(step.transform(data.X + 2) - step.transform(data.X)).max() < 1e-4)
    True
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
        """Fit by choosing the most stable of the highly expressed genes in the mask `allowed`."""
        count = gf.check_number("n_references", self.n_references, 1, whole=True)
        means = gf.column_means(X)
        varying = gf.varies(X) & allowed
        is_high = np.ones(X.shape[1], bool)
        if varying.any():
            is_high = varying & (means >= np.quantile(means[varying], 0.75))
        candidates = np.flatnonzero(is_high)
        residuals = X[:, candidates] - means[candidates]
        instability = variances(residuals - gf.column_means(residuals.T)[:, None])
        # The genes with the fewest missing values come first, and among those the most stable.
        order = np.lexsort((instability, np.isnan(residuals).sum(axis=0)))
        self.use(X, candidates[order[:count]])

    def use(self, X: gf.Array, columns: gf.Array) -> None:
        """Fit with these columns as the reference genes."""
        self.n_features_in_ = X.shape[1]
        self.references_ = columns
        self.levels_ = gf.column_means(X[:, columns])
        self.discord_: float | None = float(np.fmax.reduce(self._discords(X), initial=0)) if len(columns) else None

    def _discords(self, X: gf.Array) -> gf.Array:
        """For each sample, the range of its reference genes' shifts from their training levels."""
        shifts = X[:, self.references_] - self.levels_
        return np.asarray(np.fmax.reduce(shifts, axis=1) - np.fmin.reduce(shifts, axis=1))

    def faults(self, X: gf.Array, suspect: gf.Array) -> list[str | None]:
        """The reason to refuse each sample, if it has no reference gene, or is `suspect` and its references disagree.

        They disagree if their shifts differ by over 32-fold, and by over twice as much as in any training sample.
        """
        if self.discord_ is None:
            return [None] * len(X)
        limits = np.where(suspect, max(LEAST_DISCORD, 2 * self.discord_), np.inf)
        reasons: list[str | None] = [None] * len(X)
        discords = self._discords(X)
        for row in np.flatnonzero(np.isnan(discords)):
            reasons[row] = "none of its reference genes was measured"
        for row in np.flatnonzero(discords > limits):
            reasons[row] = "its reference genes disagree far more than in training, as when one has failed"
        return reasons

    def _apply(self, X: gf.Array) -> gf.Array:
        shifts = gf.column_means((X[:, self.references_] - self.levels_).T)
        return np.asarray(X - shifts[:, None].astype(X.dtype))

    def trace(self, weights: gf.Array) -> gf.Array:
        traced = weights.astype(float)
        traced[:, self.references_] -= weights.sum(axis=1, keepdims=True) / len(self.references_)
        return traced

    def remarks(self) -> dict[int, str]:
        return dict.fromkeys(self.references_.tolist(), "reference gene, not a marker")
