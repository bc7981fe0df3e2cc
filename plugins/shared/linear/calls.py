"""Products of centred genotype calls that stay packed at two bits, a block of SNPs at a time."""

from typing import Any

import numpy as np

import genoframe as gf

from . import _products

HELD_CALLS = 1 << 30
"""Up to this many calls, a fit packs its own samples once. More are read again for each product."""
BLOCK = 48 * 2 * _products.RUN
"""SNPs at a time. Their products must fit 16 bits, and two panels of them the second-level cache."""
CENTRED = 256
"""SNPs to turn into floats at a time, so that they are still in the cache when BLAS reads them."""
TABULATED = 4000
"""SNPs at a time in a product with many vectors."""
SIGNS, IS_KNOWN = np.array([1, 0, 0, -1], np.float32), np.array([1, 0, 1, 1], np.float32)
"""By code: the call less 1, and whether there is one."""
HETEROZYGOTES = 0b10101010
ORIGIN = "the view that was packed"


def are_packable(X: Any) -> bool:
    """Whether X is a Matrix of calls, which the kernels can read at two bits each."""
    return isinstance(X, gf.Matrix) and X.holds_calls


def compact(X: Any, most: float = HELD_CALLS) -> Any:
    """Calls as a Matrix, and any other numbers as an array."""
    if isinstance(X, gf.Matrix):
        if X.holds_calls and X.size > most:
            return X
    elif not gf.is_genotypes(X) or gf.first_non_call(X):
        return X
    if X.dtype != np.int8:
        return X.to_array()
    packed = gf.PackedMatrix.of([X], *X.shape)
    if isinstance(X, gf.Matrix) and X.whole is not X:
        packed.once(ORIGIN, lambda: X)
    return packed


def take(X: Any, rows: Any, columns: Any) -> Any:
    """Part of an array, or a view of a Matrix, which reads nothing. One of the two must be a slice."""
    return X.take(rows, columns) if isinstance(X, gf.Matrix) else X[rows, columns]


def origin(X: gf.Matrix) -> gf.Matrix:
    """The view of a study's matrix that `compact` made this from, or else X itself."""
    view: gf.Matrix | None = X.once(ORIGIN, lambda: None)
    return X if view is None else view


def centred_columns(X: Any, means: gf.Array, columns: slice, dtype: Any) -> gf.Array:
    """`gf.centred` of some columns. Packed calls go straight to floats."""
    if not are_packable(X):
        return gf.centred(X[:, columns], means[columns], dtype)
    calls = X.packed(columns)
    Z = np.empty((len(calls), 4 * calls.shape[1]), dtype)
    _products.centre(calls, means[columns] - 1, Z)
    return Z[:, : len(X)].T


def _padded_length(X: gf.Matrix) -> int:
    """The calls in a packed row."""
    return int(4 * X.packed(slice(0, 0)).shape[1])


def times(X: gf.Matrix, means: gf.Array, effects: gf.Array, n_jobs: int | None = 1) -> gf.Array:
    """Z times a column of effects, or several. The sums do not depend on the threads, nor on the other samples."""
    shifts = means - 1
    columns = np.c_[effects].astype(float, copy=False)
    width = _padded_length(X)

    def part(snps: slice) -> gf.Array:
        scores = gf.aligned((columns.shape[1], width), float)
        _products.add(X.packed(snps), shifts[snps], columns[snps], scores)
        return scores

    scores = sum(gf.thread_map(part, gf.blocks(X.shape[1], 1, 2048), n_jobs), np.zeros((columns.shape[1], width)))
    return np.asarray(scores[:, : len(X)].T.reshape(len(X), *effects.shape[1:]))


def weighted_sums(X: gf.Matrix, means: gf.Array, weights: gf.Array, n_jobs: int | None) -> gf.Array:
    """A row of weights, or several, times Z."""
    shifts, rows = means - 1, np.atleast_2d(weights)
    padded = gf.aligned((len(rows), _padded_length(X)), float)
    padded[:, : len(X)] = rows

    def part(snps: slice) -> gf.Array:
        calls = X.packed(snps)
        out = np.empty((len(rows), len(calls)))
        _products.dot(calls, shifts[snps], padded, out)
        return out

    parts = gf.thread_map(part, gf.blocks(X.shape[1], len(X), 1 << 24), n_jobs)
    return np.hstack(parts).reshape(*weights.shape[:-1], -1)


def _terms(levels: gf.Array, vectors: gf.Array) -> list[gf.Array]:
    """The level of each code times each row of `vectors`, in groups of as many columns as `add_terms` takes."""
    padded = np.pad(vectors.astype(np.float32), [(0, 0), (0, -vectors.shape[1] % _products.VECTORS)])
    return [levels[..., None] * padded[:, None, some] for some in gf.blocks(padded.shape[1], 1, _products.VECTORS)]


def _summed(words: gf.Array, terms: list[gf.Array]) -> gf.Array:
    """Sum the terms that the packed codes in `words` select, with a column for each vector."""
    sums = gf.aligned((len(terms), words.shape[1], _products.VECTORS), np.float32)
    for own, out in zip(terms, sums, strict=True):
        _products.add_terms(words, own, out)
    return np.hstack(list(sums))


def many_weighted_sums(X: gf.Matrix, means: gf.Array, weights: gf.Array, n_jobs: int | None) -> gf.Array:
    """Many rows of weights times Z, in single precision."""
    padded = np.zeros((_padded_length(X), len(weights)), np.float32)
    padded[: len(X)] = weights.T
    terms = _terms(SIGNS, padded)
    totals = weights.sum(axis=1, dtype=float)
    shifts = (means - 1).astype(np.float32)
    out = np.empty((len(means), len(weights)), np.float32)

    def part(snps: slice) -> None:
        calls, own = X.packed(snps), out[snps]
        own[:] = totals
        _products.sum_known(calls, padded, own)
        own *= -shifts[snps, None]
        own += _summed(calls.view(np.uint32).T.copy(), terms)[:, : len(weights)]

    gf.thread_map(part, gf.blocks(len(means), 1, TABULATED), n_jobs)
    return out.T


def scores_and_squares(X: gf.Matrix, means: gf.Array, effects: gf.Array, used: gf.Array) -> gf.Array:
    """Z times many columns of effects, and last the sum of squares of the `used` SNPs, each in single precision.

    A sample's sums do not depend on the other samples.
    """
    totals = np.zeros((len(X), effects.shape[1] + 1))
    for snps in gf.blocks(len(means), 1, TABULATED):
        spare = [(0, (snps.start - snps.stop) % 32), (0, 0)]
        calls = np.pad(X.packed(snps), spare)
        strips = calls.view(np.uint64).reshape(len(calls) // 32, 32, -1)
        _products.turn(strips)
        words = strips.view(np.uint32).reshape(*strips.shape, 2).transpose(0, 3, 1, 2).reshape(2 * len(strips), -1)
        levels = np.pad(SIGNS - (means[snps, None] - 1) * IS_KNOWN, spare).astype(np.float32)
        terms = _terms(levels, np.pad(effects[snps], spare)) + _terms(levels**2, np.pad(used[snps, None], spare))
        sums = _summed(words, terms)[:, np.r_[: effects.shape[1], -_products.VECTORS]]
        totals += sums.reshape(32, -1, sums.shape[1]).swapaxes(0, 1).reshape(len(sums), -1)[: len(X)]
    return totals


def add_upper_products(
    X: gf.Matrix, means: gf.Array, out: gf.Array, threads: gf.Threads, has_raw: bool = False
) -> gf.Array:
    """Adds to the upper triangle of `out` what gives ZZ', once each sample's returned offset is taken off both ways.

    With s = x - 1, or 0 for a missing call, and m = mean - 1, z is s - m, plus m where the call is missing. So the
    products are the raw ones of s, in whole numbers, with a correction for each missing call. If `out` already
    `has_raw` products, only the corrections are added.
    """
    calls = X.packed()
    shifts = means - 1
    n_panels = -(-len(X) // _products.PANEL)
    n_pairs = -(-len(calls) // (2 * _products.RUN)) * _products.RUN
    own = np.full((n_panels, 2 * n_pairs, _products.PANEL // 4), HETEROZYGOTES, np.uint8)
    pairs = None if has_raw else gf.aligned((n_panels, n_pairs, _products.PANEL), np.uint8)
    counts = np.zeros((n_panels, _products.PANEL), np.int64)
    is_shifted = shifts.any()

    def arrange(panel: int) -> None:
        _products.arrange(calls, panel, own[panel], None if pairs is None else pairs[panel])
        if is_shifted:
            _products.list_gaps(own[panel], counts[panel], None)

    threads.map(arrange, range(n_panels))
    starts = np.r_[0, counts.cumsum()]
    ends = starts[:-1].reshape(counts.shape).copy()
    snps = np.empty(starts[-1] + 1, np.int32)
    if starts[-1]:
        threads.map(lambda panel: _products.list_gaps(own[panel], ends[panel], snps), range(n_panels))
    # Where both calls are missing, each sample's correction holds half.
    levels = (shifts[:, None] * np.c_[1 - shifts, -shifts / 2, -shifts, -1 - shifts]).astype(np.float32)

    def multiply(panel: int) -> gf.Array:
        if starts[-1] or not has_raw:
            _products.add_panels(pairs, own, starts, snps, levels, panel, out)
        sums = np.zeros((1, _products.PANEL))
        _products.add(own[panel, : len(calls)], np.zeros(len(calls)), shifts[:, None], sums)
        return sums

    shifted_sums = np.hstack(threads.map(multiply, range(n_panels)))[0, : len(X)]
    return np.asarray(shifted_sums - shifts @ shifts / 2)
