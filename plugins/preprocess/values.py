"""Steps that change the scale of the values."""

import numpy as np

import genoframe as gf

from .base import Preprocessor


def floored_log(X: gf.Array, offset: float, base: float = 2.0) -> gf.Array:
    """log(max(x, 0) + offset): a background-corrected value below zero means that nothing was there."""
    logs: gf.Array = np.maximum(X, 0)
    logs += X.dtype.type(offset)
    np.log2(logs, out=logs)
    logs /= X.dtype.type(np.log2(base))
    return logs


class Log(Preprocessor):
    """The logarithm to `base` of each value plus `offset`. Negative values count as 0."""

    def __init__(self, base: float = 2.0, offset: float = 1.0) -> None:
        self.base = base
        self.offset = offset

    def _learn(self, X: gf.Array) -> None:
        gf.check_number("base", self.base, 1, above=True)
        gf.check_number("offset", self.offset, above=True)

    def _apply(self, X: gf.Array) -> gf.Array:
        return floored_log(X, self.offset, self.base)


class CountsPerMillion(Preprocessor):
    """Divides each sample by its total. Missing genes are taken to hold their training share of that total."""

    reads_whole_sample = True

    def _learn(self, X: gf.Array) -> None:
        means = gf.column_means(np.maximum(X, 0))
        self.shares_ = means / means.sum() if means.any() else np.full(len(means), 1 / len(means))

    def _apply(self, X: gf.Array) -> gf.Array:
        totals = np.nansum(np.maximum(X, 0), axis=1, dtype=np.float64)
        known_shares = np.array([self.shares_[~np.isnan(row)].sum() for row in X])
        factors = np.divide(1e6 * known_shares, totals, out=np.zeros(len(X)), where=totals > 0)
        scaled: gf.Array = X * factors[:, None].astype(X.dtype)
        return scaled

    def screen(self, X: gf.Array) -> list[str | None]:
        return [self._objection(row) for row in X]

    def _objection(self, row: gf.Array) -> str | None:
        if (row < 0).any():
            return "it has negative values, and the model needs counts"
        if not (row > 0).any():
            return "it has no counts"
        if self.shares_[~np.isnan(row)].sum() < 0.05:
            return "too few genes were measured to tell its library size"
        return None
