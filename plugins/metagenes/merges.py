"""Prepares the columns for the merge kernel, and steers it.

The tree is exact but for float32 rounding. Its memory grows with the data, and its time with the square of the genes.
Each node lists only its best few older neighbours; 16-bit correlations with a known error pick the pairs to compute in
full; and a metagene's correlations are a weighted sum of its children's.
"""

import sys
from typing import NamedTuple

import numpy as np

import genoframe as gf

from . import _merge
from .knowledge import Guide

CACHED_ROWS = 512
CACHE_BYTES = 256 << 20
PRODUCTS_PER_CALL = 1 << 32
"""Multiplications between returns to Python, which keeps Ctrl-C and progress alive."""
PRODUCTS_WORTH_THREADS = 1 << 24


class Merges(NamedTuple):
    """A row for each merge: its two nodes, their weights and their similarity."""

    children: gf.Array
    weights: gf.Array
    similarities: gf.Array


def grow(X: gf.Array, euclidean: bool, guide: Guide | None, n_jobs: int | None, progress: gf.Progress | None) -> Merges:
    """The whole tree of the columns of `X`."""
    n_genes = X.shape[1]
    # A constant has a distance to other columns, but no correlation.
    genes = np.flatnonzero(euclidean | gf.varies(X))
    merges = Merges(np.empty((0, 2), np.int32), np.empty((0, 2)), np.empty(0))
    if len(genes) > 1:
        units, spreads, levels, scale = _standardise(X, genes)
        nodes = _merge.Nodes(units, spreads, levels)
        if guide is not None:
            similarity: _merge.Correlation = guide.similarity(nodes, units, genes)
        elif euclidean:
            similarity = _merge.Distance(nodes)
        else:
            similarity = _merge.Correlation(nodes)
        scores = _merge_all(similarity, len(X), n_jobs, progress)
        # The kernel numbers only the columns that it was given, and then their metagenes.
        numbers = np.r_[genes, n_genes : n_genes + len(genes) - 1].astype(np.int32)
        similarities = scores * (scale if euclidean else 1.0)
        merges = Merges(numbers[np.asarray(nodes.children)], np.asarray(nodes.weights), similarities)
    return merges if len(genes) == n_genes else _add_constants(merges, genes, n_genes)


def _standardise(X: gf.Array, genes: gf.Array) -> tuple[gf.Array, gf.Array, gf.Array, float]:
    """Each column as a centred unit vector with its length and its level, and the unit in which those two are given."""
    n_samples = len(X)
    scale = float(max(X.max(), -X.min())) or 1.0
    units = np.zeros((len(genes), n_samples + n_samples % 2), np.float32)
    spreads, levels = np.empty(len(genes)), np.empty(len(genes))
    for block in gf.blocks(len(genes), n_samples, 1 << 16):
        values = np.ascontiguousarray(X[:, genes[block]], float)
        first = values[0].copy()
        values -= first  # leaves a constant exactly 0, which taking off its rounded mean would not
        values /= scale
        means = values.mean(axis=0)
        values -= means
        spreads[block] = np.sqrt(np.einsum("ij,ij->j", values, values))
        levels[block] = (first / scale + means) * np.sqrt(n_samples)
        values /= np.where(spreads[block] > 0, spreads[block], np.inf)
        units[block, :n_samples] = values.T
    return units, spreads, levels, scale


def _merge_all(
    similarity: _merge.Correlation, n_samples: int, n_jobs: int | None, progress: gf.Progress | None
) -> gf.Array:
    """Merge the nodes until one is left, and return each merge's similarity."""
    nodes = similarity.nodes
    n_genes = nodes.n_genes
    n_nodes = 2 * n_genes - 1
    row_bytes = 4 * nodes.capacity + 8 * n_nodes * similarity.n_terms
    wanted_rows = min(n_genes // 24, CACHE_BYTES // row_bytes)
    merger = _merge.Merger(similarity, min(CACHED_ROWS, max(64, wanted_rows)))
    # Choosing from a row costs about as much as 64 more samples would, and far more with gene sets.
    products_per_row = n_genes * (n_samples + 64 + 256 * similarity.n_terms)
    step = min(1000, max(40, PRODUCTS_PER_CALL // products_per_row // 40 * 40))

    with gf.Threads(n_jobs) as threads, gf.tally(progress, "Growing the metagene tree", n_nodes) as count:

        def list_genes(genes: slice) -> None:
            merger.list_genes(genes.start, genes.stop)
            count(genes.stop - genes.start)

        threads.map(list_genes, gf.blocks(n_genes, 1, step))
        while nodes.n_nodes < n_nodes:
            start = nodes.n_nodes
            stop = min(start + step, n_nodes)
            while merger.advance(stop, PRODUCTS_WORTH_THREADS if threads.count > 1 else sys.maxsize):
                threads.map(lambda part: merger.compute(part, threads.count), range(threads.count))
            count(stop - start)
    return np.asarray(merger.scores)


def _add_constants(merges: Merges, genes: gf.Array, n_genes: int) -> Merges:
    """Pair off the constant columns into a balanced tree, and join it to the root with no weight."""
    constants = np.setdiff1d(np.arange(n_genes), genes, assume_unique=True)
    first_new = n_genes + len(merges.children)
    queue = np.r_[constants, first_new : first_new + len(constants) - 1]
    children = queue[:-1].reshape(-1, 2)
    weights = np.full(children.shape, np.sqrt(0.5))
    if len(genes):
        root = first_new - 1 if len(genes) > 1 else genes[0]
        children = np.vstack([children, [root, queue[-1]]])
        weights = np.vstack([weights, [1, 0]])
    return Merges(
        np.vstack([merges.children, children]).astype(np.int32),
        np.vstack([merges.weights, weights]),
        np.r_[merges.similarities, np.full(len(children), -1.0)],
    )
