"""Each sample's ranks, which no fold changes, and the samples as a reference's values at those ranks."""

from collections.abc import Callable
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np

import genoframe as gf

from . import _ranks


class Ranking(NamedTuple):
    """The order of each sample's values.

    `codes` has each value's rank or, for a tied one, the number of features plus its row of `ties`. Such a row holds
    the first rank of a set of equal values, and the rank after its last. `ordered` has each sample's sorted values.
    Missing values come last, and are not tied.
    """

    codes: gf.Array
    ties: gf.Array
    ordered: gf.Array
    has_missing: gf.Array

    @classmethod
    def of(cls, X: gf.Matrix) -> Self:
        width = X.shape[1]
        codes = np.empty(X.shape, np.int32)
        ordered = np.empty(X.shape, X.dtype)
        scratch = np.empty((2, width), np.int64)
        # Room for one sample's ties, each of which takes at least two values.
        room = np.empty((width // 2 + 1, 2), np.int32)
        ties = []
        count = width
        for rows in gf.blocks(*X.shape, 1 << 20):
            for values, own, sorted_values in zip(X[rows], codes[rows], ordered[rows], strict=True):
                if values.dtype == np.float32:
                    order = scratch[0]
                    _ranks.argsort(values, order, scratch[1])
                else:
                    order = np.argsort(values)
                values.take(order, out=sorted_values, mode="clip")
                n_ties = _ranks.encode(sorted_values, order, own, room, count)
                ties.append(room[:n_ties].copy())
                count += n_ties
        return cls(codes, np.concatenate(ties), ordered, np.isnan(ordered[:, -1]))

    def mean_ordered(self, rows: gf.Array) -> gf.Array:
        """The mean of some samples' sorted values."""
        sums = np.zeros(self.ordered.shape[1])
        _ranks.add_rows(self.ordered, np.ascontiguousarray(rows), sums)
        return sums / len(rows)


def ranking_of(X: gf.Matrix) -> tuple[Ranking, gf.Array]:
    """A ranking that covers these samples, shared between folds if it can be, and their rows in it."""
    whole, (rows, columns) = X.whole, X.places
    if len(columns) != whole.shape[1] or (np.diff(columns) != 1).any():
        whole, rows = X, np.arange(len(X))
    return whole.once("ranks", lambda: Ranking.of(whole)), rows


class Mapped(gf.Matrix):
    """Each value is the reference's at its rank. Ties share the mean of theirs."""

    def __init__(self, ranking: Ranking, rows: gf.Array, reference: gf.Array) -> None:
        super().__init__(len(rows), len(reference), ranking.ordered.dtype)
        sums = np.r_[0, np.cumsum(reference - reference[0])]
        starts, stops = ranking.ties.T
        self.codes, self.samples = ranking.codes, rows
        self.table = np.r_[reference, reference[0] + (sums[stops] - sums[starts]) / (stops - starts)].astype(self.dtype)
        self.is_part = False

    def take(self, rows: gf.Array | slice = slice(None), columns: gf.Array | slice = slice(None)) -> Self:
        part = super().take(rows, columns)
        part.is_part = True
        return part

    def read(self, rows: gf.Array, columns: gf.Array) -> gf.Array:
        values = np.empty((len(rows), len(columns)), self.dtype)
        if values.size:
            _ranks.look_up(self.codes, self.samples[rows], np.ascontiguousarray(columns), self.table, values)
        return values

    def moments(self) -> Any:
        """Summed as the values are looked up, which takes half the time of reading them first."""
        if self.is_part or not self.size or self.table.dtype != np.float32:
            return super().moments()
        return self.once("summed", self._summed)

    def _summed(self) -> Any:
        first = self.take(slice(1)).moments()
        found = np.outer([1, 0, 0, 1, 1], first.means)
        _ranks.add_moments(self.codes, np.ascontiguousarray(self.samples), self.table, found)
        origins, sums, squares, lows, highs = found
        return first._replace(
            counts=first.counts * len(self),
            means=origins + sums / len(self),
            variances=np.maximum(squares / len(self) - (sums / len(self)) ** 2, 0),
            lows=lows,
            highs=highs,
        )


def elementwise(function: Callable[[gf.Array], gf.Array], X: Any) -> Any:
    """A function of each value alone, applied to an array, or to the few values that a `Mapped` has."""
    if not isinstance(X, Mapped):
        return function(np.asarray(X))
    changed = copy(X)
    changed.table = function(X.table)
    return changed


def has_missing(X: Any) -> bool:
    """Whether any value is missing. For a Matrix, this reads the ranks that quantile normalisation needs anyway."""
    if not isinstance(X, gf.Matrix):
        return bool(np.isnan(X).any())
    ranking, rows = ranking_of(X)
    return bool(ranking.has_missing[rows].any())
