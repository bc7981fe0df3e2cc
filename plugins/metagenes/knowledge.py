"""Measures of shared gene sets, and the curves that put them on one scale with the correlation.

The formulas are our versions, and count only shared membership, so that unannotated genes do not all look alike. Of N
features, a set holds f, or the share q. x and y are two nodes' membership, and sums are over the K sets:

    goodall     sum(x y (1 - f (f - 1) / (N (N - 1)))) / K
    smirnov     sum(x y / q) / K
    noisy-or    1 - exp(sum(x y log q))
    anderberg   A / (A + D), with A = sum(x y / q^2) and D = sum((x + y - 2 x y) / (2 q (1 - q)))

A metagene's membership is the mean of its children's, by their absolute weights. The similarity is the mean of the
measure and the correlation, each mapped onto [0, 1]: by its distribution over the pairs of up to 700 genes (`pdf`), or
linearly (`average`).
"""

from typing import Any

import numpy as np
import pyarrow as pa

import genoframe as gf

from . import _merge
from .gene_sets import match

MEASURES = ("goodall", "smirnov", "noisy-or", "anderberg")
COMBINATIONS = ("pdf", "average")
SAMPLED_GENES = 700
"""The distribution functions come from all pairs of this many genes, evenly spaced."""
KNOTS = 256


class Guide:
    """What a collection of gene sets says about the pairs of some features."""

    def __init__(self, collection: pa.Table, features: pa.Table, measure: str, combine: str) -> None:
        self.measure, self.combine = measure, combine
        _, genes_of_feature, sets_of_gene = match(collection, features)
        membership = (genes_of_feature @ sets_of_gene).sign()
        n_features = len(features)
        sizes = membership.sum(axis=0)
        informative = (sizes > 0) & (sizes < n_features)
        self.membership = membership[:, informative].tocsr()
        self.n_sets = int(informative.sum())
        self.n_covered = int(np.count_nonzero(self.membership.sum(axis=1)))
        sizes = sizes[informative]
        shares = sizes / n_features
        self.offsets = np.zeros(n_features)
        if measure == "goodall":
            terms = [(1 - sizes * (sizes - 1) / (n_features * (n_features - 1))) / self.n_sets]
        elif measure == "smirnov":
            terms = [1 / shares / self.n_sets]
        elif measure == "noisy-or":
            terms = [-np.log(shares)]
        else:
            # A + D is a sum over shared sets, plus one sum for each node alone.
            mismatch = 1 / (2 * shares * (1 - shares))
            terms = [1 / shares**2, 1 / shares**2 - 2 * mismatch]
            self.offsets = self.membership @ mismatch
        self.set_weights = np.column_stack(terms)

    def between(self, rows: gf.Array, columns: gf.Array) -> gf.Array:
        """The measure for each pair of features. For NoisyOR, the sum s of which it is 1 - exp(-s)."""
        left, right = self.membership[rows], self.membership[columns].T
        terms: list[gf.Array] = [(left.multiply(weights).tocsr() @ right).toarray() for weights in self.set_weights.T]
        if len(terms) == 1:
            return terms[0]
        total = terms[1] + self.offsets[rows, None] + self.offsets[columns]
        return np.asarray(terms[0] / np.where(terms[0] > 0, total, 1))

    def largest(self, genes: gf.Array) -> float:
        """The measure's highest value between two of the genes, which no pair of metagenes can pass."""
        if self.measure == "anderberg":
            return 1.0
        # No gene shares more with another than with itself, so few need be tried.
        with_itself = (self.membership @ self.set_weights[:, 0])[genes]
        order = np.argsort(-with_itself, kind="stable")
        best = 0.0
        for start in range(0, len(order), 64):
            if with_itself[order[start]] <= best:
                break
            values = self.between(genes[order[start : start + 64]], genes[order[start:]])
            best = max(best, float(np.triu(values, 1).max()))
        return best or 1.0

    def curves(self, units: gf.Array, genes: gf.Array) -> tuple[gf.Array, gf.Array]:
        """Knots, shape (2, n_knots), of the maps onto [0, 1] of the correlation and of the measure."""
        if self.combine == "pdf":
            sample = np.linspace(0, len(genes) - 1, min(len(genes), SAMPLED_GENES)).astype(int)
            pairs = np.triu_indices(len(sample), 1)
            vectors = units[sample].astype(float)
            return (
                distribution((vectors @ vectors.T)[pairs], -1, 1),
                distribution(self.between(genes[sample], genes[sample])[pairs], 0, self.largest(genes)),
            )
        if self.measure == "noisy-or":
            # Even steps in exp(-s / 2) keep every chord within 1e-6 of the curve.
            roots = np.linspace(1, 1e-4, 1024)
            measure = np.array([-2 * np.log(roots), 1 - roots**2])
        else:
            measure = np.array([[0, self.largest(genes)], [0, 1]])
        return np.array([[-1.0, 1], [0, 1]]), measure

    def similarity(self, nodes: _merge.Nodes, units: gf.Array, genes: gf.Array) -> Any:
        """The kernel's similarity for `nodes`, which hold these genes."""
        curves = self.curves(units, genes)
        return _merge.Knowledge(nodes, self.membership[genes], self.set_weights, self.offsets[genes], *curves)


def distribution(sample: gf.Array, lowest: float, highest: float) -> gf.Array:
    """Knots of the empirical distribution function, closest in the upper tail, and rising on to 1 at `highest`."""
    # Rounding joins values that differ only by the order of a sum.
    ordered = np.sort(np.round(sample / highest, 9) * highest)
    from_top = np.r_[np.geomspace(1, len(ordered), KNOTS), np.linspace(1, len(ordered), KNOTS)].round().astype(int)
    values = np.unique(np.r_[lowest, ordered[-from_top]])
    values = values[(values >= lowest) & (values < highest)]
    shares = np.searchsorted(ordered, values, side="right") / (len(ordered) + 1)
    return np.array([np.r_[values, highest], np.r_[shares, 1]])
