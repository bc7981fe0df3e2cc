"""Linkage between the training markers, by which those that another chip lacks are imputed from the model alone.

Each marker is regressed on a few that come before it, which makes a sparse Gaussian model of them all (Vecchia 1988).
An absent marker gets its expected value given all that are present, so a score is not shrunken by its absence.

The missing calls of a sample that lacks over 20% of the file's SNPs are imputed in the same way. If the typed SNPs keep
under 25% of the score's variance, the sample is a no-call. Models of 0.2.0 and earlier hold no regressions.
"""

from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.sparse.linalg import splu

import genoframe as gf

from ..shared.linear.calls import centred_columns
from . import _parents

MOST_SAMPLES, SAMPLES_PER_PARENT, MOST_PARENTS = 2000, 12, 12
WINDOW = 64
"""A marker's parents are among this many before it. Without a map it is as many as `UNMAPPED_PRODUCTS` allow."""
UNMAPPED_PRODUCTS = 2e10
RIDGE = 0.01
LEAST_BLOCK = 512
"""Markers at a time. Each block also reads the window before it."""
MOST_OWN_MISSING = 0.2
"""A sample that lacks a larger share of the markers that are present is treated as typed on another chip."""


class Linkage(NamedTuple):
    """Each marker's regression on its parents, the few earlier markers that predict it best.

    Attributes
    ----------
    order
        The input columns in map order. The other arrays follow that order.
    means, spreads
        Each marker's mean and standard deviation.
    lags
        Shape (n_markers, n_parents): how many places before the marker each parent lies.
    slopes
        The coefficients of the parents, with all markers standardised.
    left
        The residual variance.
    """

    order: gf.Array
    means: gf.Array
    spreads: gf.Array
    lags: gf.Array
    slopes: gf.Array
    left: gf.Array

    @classmethod
    def of(cls, matrix: gf.Matrix, features: pa.Table, n_jobs: int | None = None) -> Self:
        layout = gf.lay_out(features)
        matrix = matrix.take(slice(None, None, 1 + (matrix.shape[0] - 1) // MOST_SAMPLES), layout.order)
        n_samples, n_markers = matrix.shape
        is_mapped = np.isnan(layout.places).mean() < 0.5
        window = WINDOW if is_mapped else int(np.clip(UNMAPPED_PRODUCTS / n_samples / n_markers, WINDOW, 4096))
        count = int(np.clip(n_samples // SAMPLES_PER_PARENT, 1, MOST_PARENTS))
        size = max(2 * window, LEAST_BLOCK)
        window = min(window, max(n_markers - 1, 1))
        parts = gf.thread_map(
            lambda block: _regressed(matrix, block, window, count), gf.blocks(n_markers, 1, size), n_jobs
        )
        return cls(layout.order.astype(np.int32), *map(np.concatenate, zip(*parts, strict=True)))

    @property
    def directions(self) -> gf.Array:
        """By input column: a weight per standard deviation, with the sign that agrees with its first parent's."""
        signs = np.where(self.slopes[:, 0] < 0, -1.0, 1.0).tolist()
        for place, lag in enumerate(self.lags[:, 0].tolist()):
            signs[place] *= signs[place - lag] if lag else 1
        return np.asarray((signs / np.where(self.spreads > 0, self.spreads, np.inf))[np.argsort(self.order)])

    @property
    def whitening(self) -> Any:
        """The sparse, lower triangular matrix that makes the standardised markers independent."""
        count, rows = len(self.order), np.arange(len(self.order))[:, None]
        values = np.c_[np.ones(count), -self.slopes.astype(float)] / np.sqrt(self.left.astype(float))[:, None]
        return sparse.csc_array(
            (values.ravel(), (rows.repeat(values.shape[1]), np.c_[rows, rows - self.lags].ravel())), (count, count)
        )


def _band(Z: gf.Array, window: int) -> gf.Array:
    """Z'Z within `window` of the diagonal. The rest is not written."""
    products = np.empty((Z.shape[1], Z.shape[1]), np.float32)
    for rows in gf.blocks(len(products), 1, max(window // 8, WINDOW)):
        near = slice(max(rows.start - window, 0), rows.stop)
        np.matmul(Z[:, rows].T, Z[:, near], out=products[rows, near])
        products[near.start : rows.start, rows] = products[rows, near.start : rows.start].T
    return products


def _regressed(matrix: gf.Matrix, block: slice, window: int, count: int) -> tuple[gf.Array, ...]:
    """The fields of `Linkage` after `order`, for a block of markers, by forward selection."""
    first = max(block.start - window, 0)
    markers, own = matrix.take(columns=slice(first, block.stop)), slice(block.start - first, None)
    means, spreads = markers.moments().means, np.sqrt(markers.moments().variances * markers.moments().counts)
    Z = centred_columns(markers, means, slice(None), np.float32)
    Z /= np.maximum(spreads, 1e-6).astype(np.float32)
    left = np.zeros(block.stop - block.start, np.float32)
    lags, slopes = np.zeros((len(left), count), np.uint16), np.zeros((len(left), count), np.float32)
    # A correlation that chance alone would give chooses no parent.
    _parents.regress(_band(Z, window), window, RIDGE, 2 * np.log(window + 2) / len(Z), lags, slopes, left)
    return means[own], (spreads[own] / np.sqrt(len(Z))).astype(np.float32), lags, slopes, left


class Imputed(NamedTuple):
    """The values, and for each sample the share of the score's variance that its own markers account for."""

    X: gf.Array
    kept: gf.Array


def sparse_samples(X: Any, present: gf.Array) -> gf.Array:
    """A mask of the samples that lack so many of the markers that are present that they count as another chip's."""
    n_missing = np.zeros(len(X), int)
    for rows, _, values in gf.as_matrix(X).blocks():
        n_missing[rows] += np.count_nonzero(gf.is_missing(values), axis=1)
    return np.asarray(n_missing - np.sum(~present) > MOST_OWN_MISSING * present.sum())


def impute(linkage: Linkage, X: gf.Array, present: gf.Array, weights: gf.Array, limits: tuple[float, float]) -> Imputed:
    """Fill in the absent markers, and the missing calls of any sample that has many. `weights` give the score."""
    is_sparse = sparse_samples(X, present)
    patterns: dict[bytes, list[int]] = {}
    for row in range(len(X)):
        to_impute = gf.is_missing(X[row]) if is_sparse[row] else ~present
        patterns.setdefault(to_impute.tobytes(), []).append(row)
    whitening, order = linkage.whitening, linkage.order
    scaled = weights[:, order] * linkage.spreads
    filled = gf.as_floats(X).copy()
    kept = np.ones(len(X))
    divisors = np.where(linkage.spreads > 0, linkage.spreads, np.inf)
    precision = (whitening.T @ whitening).tocsc()
    score_variance = (_factored(whitening).solve(scaled.T.copy(), "T") ** 2).sum()
    for pattern, members in patterns.items():
        absent = np.flatnonzero(np.frombuffer(pattern, bool)[order])
        if not len(absent):
            continue
        related = precision[:, absent].T
        solver = _factored(related[:, absent])
        # The variance of the score, given the markers that are present.
        unexplained = (scaled[:, absent].T * solver.solve(scaled[:, absent].T.copy())).sum()
        kept[members] = 1 - unexplained / max(score_variance, 1e-300)
        for rows in (np.array(members[block]) for block in gf.blocks(len(members), len(order))):
            standard = gf.centred(X[rows][:, order], linkage.means) / divisors
            expected = linkage.means[absent] - solver.solve(related @ standard.T).T * linkage.spreads[absent]
            filled[rows[:, None], order[absent]] = expected.clip(*limits)
    return Imputed(filled, kept.clip(0, 1))


def _factored(matrix: Any) -> Any:
    """The sparse LU factors of a matrix, with the markers left in map order."""
    return splu(matrix.tocsc(), "NATURAL", 0.0, options={"SymmetricMode": True})
