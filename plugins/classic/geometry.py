"""Inner products and distances between samples, in float64 and about the training mean, so that nothing cancels.

Samples are centred and divided by the root of s, the sum of the features' variances, so one grid suits any number of
features. On the same matrix, libsvm's linear `C` and its `gamma` are ours divided by s.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import genoframe as gf


@dataclass(frozen=True)
class Gram:
    """The training samples' inner products, in units of `spread`, their mean squared distance from `centre`.

    In those units one grid of settings suits any number of features, on any scale.
    """

    products: gf.Array
    centre: gf.Array
    spread: float

    @classmethod
    def of(cls, X: gf.Array) -> "Gram":
        centre = X.mean(axis=0, dtype=np.float64)
        products = np.zeros((len(X), len(X)))
        for block in _centred_blocks(X, centre):
            products += block @ block.T
        spread = float(products.diagonal().mean()) or 1.0
        return cls(products / spread, centre, spread)

    def distances(self, rows: gf.Array, others: gf.Array) -> gf.Array:
        """Squared distances between training samples."""
        lengths = self.products.diagonal()
        return np.asarray(
            np.maximum(lengths[rows, None] + lengths[others] - 2 * self.products[np.ix_(rows, others)], 0)
        )

    def feature_weights(self, X: gf.Array, duals: gf.Array) -> gf.Array:
        """Weights W on the features such that (X - centre) @ W equals products @ duals."""
        return np.vstack([block.T @ duals / self.spread for block in _centred_blocks(X, self.centre)])


def _centred_blocks(X: gf.Array, centre: gf.Array) -> Iterator[gf.Array]:
    return (X[:, columns] - centre[columns] for columns in gf.blocks(X.shape[1], len(X)))


def distances_to(X: gf.Array, stored: gf.Array, centre: gf.Array, spread: float) -> Iterator[gf.Array]:
    """Squared distances from new samples to stored ones, as `Gram.distances` gives them, some rows at a time."""
    for rows in gf.blocks(len(X), max(len(stored), 1024)):
        total = np.zeros((rows.stop - rows.start, len(stored)))
        for columns in gf.blocks(X.shape[1], sum(total.shape)):
            new, old = X[rows, columns] - centre[columns], stored[:, columns] - centre[columns]
            total += np.einsum("ij,ij->i", new, new)[:, None] + np.einsum("ij,ij->i", old, old) - 2 * new @ old.T
        yield np.maximum(total, 0) / spread
