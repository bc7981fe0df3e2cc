"""How a model knows its training people when they are measured again, or when each feature is put on another scale.

Hashes need nearly the same values. Two summaries allow for noise, and neither holds an id or a hash of one:

- A *sketch* of each sample, in which one bit is the sign of a sum of `LEAST_SUMMED` features or more. That finds a
  person under any id. A sign tells 2/pi of a sum's variance, so a sketch tells at most a sixth of a feature's.
- A *tally* over all samples, which adds up each feature with signs that are drawn from the ids. It agrees with another
  cohort's only if the same ids have the same values. Without the values an id cannot be tested, since the sum is as
  likely with either sign; and it tells no more of one sample than the features' means do.
"""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import bdtrc, ndtr, stdtr

from ..base.arrays import Array, as_floats, blocks, centred, column_means, varies
from ..matrix.protocol import Matrix

LEAST_SUMMED = 4
FEWEST_BITS, MOST_BITS, MOST_SKETCHED = 24, 512, 4096
FEWEST_TALLIED, MOST_TALLIED, MOST_TALLIED_SAMPLES = 8, 256, 2000
FEWEST_SAMPLES = 6
"""With fewer, a cohort does not show what is usual for a feature."""
MOST_SHARED = 50
ALIKE, SAME = 0.5, 0.75
"""Correlations with a sketch. Strangers of one rare kind, such as two degraded samples, may pass the first."""
NEAR, USUALLY_NEAR = 0.02, 0.05
"""A match with this chance counts as near, and among real strangers up to this share has one."""
FEWEST_SAME = 3
FALSE_ALARMS = 1e-4


def _ranks(values: Array, axis: int) -> Array:
    from scipy.stats import rankdata

    known = ~np.isnan(values)
    ranks = rankdata(np.where(known, values, np.inf), axis=axis) / (known.sum(axis=axis, keepdims=True) + 1)
    return np.where(known, ranks, np.nan)


def _peculiarities(values: Array, n_units: int, residuals: Array | None = None) -> Array:
    """What sets each sample apart in its cohort, as a row of length 1, whatever the scale of each feature.

    Patterns that many samples share, such as a subtype or a batch, are shrunk to the size of the lesser ones.
    """
    from sklearn.utils.extmath import randomized_svd

    ranks = _ranks(values, axis=0)
    ranks = centred(ranks, column_means(ranks))
    if residuals is not None:
        design = np.c_[residuals] - np.mean(residuals, axis=0)
        ranks -= design @ np.linalg.lstsq(design, ranks)[0]
    n_shared = min(MOST_SHARED, 1 + min(n_units, ranks.shape[1]) // 4)
    left, sizes, right = randomized_svd(ranks, n_shared + 1, n_iter=2, random_state=0)
    ranks -= left * (sizes - sizes[-1]) @ right
    return np.asarray(ranks / np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-9))


def _signs(key: str, count: int) -> Array:
    digest = hashlib.shake_128(key.encode()).digest(-(-count // 8))
    return 2.0 * np.unpackbits(np.frombuffer(digest, np.uint8))[:count] - 1


def _sums(values: Array, n_bits: int, n_units: int) -> Array:
    """For each sample, the sums whose signs make its sketch."""
    # Ranks within a sample take off its depth, and any transformation of it as a whole.
    own = _peculiarities(_ranks(values, axis=1), n_units) * _signs("sketch", values.shape[1])
    return np.asarray(own.reshape(len(own), -1, n_bits).sum(axis=1))


def _tally(values: Array, ids: Sequence[str], residuals: Array) -> Array:
    # Two cohorts may both list their controls first, so the outcome's part of the values is taken off.
    own = _peculiarities(values, len(values), residuals)
    return np.asarray((own * [_signs(name.casefold(), own.shape[1]) for name in ids]).sum(axis=0))


def _finite(values: Array) -> Array:
    values = as_floats(values).astype(float)
    return np.where(np.isfinite(values), values, np.nan)


class Matches(NamedTuple):
    """For each sample: its correlation with the nearest sketch, and the chance that a stranger's is as high."""

    correlations: Array
    chances: Array

    @property
    def alike(self) -> Array:
        """A mask of the matches that are no chance, by Benjamini and Hochberg's rule."""
        ordered = np.sort(self.chances)
        passed = ordered[ordered <= FALSE_ALARMS * np.arange(1, len(ordered) + 1) / len(ordered)]
        return np.asarray((self.chances <= passed.max(initial=-1)) & (self.correlations > ALIKE))

    @property
    def same(self) -> Array:
        """A mask of the training people. Where several are surely there, the noisier ones need less proof."""
        sure = self.alike & (self.correlations > SAME)
        return self.alike if sure.sum() >= FEWEST_SAME else sure

    def are_many_near(self, among: Array) -> bool:
        """Whether far more of the samples in a mask come near a match than strangers would."""
        n_near = np.sum(among & (self.chances < NEAR) & (self.correlations > ALIKE))
        return bool(n_near and bdtrc(n_near - 1, among.sum(), USUALLY_NEAR) < FALSE_ALARMS)


class Resemblance(NamedTuple):
    """What a model keeps in order to know its training people by noisy values. Either part may be empty."""

    sketched: Array
    """The positions of the features in the sketches."""
    sketches: Array
    """A row of packed bits for each sample, sorted, so that none shows whose it is."""
    tallied: Array
    tally: Array

    @classmethod
    def of(
        cls, matrix: Matrix, ids: Sequence[str], residuals: Array, n_units: int, heaviest: Array, is_sketched: bool
    ) -> Self:
        """`heaviest` are the features in the order of their weight, since a later assay may have only the first."""
        sketched, tallied = np.empty(0, np.intp), np.empty(0, np.intp)
        sketches, tally = np.empty((0, 0), np.uint8), np.empty(0, np.float32)
        if len(ids) < FEWEST_SAMPLES:
            return cls(sketched, sketches, tallied, tally)
        if len(heaviest) >= FEWEST_TALLIED:
            rows, tallied = np.arange(0, len(ids), -(-len(ids) // MOST_TALLIED_SAMPLES)), heaviest[:MOST_TALLIED]
            values = _finite(matrix.take(rows, tallied).to_array())
            tally = _tally(values, [ids[row] for row in rows.tolist()], residuals[rows]).astype(np.float32)
        if is_sketched:
            # Where biology varies most, technical noise counts least.
            some = _finite(matrix.take(np.arange(0, len(ids), 1 + len(ids) // 50)).to_array())
            variances = np.where(varies(some), column_means(centred(some, column_means(some)) ** 2), 0)
            count = min(int(np.count_nonzero(variances)), MOST_SKETCHED)
            if (n_bits := min(count // LEAST_SUMMED // 8 * 8, MOST_BITS)) >= FEWEST_BITS:
                sketched = np.sort(np.argsort(-variances, kind="stable")[: count // n_bits * n_bits])
                sums = _sums(_finite(matrix.take(columns=sketched).to_array()), n_bits, n_units)
                sketches = np.unique(np.packbits(sums > 0, axis=1), axis=0)
        return cls(sketched, sketches, tallied, tally)

    def matches(self, X: Array) -> Matches:
        """How closely each sample of one cohort resembles the nearest training sample."""
        values, n_bits = _finite(X[:, self.sketched]), 8 * self.sketches.shape[1]
        share = np.mean(varies(values)) if n_bits else 0
        if len(X) < FEWEST_SAMPLES or share * n_bits < FEWEST_BITS / 2:
            return Matches(np.zeros(len(X)), np.ones(len(X)))
        sums, signs = _sums(values, n_bits, len(X)), 2.0 * np.unpackbits(self.sketches, axis=1) - 1
        sums /= np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-9)
        # For a stranger each product is about standard normal, and for a copy it reaches `highest`.
        best = np.concatenate([(sums[rows] @ signs.T).max(axis=1) for rows in blocks(len(X), len(signs))])
        highest = np.sqrt(2 / np.pi * n_bits * share)
        return Matches(best / highest, np.minimum(len(signs) * ndtr(-best), 1))

    def has_same_ids(self, X: Array, ids: Sequence[str], residuals: Array) -> bool:
        """Whether these samples, as a whole, have the values that the training samples had under the same ids."""
        values = _finite(X[:, self.tallied])
        if len(X) < FEWEST_SAMPLES or (present := varies(values)).sum() < FEWEST_TALLIED:
            return False
        own, stored = _tally(values, ids, residuals)[present], self.tally[present]
        r = min(own @ stored / max(np.linalg.norm(own) * np.linalg.norm(stored), 1e-30), 1 - 1e-9)
        freedom = len(own) - 1
        return bool(r > 0 and stdtr(freedom, -r * np.sqrt(freedom / (1 - r**2))) < FALSE_ALARMS)
