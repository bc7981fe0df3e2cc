"""Bosio's scores: cross-validated errors and reliability, joined by one of three rules."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn.base import clone

import genoframe as gf

from . import _scan
from .search import Allowed, Record, Score, Scorer, Subset, first_best
from .shrunken import shrunken_diagonal

RULES = ("lexicographic", "exponential", "linear")
# Values scanned per call to the kernel: enough to outweigh the call, few enough for Ctrl-C to be heard.
VALUES_PER_CALL = 1 << 24


@dataclass(frozen=True)
class Rule:
    name: str
    eta: float
    alpha: float
    n_tested: int

    def scores(self, errors: gf.Array, reliability: gf.Array) -> tuple[gf.Array, gf.Array]:
        """The two parts of each candidate's Score."""
        if self.name == "lexicographic":
            return errors, reliability
        rate = errors / self.n_tested
        if self.name == "exponential":
            return np.zeros_like(rate), reliability * np.exp(-np.sign(reliability) * 100 * rate / self.eta)
        return np.zeros_like(rate), self.alpha * reliability + (1 - self.alpha) * (1 - rate)

    def best(self, subset: Subset, features: gf.Array, errors: gf.Array, reliability: gf.Array) -> Record:
        errors, values = self.scores(errors, reliability)
        fewest = np.flatnonzero(errors == errors.min())
        best = fewest[first_best(values[fewest])]
        return Record((*subset, int(features[best])), Score(float(errors[best]), float(values[best])))


def _aligned(*shape: int) -> gf.Array:
    """Empty floats that start on a cache line, so that no vector straddles two."""
    memory = np.empty(math.prod(shape) + 8)
    return memory[-memory.ctypes.data % 64 // 8 :][: math.prod(shape)].reshape(shape)


class LdaScorer(Scorer):
    """LDA for all candidates in one pass of the kernel."""

    def __init__(
        self,
        X: gf.Array,
        codes: gf.Array,
        splits: list[gf.Split],
        rule: Rule,
        shrinkage: float,
        allowed: Allowed,
        n_jobs: int | None,
    ) -> None:
        super().__init__(allowed)
        self.rule, self.shrinkage, self.n_threads, self.n_features = (
            rule,
            shrinkage,
            gf.thread_count(n_jobs),
            X.shape[1],
        )
        # A scan takes under a millisecond, so the threads stay between scans. They end with the scorer.
        self.pool = ThreadPoolExecutor(max(1, self.n_threads - 1))
        tests = [test[codes[test] == code] for _, test in splits for code in (0, 1)]
        rows, bounds = np.concatenate(tests).astype(np.int32), np.cumsum([0, *map(len, tests)]).astype(np.int32)
        counts = np.array([np.bincount(codes[train], minlength=2) for train, _ in splits], float)
        self.n_tiles, self.tile_size = -(-X.shape[1] // _scan.TILE_WIDTH), len(X) * _scan.TILE_WIDTH
        tiles = _aligned(self.n_tiles, len(X), _scan.TILE_WIDTH)
        # The two class means and the diagonal of S.
        statistics = _aligned(3, self.n_tiles, len(splits), _scan.TILE_WIDTH)
        # With the samples in the order that they are tested, a scan reads memory straight through.
        order = np.array(list(dict.fromkeys([*rows.tolist(), *range(len(X))])), np.int64)
        rows = np.argsort(order).astype(np.int32)[rows]
        self.kernel = _scan.Tiles(tiles, statistics, codes[order].astype(np.int8), rows, bounds, counts)
        self._each_part(partial(self.kernel.load, np.ascontiguousarray(X), order))
        by_fold = statistics[2].transpose(1, 0, 2)
        varying = np.pad(allowed(()), (0, -X.shape[1] % _scan.TILE_WIDTH)).reshape(self.n_tiles, -1)
        by_fold[:] = shrunken_diagonal(by_fold, shrinkage, varying)
        self._crosses: dict[int, gf.Array] = {}
        self._cross_shape = statistics.shape[1:]

    def _each_part(self, work: Callable[[int, int], None]) -> None:
        budget = min(VALUES_PER_CALL * self.n_threads, self.n_tiles * self.tile_size)
        for tiles in gf.blocks(self.n_tiles, self.tile_size, budget):
            cuts = [
                tiles.start + (tiles.stop - tiles.start) * part // self.n_threads for part in range(self.n_threads + 1)
            ]
            others = [self.pool.submit(work, *pair) for pair in pairwise(cuts[1:])]
            work(*cuts[:2])
            for other in others:
                other.result()

    def _cross(self, feature: int) -> gf.Array:
        if feature not in self._crosses:
            self._crosses[feature] = _aligned(*self._cross_shape)
            self._each_part(partial(self.kernel.cross, feature, 1 - self.shrinkage, self._crosses[feature]))
        return self._crosses[feature]

    def measure(self, subset: Subset, candidates: gf.Array, prune: bool = False) -> tuple[gf.Array, gf.Array]:
        """The errors and reliability of the subset plus each candidate."""
        errors, reliability = np.empty((2, self.n_tiles * _scan.TILE_WIDTH))
        chosen, crosses = np.array(subset, np.int64), [self._cross(feature) for feature in subset]
        scan = partial(self.kernel.scan, chosen, crosses, candidates.view(np.uint8), prune, errors, reliability)
        features = np.flatnonzero(candidates)
        if len(features) == 1:
            scan(features[0] // _scan.TILE_WIDTH, features[0] // _scan.TILE_WIDTH + 1)
        else:
            self._each_part(scan)
        return errors[features], reliability[features]

    def best_addition(self, subset: Subset, candidates: gf.Array) -> Record:
        measures = self.measure(subset, candidates, prune=self.rule.name == "lexicographic")
        return self.rule.best(subset, np.flatnonzero(candidates), *measures)

    def score(self, subset: Subset) -> Score:
        return self.best_addition(subset[:-1], np.arange(self.n_features) == subset[-1]).score


def reliability(margins: gf.Array, codes: gf.Array) -> float:
    """Of one fold, from each test sample's distance to the boundary (positive when right). Guarded as in the kernel."""
    total, noise = 0.0, 1e-12
    for code in np.unique(codes):
        own = margins[codes == code]
        total += own.mean()
        noise += (own.var(ddof=1) / len(own) if len(own) > 1 else 0) + 1e-6 * own.mean() ** 2
    return float(total / np.sqrt(noise))


class EstimatorScorer(Scorer):
    """Any classifier, refitted for each candidate and fold."""

    def __init__(
        self,
        X: gf.Array,
        codes: gf.Array,
        splits: list[gf.Split],
        rule: Rule,
        estimator: Any,
        allowed: Allowed,
        groups: gf.Array | None,
    ) -> None:
        super().__init__(allowed)
        self.X, self.codes, self.splits, self.rule = X, codes, splits, rule
        self.pipeline, self.groups = gf.Pipeline([estimator]), groups

    def measure(self, subset: Subset) -> tuple[float, float]:
        columns, errors, reliabilities = self.X[:, subset], 0, []
        for train, test in self.splits:
            context = gf.context_rows({"groups": self.groups}, train)
            fitted = clone(self.pipeline).fit(columns[train], self.codes[train], **context)
            errors += int(np.sum(fitted.predict(columns[test]) != self.codes[test]))
            reliabilities.append(reliability(_margins(fitted, columns[test], self.codes[test]), self.codes[test]))
        return errors, float(np.mean(reliabilities))

    def best_addition(self, subset: Subset, candidates: gf.Array) -> Record:
        features = np.flatnonzero(candidates)
        return self.rule.best(subset, features, *np.transpose([self.measure((*subset, int(j))) for j in features]))

    def score(self, subset: Subset) -> Score:
        return self.best_addition(subset[:-1], np.arange(self.X.shape[1]) == subset[-1]).score


def _margins(fitted: gf.Pipeline, X: gf.Array, codes: gf.Array) -> gf.Array:
    """The true class's score less the best other's."""
    last = fitted.steps_[-1]
    direct = len(fitted.steps_) == 1 and hasattr(last, "decision_function")
    scores = gf.class_scores(last.decision_function(X)) if direct else fitted.predict_proba(X)
    is_true = codes[:, None] == fitted.classes_
    margins: gf.Array = (scores * is_true).sum(axis=1) - np.where(is_true, -np.inf, scores).max(axis=1)
    return margins
