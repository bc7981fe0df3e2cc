"""Penalized least squares on some of the rows, solved for one penalty after another."""

import numpy as np
from scipy.ndimage import maximum_filter1d

import genoframe as gf

from . import _descent
from .linear import FixedEffects

LONGEST_REACH = 16
MOST_BYTES_KEPT = 64 << 20
"""Of products, between penalties: every inner fold holds its own."""


class Path:
    """The rows `train` of a centred matrix, with their fixed effects projected out. The matrix is not copied."""

    def __init__(self, Z: gf.Array, y: gf.Array, fixed: FixedEffects, train: gf.Array) -> None:
        self.Z, self.y, self.whole, self.train = Z, y, fixed, train
        self.fixed = fixed.take(train)
        self.outcome = self.fixed.remove(y[train])

    def solve(self, alpha: float) -> gf.Array:
        raise NotImplementedError

    def gradient(self, residuals: gf.Array) -> gf.Array:
        """Each column's mean product with residuals of the training rows."""
        padded = np.zeros(len(self.Z), self.Z.dtype)
        padded[self.train] = residuals * self.fixed.roots
        return np.asarray(padded @ self.Z / len(self.train), float)

    def squared_error(self, coef: gf.Array, test: gf.Array) -> float:
        """Summed over the rows `test`."""
        used = np.flatnonzero(coef)
        columns = used if 8 * len(used) < len(coef) else slice(None)
        remainder = self.y - self.Z[:, columns] @ coef[columns].astype(self.Z.dtype)
        level, slopes = self.fixed.solve(remainder[self.train])
        errors = remainder[test] - level - (self.whole.covariates[test] - self.fixed.means) @ slopes
        return float(self.whole.weights[test] @ errors**2)


class RidgePath(Path):
    """Minimises `mean(residual^2) + alpha * sum(b^2)`, from the eigenvectors of the smaller of ZZ' and Z'Z."""

    def __init__(self, Z: gf.Array, y: gf.Array, fixed: FixedEffects, train: gf.Array, gram: gf.Array | None) -> None:
        super().__init__(Z, y, fixed, train)
        self.wide = gram is not None
        if gram is not None:
            product, targets = self.fixed.remove(self.fixed.remove(gram[np.ix_(train, train)]).T), self.outcome
        else:
            adjusted = self.fixed.remove(Z[train])
            product, targets = adjusted.T @ adjusted, self.gradient(self.outcome)
        values, vectors = np.linalg.eigh(product / len(train))
        kept = values > 1e-10 * values[-1]
        self.values, self.vectors = values[kept], vectors[:, kept]
        self.targets = targets @ self.vectors

    def solve(self, alpha: float) -> gf.Array:
        solution: gf.Array = self.vectors @ (self.targets / (self.values + alpha))
        return self.gradient(solution) if self.wide else solution


class LassoPath(Path):
    """Minimises `mean(residual^2)/2 + alpha * (sum|b| + fusion * sum|b[j] - b[j-1]|)`, from the last solution.

    Descent runs on a working set of columns, which grows until a step over all columns would add no other.
    """

    def __init__(
        self, Z: gf.Array, y: gf.Array, fixed: FixedEffects, train: gf.Array, starts: gf.Array, fusion: float
    ) -> None:
        super().__init__(Z, y, fixed, train)
        self.starts, self.fusion = starts.astype(np.uint8), fusion
        self.coef = np.zeros(Z.shape[1])
        self.slopes = self.gradient(self.outcome)
        self.steepest = float(np.abs(self.slopes).max())
        self.precision = 1e-3
        self._columns, self._gram = np.empty(0, np.intp), np.empty((0, 0))

    def solve(self, alpha: float) -> gf.Array:
        working = self.coef != 0
        entering = self._entering(alpha, working)
        reach = 1
        while working.any() or len(entering):
            working[entering] = True
            self._descend(alpha, working)
            entering = self._entering(alpha, working)
            spreading = (self.coef != 0) & ~working
            if not len(entering) and not spreading.any():
                break
            # A run of fused effects would otherwise grow by one neighbour in each round.
            reach *= 2
            working |= maximum_filter1d(spreading, 2 * min(reach, LONGEST_REACH) + 1)
        if self._gram.nbytes > MOST_BYTES_KEPT:
            self._columns, self._gram = np.empty(0, np.intp), np.empty((0, 0))
        return self.coef.copy()

    def _entering(self, alpha: float, working: gf.Array) -> gf.Array:
        """The columns outside the working set that a step would move most."""
        if not self.coef.any():
            step = self.slopes.copy()
        else:
            # At the optimum, a step of any length stays put.
            step = self.slopes + self.coef * (self.steepest / np.abs(self.coef).max())
        _descent.shrink(step, self.starts, alpha, alpha * self.fusion)
        sizes = np.where(working, 0, np.abs(step))
        moving = np.flatnonzero(sizes > self.precision * alpha)
        if len(moving) > (room := max(20, int(working.sum()))):
            moving = moving[sizes[moving] >= np.sort(sizes[moving])[-room] * (1 - 1e-6)]
        return moving

    def _gram_of(self, columns: gf.Array, adjusted: gf.Array) -> gf.Array:
        """The columns' mean products. Most are known from the working set before."""
        new = np.flatnonzero(~np.isin(columns, self._columns))
        if len(new) == len(columns):
            gram: gf.Array = adjusted.T @ adjusted / len(adjusted)
        else:
            places = np.minimum(np.searchsorted(self._columns, columns), len(self._columns) - 1)
            gram = gf.gather(self._gram, places, places)
            gram[new] = adjusted[:, new].T @ adjusted / len(adjusted)
            gram[:, new] = gram[new].T
        self._columns, self._gram = columns, gram
        return gram

    def _descend(self, alpha: float, working: gf.Array) -> None:
        # The neighbours come too: while they stay at zero, the short chain has the penalty of the whole one.
        columns = np.flatnonzero(np.convolve(working, [1, 1, 1])[1:-1] if self.fusion else working)
        starts = (np.diff(np.cumsum(self.starts)[columns], prepend=0) != 0).astype(np.uint8)
        adjusted = self.fixed.remove(gf.gather(self.Z.T, columns, self.train).T.astype(float))
        gram, targets = self._gram_of(columns, adjusted), self.outcome @ adjusted / len(adjusted)
        coef = self.coef[columns]
        tolerance = self.precision * max(alpha, 1e-4 * self.steepest)
        steps = int(np.clip(1e9 // gram.size, 100, 10_000))
        fusion = alpha * self.fusion
        rows = _descent.tail_sums(gram) if fusion else gram
        for _ in range(20):
            if _descent.descend(gram, rows, targets, coef, starts, alpha, fusion, tolerance, steps):
                break
        self.coef[columns] = coef
        self.slopes = self.gradient(self.outcome - adjusted @ coef)
