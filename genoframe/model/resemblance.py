"""How a model knows its training people when they are measured again, or when each feature is put on another scale.

Hashes need nearly the same values. Two summaries allow for noise. Each is summed over all the samples, so the model
holds nothing that is one sample's, and no id or hash of one.

- The *imprint* is the signs of some third moments: of the mean product of three features. A sample's own products
  agree with those by about the sum of its cubed correlations with the training samples, which is near 0 for a
  stranger. That finds people under any ids. It has at most one bit for every `VALUES_PER_BIT` training values.
- The *tally* adds up each of the weightiest features, with signs that are drawn from the ids. It agrees with another
  cohort's only if the same ids have the same values. An id alone cannot be tested, since the sum is as likely with
  either sign; and it tells no more of one sample than the features' means do.
"""

import hashlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, stdtr

from ..base.arrays import Array, as_floats, blocks, centred, column_means, varies
from ..matrix.protocol import Matrix

VALUES_PER_BIT = 4
FEWEST_BITS, MOST_BITS, MOST_BITS_PER_SAMPLE, MOST_IMPRINTED = 256, 1 << 16, 512, 4096
MOST_CANDIDATES = 1 << 16
"""Of more features, an even part is looked at for the imprint."""
FEWEST_TALLIED, MOST_TALLIED = 8, 256
FEWEST_SAMPLES, MOST_SAMPLES = 6, 2000
"""With fewer, a cohort does not show what is usual for a feature. Of more, an even part is taken."""
MOST_SHARED = 50
ALIKE, SAME, COPY = 0.2, 0.4, 0.7
"""Agreements of one sample. A stranger of a rare kind, such as a degraded sample, may pass the first or the second."""
FEWEST_SAME = 3
APART = 6
"""In standard errors. Where those who are found agree less than this, others like them have been missed."""
OVERLAPPING = 0.1
"""A mean agreement that a cohort of strangers does not reach."""
FALSE_ALARMS = 1e-4


def _row_ranks(values: Array) -> Array:
    """Mid-ranks as fractions. SciPy's `rankdata` takes twice as long, for a stable sort that ties do not need."""
    ranks, width = np.empty(values.shape), values.shape[1]
    for rows in blocks(len(values), width, 1 << 15):
        known = ~np.isnan(values[rows])
        filled = np.where(known, values[rows], np.inf)
        order = np.argsort(filled)
        ordered = np.take_along_axis(filled, order, 1)
        # Runs of equal values, as positions in the flattened block.
        starts = np.flatnonzero(np.c_[np.ones(len(filled), bool), ordered[:, 1:] != ordered[:, :-1]])
        sizes = np.diff(starts, append=filled.size)
        mid_ranks = starts % width + (sizes + 1) / 2
        np.put_along_axis(ranks[rows], order, np.repeat(mid_ranks, sizes).reshape(-1, width), 1)
        ranks[rows] /= np.where(known, known.sum(axis=1, keepdims=True) + 1, np.nan)
    return ranks


def _residual_profiles(values: Array, n_units: int, residuals: Array | None = None) -> Array:
    """What sets each sample apart in its cohort, as a row of length 1, whatever the scale of each feature.

    Patterns that many samples share, such as a subtype or a batch, are shrunk to the size of the lesser ones.
    """
    from sklearn.utils.extmath import randomized_svd

    ranks = _row_ranks(values.T).T
    ranks = centred(ranks, column_means(ranks))
    if residuals is not None:
        design = np.c_[residuals] - np.mean(residuals, axis=0)
        ranks -= design @ np.linalg.lstsq(design, ranks)[0]
    n_shared = min(MOST_SHARED, 1 + min(n_units, ranks.shape[1]) // 4)
    left, sizes, right = randomized_svd(ranks, n_shared + 1, n_iter=2, random_state=0)
    ranks -= left * (sizes - sizes[-1]) @ right
    return np.asarray(ranks / np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-9))


def _signs(key: str, count: int) -> Array:
    """`count` values of -1 or 1, which are drawn from a hash of `key`."""
    digest = hashlib.shake_128(key.encode()).digest(-(-count // 8))
    return 2.0 * np.unpackbits(np.frombuffer(digest, np.uint8))[:count] - 1


def _standard_rows(values: Array, n_units: int) -> Array:
    """A column for each sample, in which the mean square is 1."""
    # Ranks within a sample take off its depth, and any transformation of it as a whole.
    own = _residual_profiles(_row_ranks(values), n_units)
    return np.ascontiguousarray(own.T * np.sqrt(values.shape[1]), np.float32)


def _products(columns: Array, count: int) -> Iterator[tuple[slice, Array]]:
    """Each sample's product of each of `count` fixed triples of features, some triples at a time."""
    triples = np.frombuffer(hashlib.shake_128(b"imprint").digest(12 * count), "<u4").reshape(-1, 3) % len(columns)
    for some in blocks(count, columns.shape[1], 1 << 18):
        first, second, third = triples[some].T
        are_distinct = (first != second) & (second != third) & (first != third)
        yield some, columns[first] * columns[second] * columns[third] * are_distinct[:, None]


def _tally(values: Array, ids: Sequence[str], residuals: Array) -> Array:
    """Each feature's sum over the samples' residual profiles, with signs that are drawn from their ids."""
    # Two cohorts may both list their controls first, so the outcome's part of the values is taken off.
    own = _residual_profiles(values, len(values), residuals)
    return np.asarray((own * [_signs(name.casefold(), own.shape[1]) for name in ids]).sum(axis=0))


def _finite(values: Array) -> Array:
    values = as_floats(values).astype(float)
    return np.where(np.isfinite(values), values, np.nan)


class Matches(NamedTuple):
    """How well each sample of a cohort agrees with the imprint: about 0 for a stranger, and 1 for a copy."""

    agreements: Array
    error: float
    """The standard error of each."""

    @property
    def alike(self) -> Array:
        """A mask of the high agreements that are no chance, by Benjamini and Hochberg's rule."""
        chances = ndtr(-self.agreements / self.error)
        ordered = np.sort(chances)
        passed = ordered[ordered <= FALSE_ALARMS * np.arange(1, len(ordered) + 1) / len(ordered)]
        return np.asarray((chances <= passed.max(initial=-1)) & (self.agreements > ALIKE))

    @property
    def same(self) -> Array:
        """A mask of the training people. Where several are surely there, the noisier ones need less proof."""
        alike = self.alike
        return alike if np.sum(alike & (self.agreements > SAME)) >= FEWEST_SAME else alike & (self.agreements > COPY)

    def overlaps(self, among: Array) -> bool:
        """Whether training people are most of the samples in a mask, or more of them than `same` has picked out."""
        found = self.agreements[among & self.same]
        if 2 * len(found) > len(among) or (len(found) >= FEWEST_SAME and np.median(found) < APART * self.error):
            return True
        # One odd sample must not decide.
        rest = np.sort(self.agreements[among & ~self.same])[:-1]
        if len(rest) < FEWEST_SAME:
            return False
        return bool(rest.mean() > OVERLAPPING and ndtr(-rest.mean() * len(rest) ** 0.5 / self.error) < FALSE_ALARMS)


class Resemblance(NamedTuple):
    """What a model keeps in order to know its training people by noisy values. The imprint may be empty."""

    n_samples: int
    imprinted: Array
    """The positions of the features in the imprint."""
    imprint: Array
    """Packed bits."""
    tallied: Array
    tally: Array

    @classmethod
    def of(
        cls, matrix: Matrix, ids: list[str], residuals: Array, units: Array, heaviest: Array, is_imprinted: bool
    ) -> Self | None:
        """Summarise the training samples, or give None if they or their features are too few.

        `heaviest` are the features in the order of their weight, since a later assay may have only the first.
        """
        if len(ids) < FEWEST_SAMPLES or len(heaviest) < FEWEST_TALLIED:
            return None
        tallied = heaviest[:MOST_TALLIED]
        step = -(-len(ids) // MOST_SAMPLES)
        matrix, ids = matrix.take(np.arange(0, len(ids), step)), ids[::step]
        n_units = len(np.unique(units[::step]))
        tally = _tally(_finite(matrix.take(columns=tallied).to_array()), ids, residuals[::step])
        found = cls(len(ids), np.empty(0, np.intp), np.empty(0, np.uint8), tallied, tally.astype(np.float32))
        return found._with_imprint(matrix, n_units) if is_imprinted else found

    def _with_imprint(self, matrix: Matrix, n_units: int) -> Self:
        # Where biology varies most, technical noise counts least.
        candidates = np.arange(0, matrix.shape[1], 1 + matrix.shape[1] // MOST_CANDIDATES)
        some = _finite(matrix.take(np.arange(0, len(matrix), 1 + len(matrix) // 50), candidates).to_array())
        # Strangers who share most of their values, as of rare mutations, would agree with the imprint.
        is_sparse = 2 * (some == np.fmin.reduce(some, axis=0)).sum(axis=0) > len(some)
        variances = np.where(varies(some) & ~is_sparse, column_means(centred(some, column_means(some)) ** 2), 0)
        width = min(int(np.count_nonzero(variances)), MOST_IMPRINTED)
        # Few features have few triples, of which it holds a small part.
        count = min(n_units * min(width // VALUES_PER_BIT, MOST_BITS_PER_SAMPLE), width**3 // 50, MOST_BITS) // 8 * 8
        if count < FEWEST_BITS:
            return self
        imprinted = candidates[np.sort(np.argsort(-variances, kind="stable")[:width])]
        columns = _standard_rows(_finite(matrix.take(columns=imprinted).to_array()), n_units)
        signs = np.concatenate([products.sum(axis=1) > 0 for _, products in _products(columns, count)])
        return self._replace(imprinted=imprinted, imprint=np.packbits(signs))

    def matches(self, X: Array) -> Matches:
        """How well each sample of one cohort agrees with the imprint."""
        values, signs = _finite(X[:, self.imprinted]), 2 * np.unpackbits(self.imprint).astype(np.float32) - 1
        # Only triples whose three features are measured count.
        n_usable = len(signs) * np.mean(varies(values)) ** 3 if len(signs) else 0
        if len(X) < FEWEST_SAMPLES or n_usable < FEWEST_BITS / 2:
            return Matches(np.zeros(len(X)), 1.0)
        sums, squares = np.zeros((2, len(X)))
        for some, products in _products(_standard_rows(values, len(X)), len(signs)):
            sums += signs[some] @ products
            squares += np.einsum("ij,ij->j", products, products)
        # A stranger's sum over its root sum of squares is about standard normal, and a copy's reaches `highest`.
        highest = np.sqrt(2 / np.pi * n_usable / self.n_samples)
        # With more samples than features, the moments are more and more the population's, which strangers share.
        highest *= max(1, self.n_samples / len(self.imprinted))
        return Matches(sums / np.sqrt(np.maximum(squares, 1e-30)) / highest, float(1 / highest))

    def has_same_ids(self, X: Array, ids: Sequence[str], residuals: Array) -> bool:
        """Whether these samples, as a whole, have the values that the training samples had under the same ids."""
        values = _finite(X[:, self.tallied])
        if len(X) < FEWEST_SAMPLES:
            return False
        present = varies(values)
        if present.sum() < FEWEST_TALLIED:
            return False
        own, stored = _tally(values, ids, residuals)[present], self.tally[present]
        r = min(own @ stored / max(np.linalg.norm(own) * np.linalg.norm(stored), 1e-30), 1 - 1e-9)
        freedom = len(own) - 1
        return bool(r > 0 and stdtr(freedom, -r * np.sqrt(freedom / (1 - r**2))) < FALSE_ALARMS)
