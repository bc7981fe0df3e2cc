"""Penalized least squares on some of the rows, solved for one penalty after another."""

import numpy as np
from scipy.sparse import csr_array

import genoframe as gf

from ..shared.linear.model import FixedEffects
from . import _descent

MOST_BYTES_KEPT = 64 << 20
"""The most bytes of products that a path keeps between penalties, since every inner fold has its own."""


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
        """The weighted sum of squared errors of `coef` on the rows `test`, with fixed effects fitted on `train`."""
        used = np.flatnonzero(coef)
        columns = used if 8 * len(used) < len(coef) else slice(None)
        remainder = self.y - self.Z[:, columns] @ coef[columns].astype(self.Z.dtype)
        level, slopes = self.fixed.solve(remainder[self.train])
        errors = remainder[test] - level - (self.whole.covariates[test] - self.fixed.means) @ slopes
        return float(self.whole.weights[test] @ errors**2)


class RidgePath(Path):
    """Minimises `mean(residual^2) + alpha * sum(b^2)`, from the eigenvectors of the smaller of ZZ' and Z'Z.

    With `is_dual`, it is given ZZ' for Z, and its solutions weigh the samples.
    """

    def __init__(self, Z: gf.Array, y: gf.Array, fixed: FixedEffects, train: gf.Array, is_dual: bool) -> None:
        super().__init__(Z, y, fixed, train)
        self.is_dual = is_dual
        if is_dual:
            product = self.fixed.remove(self.fixed.remove(Z[np.ix_(train, train)]).T)
            targets = self.outcome
        else:
            adjusted = self.fixed.remove(Z[train])
            product = adjusted.T @ adjusted
            targets = self.gradient(self.outcome)
        values, vectors = np.linalg.eigh(product / len(train))
        kept = values > 1e-10 * values[-1]
        self.values, self.vectors = values[kept], vectors[:, kept]
        self.targets = targets @ self.vectors

    def solve(self, alpha: float) -> gf.Array:
        solution: gf.Array = self.vectors @ (self.targets / (self.values + alpha))
        if self.is_dual:
            return np.bincount(self.train, solution * self.fixed.roots / len(self.train), len(self.Z))
        return solution


class LassoPath(Path):
    """Minimises `mean(residual^2)/2 + alpha * (sum|b| + fusion * sum|b[j] - b[j-1]|)`, from the last solution.

    Descent runs on a working set of segments, within which the effects are equal. The set grows, and its segments are
    cut, until a step over all columns would change neither. Without fusion, a segment is one column.
    """

    def __init__(
        self, Z: gf.Array, y: gf.Array, fixed: FixedEffects, train: gf.Array, starts: gf.Array, fusion: float
    ) -> None:
        super().__init__(Z, y, fixed, train)
        self.starts = starts.astype(np.uint8)
        self.fusion = fusion
        self.coef = np.zeros(Z.shape[1])
        self.slopes = self.gradient(self.outcome)
        self.steepest = float(np.abs(self.slopes).max())
        self.precision = 1e-3
        self._keys, self._gram = np.empty(0, np.intp), np.empty((0, 0))

    def solve(self, alpha: float) -> gf.Array:
        working = self.coef != 0
        # A segment begins where the effect changes or a chain starts. Without fusion, one begins at every column.
        cuts = (np.diff(self.coef, prepend=0) != 0) | (self.starts > 0) | (not self.fusion)
        is_solved = not working.any()
        while True:
            step = self._step(alpha)
            least = self.precision * alpha
            entering = self._entering(np.where(working, 0, np.abs(step)), least, int(working.sum()))
            working[entering] = True
            breaking = (np.abs(np.diff(step, prepend=0)) > least) & working & ~cuts
            if is_solved and not len(entering) and not breaking.any():
                break
            cuts |= breaking | np.diff(working, prepend=False)
            self._descend(alpha, working, cuts)
            is_solved = True
        if self._gram.nbytes > MOST_BYTES_KEPT:
            self._keys, self._gram = np.empty(0, np.intp), np.empty((0, 0))
        return self.coef.copy()

    def _step(self, alpha: float) -> gf.Array:
        """A multiple of where a proximal step leads. At the optimum, a step of any length stays put."""
        step: gf.Array = self.slopes + self.coef * (self.steepest / (np.abs(self.coef).max() or 1))
        _descent.shrink(step, self.starts, alpha, alpha * self.fusion)
        return step

    @staticmethod
    def _entering(sizes: gf.Array, least: float, n_working: int) -> gf.Array:
        """The columns that would move most."""
        moving = np.flatnonzero(sizes > least)
        room = max(20, n_working)
        if len(moving) > room:
            # Columns that tie with the last one to fit enter with it.
            cutoff = np.sort(sizes[moving])[-room] * (1 - 1e-6)
            moving = moving[sizes[moving] >= cutoff]
        return moving

    def _gram_of(self, keys: gf.Array, adjusted: gf.Array) -> gf.Array:
        """The segments' mean products. Most are known from the working set before."""
        new = np.flatnonzero(~np.isin(keys, self._keys))
        if len(new) == len(keys):
            gram: gf.Array = adjusted.T @ adjusted / len(adjusted)
        else:
            places = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
            gram = gf.gather(self._gram, places, places)
            gram[new] = adjusted[:, new].T @ adjusted / len(adjusted)
            gram[:, new] = gram[new].T
        self._keys, self._gram = keys, gram
        return gram

    def _descend(self, alpha: float, working: gf.Array, cuts: gf.Array) -> None:
        """Solve for the segments of the `working` columns, which begin at `cuts`, and update `coef` and `slopes`."""
        firsts = np.flatnonzero(np.r_[True, cuts[1:]])
        lengths = np.diff(firsts, append=len(cuts))
        is_free = working[firsts]
        if not self.fusion:
            firsts, lengths, is_free = firsts[is_free], lengths[is_free], is_free[is_free]
        # Each free segment acts as one column: the sum of its members.
        columns = np.flatnonzero(working)
        members = (np.ones(len(columns), self.Z.dtype), columns, np.r_[0, lengths[is_free].cumsum()])
        sums = csr_array(members, (is_free.sum(), len(cuts))) @ self.Z.T
        adjusted = self.fixed.remove(sums.take(self.train, axis=1).T.astype(float))
        keys = firsts * (len(cuts) + 1) + lengths  # One number for each segment's place and length.
        gram = self._gram_of(keys[is_free], adjusted)
        targets = np.zeros(len(firsts))
        targets[is_free] = self.outcome @ adjusted / len(adjusted)
        # A run of zeros joins the chain with no column, and a length whose penalty holds it at zero.
        weights = np.where(is_free, lengths, 2 * self.fusion + 1.0)
        coef = self.coef[firsts]
        tolerance = self.precision * max(alpha, 1e-4 * self.steepest)
        most_sweeps = int(np.clip(1e9 // gram.size, 100, 10_000))
        limits = alpha, alpha * self.fusion, tolerance, most_sweeps
        for _ in range(20):
            if _descent.descend(gram, np.flatnonzero(is_free), weights, targets, coef, self.starts[firsts], *limits):
                break
        self.coef[columns] = coef[is_free].repeat(lengths[is_free])
        self.slopes = self.gradient(self.outcome - adjusted @ coef[is_free])
