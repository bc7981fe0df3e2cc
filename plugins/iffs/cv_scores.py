"""Bosio's scores: cross-validated errors and reliability, joined by one of three rules.

The formulas are ours, after Bosio (2014). e is the error rate. The reliability r is the mean over the folds of (m1 +
m2) / sqrt(v1/n1 + v2/n2), from the mean, variance and number of each class's signed distances from the boundary.
`lexicographic` takes fewer errors and then a higher r, `exponential` is r exp(-sign(r) 100 e / eta), and `linear` is
alpha r + (1 - alpha)(1 - e). Among thousands of candidates some subset makes no errors by luck, which is why these
rules are not the default.
"""

from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import assert_all_finite

import genoframe as gf

from ..shared.candidates import Subset, first_best
from ..shared.moments import shrink_diagonal
from . import _scan
from .search import Allowed, Problem, Record, Score, Scorer

RULES = ("lexicographic", "exponential", "linear")
# Values scanned per call to the kernel: enough to outweigh the call, few enough for Ctrl-C to work.
VALUES_PER_CALL = 1 << 24


@dataclass(frozen=True)
class Rule:
    """One of `RULES`, with its constants and the number of held-out predictions that errors are counted in."""

    name: str
    eta: float
    alpha: float
    n_tested: int

    def scores(self, errors: Any, reliability: Any) -> tuple[Any, Any]:
        """The two parts of the Score, of one candidate or of an array of them."""
        if self.name == "lexicographic":
            return errors, reliability
        rate = errors / self.n_tested
        if self.name == "exponential":
            return np.zeros_like(rate), reliability * np.exp(-np.sign(reliability) * 100 * rate / self.eta)
        return np.zeros_like(rate), self.alpha * reliability + (1 - self.alpha) * (1 - rate)

    def score(self, errors: float, reliability: float) -> Score:
        return Score(*map(float, self.scores(errors, reliability)))

    def best(self, subset: Subset, features: gf.Array, errors: gf.Array, reliability: gf.Array) -> Record:
        """`subset` with the best of `features` added: of those with the fewest errors, that of the highest value."""
        errors, values = self.scores(errors, reliability)
        fewest = np.flatnonzero(errors == errors.min())
        best = fewest[first_best(values[fewest])]
        return Record((*subset, int(features[best])), Score(float(errors[best]), float(values[best])))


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
        threads: gf.Threads,
    ) -> None:
        super().__init__(allowed)
        self.rule = rule
        self.threads = threads
        self.prunes = rule.name == "lexicographic"
        tests = [test[codes[test] == code] for _, test in splits for code in (0, 1)]
        rows = np.concatenate(tests)
        bounds = np.cumsum([0, *map(len, tests)]).astype(np.int32)
        counts = np.array([np.bincount(codes[train], minlength=2) for train, _ in splits], float)
        # With the samples in the order that they are tested, a scan reads memory straight through.
        order = np.array(list(dict.fromkeys([*rows.tolist(), *range(len(X))])), np.int64)
        screens = self.prunes and np.array_equal(rows, order)
        rows = np.argsort(order).astype(np.int32)[rows]
        labels = codes[order].astype(np.int8)
        self.tiles = _scan.Tiles(np.ascontiguousarray(X), order, labels, rows, bounds, counts, 1 - shrinkage, screens)
        diagonal = np.asarray(self.tiles.diagonal)
        n_tiles = len(diagonal)
        tiles_per_thread = -(-n_tiles // threads.count)  # Rounded up.
        tiles_per_call = min(tiles_per_thread, VALUES_PER_CALL // (len(X) * _scan.TILE_WIDTH))
        self.parts = list(gf.blocks(n_tiles, 1, tiles_per_call))
        threads.map(lambda part: self.tiles.load(part.start, part.stop), self.parts)
        if np.isnan(diagonal[:, 0]).any():
            assert_all_finite(X, input_name="X")
        varying = np.zeros((n_tiles, _scan.TILE_WIDTH), bool)
        varying.reshape(-1)[: X.shape[1]] = allowed(())
        shrink_diagonal(diagonal.transpose(1, 0, 2), shrinkage, varying)
        self.tiles.keep_diagonal()
        self._cross = cache(partial(_scan.Cross, self.tiles))
        self._scores: dict[frozenset[int], Score] = {}

    def _fit(self, subset: Subset) -> _scan.Fit:
        return _scan.Fit(self.tiles, [self._cross(feature) for feature in subset])

    def measure(self, problems: list[Problem]) -> list[gf.Array]:
        """For each problem, three rows: the candidates that could win, their errors and their reliability."""
        fits = [self._fit(subset) for subset, _ in problems]
        allowed = np.array([candidates for _, candidates in problems]).view(np.uint8)
        scan = partial(_scan.scan, self.tiles, fits, allowed, self.prunes)
        by_part = self.threads.map(lambda part: scan(part.start, part.stop), self.parts)
        return [np.concatenate(parts).T for parts in zip(*by_part, strict=True)]

    def best_additions(self, problems: list[Problem]) -> list[Record]:
        pairs = zip(problems, self.measure(problems), strict=True)
        return [self.rule.best(subset, *measured) for (subset, _), measured in pairs]

    def score(self, subset: Subset) -> Score:
        key = frozenset(subset)
        if key not in self._scores:
            self._scores[key] = self.rule.score(*self._fit(subset[:-1]).measure(subset[-1]))
        return self._scores[key]


def reliability(margins: gf.Array, codes: gf.Array) -> float:
    """One fold's reliability: the sum of the classes' mean margins, over its standard error.

    A margin is a test sample's distance to the boundary, positive when it is right. The small constants keep the
    error above 0, as in the kernel.
    """
    total, noise = 0.0, 1e-12
    for code in np.unique(codes):
        class_margins = margins[codes == code]
        mean = class_margins.mean()
        variance_of_mean = class_margins.var(ddof=1) / len(class_margins) if len(class_margins) > 1 else 0
        total += mean
        noise += variance_of_mean + 1e-6 * mean**2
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
        self.pipeline = gf.Pipeline([estimator])
        self.groups = groups

    def measure(self, subset: Subset) -> tuple[float, float]:
        """A subset's number of cross-validated errors, and its mean reliability over the folds."""
        columns = self.X[:, subset]
        errors = 0
        reliabilities = []
        for train, test in self.splits:
            context = gf.context_rows({"groups": self.groups}, train)
            fitted = clone(self.pipeline).fit(columns[train], self.codes[train], **context)
            errors += int(np.sum(fitted.predict(columns[test]) != self.codes[test]))
            reliabilities.append(reliability(_margins(fitted, columns[test], self.codes[test]), self.codes[test]))
        return errors, float(np.mean(reliabilities))

    def best_addition(self, subset: Subset, candidates: gf.Array) -> Record:
        features = np.flatnonzero(candidates)
        errors, reliabilities = np.transpose([self.measure((*subset, int(feature))) for feature in features])
        return self.rule.best(subset, features, errors, reliabilities)

    def score(self, subset: Subset) -> Score:
        return self.rule.score(*self.measure(subset))


def _margins(fitted: gf.Pipeline, X: gf.Array, codes: gf.Array) -> gf.Array:
    """The true class's score less the best other's."""
    last = fitted.steps_[-1]
    direct = len(fitted.steps_) == 1 and hasattr(last, "decision_function")
    scores = gf.class_scores(last.decision_function(X)) if direct else fitted.predict_proba(X)
    is_true = codes[:, None] == fitted.classes_
    margins: gf.Array = (scores * is_true).sum(axis=1) - np.where(is_true, -np.inf, scores).max(axis=1)
    return margins
