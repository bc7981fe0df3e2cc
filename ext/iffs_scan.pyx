# module: genoframe_plugins.iffs._scan
"""Scores every candidate feature at once, by updating the chosen features' factorisation."""

import numpy as np

from genoframe import aligned

cimport cython
from libc.stdint cimport INT32_MAX, int8_t, int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

include "iffs_headers.pxi"

TILE_WIDTH = LANES
cdef enum:
    TILES_AT_ONCE = 8  # they read whole stretches of each row, and stay in the cache


cdef class Arena:
    """An object that cuts its arrays from one block of memory."""

    cdef uint8_t[::1] memory
    cdef Py_ssize_t used

    cdef reserve(self, Py_ssize_t n_bytes):
        # With room for rounding sixteen arrays up to whole cache lines
        self.memory = aligned(n_bytes + 16 * 64, np.uint8, zeroed=False)

    cdef void *take(self, Py_ssize_t n_bytes) except NULL:
        cdef Py_ssize_t start = self.used
        self.used += (n_bytes + 63) // 64 * 64
        assert self.used < self.memory.shape[0]
        return &self.memory[start]


@cython.final
cdef class Tiles(Arena):
    """The columns of one search. Threads may work on different tiles at once.

    The full scan reads a tile from its place in `folds`. If the search `screens`, a tile gets one only when needed.
    """

    cdef readonly bint screens
    cdef readonly double[:, :, ::1] diagonal
    cdef Folds folds
    cdef Rounded rounded
    cdef Py_ssize_t n_tiles, width, tile_size, line_size
    cdef const double[:, ::1] doubles
    cdef const float[:, ::1] floats
    cdef bint is_double
    cdef const int64_t[::1] order
    cdef int32_t[::1] places
    cdef int32_t n_places
    cdef object owners

    def __init__(
        self, X, const int64_t[::1] order, const int8_t[::1] labels, const int32_t[::1] rows,
        const int32_t[::1] bounds, const double[:, ::1] train_counts, double keep, bint screens,
    ):
        self.is_double = X.dtype == np.float64
        if self.is_double:
            self.doubles = X
        else:
            self.floats = X
        self.n_tiles, self.width, self.order = (X.shape[1] + LANES - 1) // LANES, X.shape[1], order
        self.tile_size, self.line_size = len(X) * LANES, len(train_counts) * LANES
        self.screens, self.owners = screens and gf_has_avx2(), (labels, rows, bounds, train_counts)
        self.places = np.full(self.n_tiles, -1, np.int32) if self.screens else np.arange(self.n_tiles, dtype=np.int32)
        self.diagonal = np.empty((self.n_tiles, len(train_counts), LANES))
        cdef Py_ssize_t values = self.n_tiles * self.tile_size, lines = self.n_tiles * self.line_size
        self.reserve((12 if self.screens else 8) * (values + 3 * lines))
        if self.screens:
            self.rounded = Rounded(
                <float *>self.take(4 * values), <float *>self.take(4 * lines), <float *>self.take(4 * lines),
                <float *>self.take(4 * lines),
            )
        self.folds = Folds(
            len(X), len(train_counts), <double *>self.take(8 * values), <double *>self.take(8 * lines),
            <double *>self.take(8 * lines), <double *>self.take(8 * lines), &rows[0], &bounds[0], &train_counts[0, 0],
            &labels[0], keep,
        )

    def load(self, Py_ssize_t first, Py_ssize_t last):
        """This leaves the pooled variances in `diagonal`. Make that the diagonal of S, and call `keep_diagonal`."""
        cdef Py_ssize_t group, start, count, tile, place, size = self.tile_size, lines = self.line_size
        cdef double[::1] scratch = aligned(TILES_AT_ONCE * (size + 3 * lines), np.float64, zeroed=False)
        cdef Folds folds = self.folds
        if self.screens:
            folds.tiles, folds.mean0 = &scratch[0], &scratch[TILES_AT_ONCE * size]
            folds.mean1, folds.diagonal = folds.mean0 + TILES_AT_ONCE * lines, folds.mean0 + 2 * TILES_AT_ONCE * lines
        with nogil:
            for group in range((last - first + TILES_AT_ONCE - 1) // TILES_AT_ONCE):
                start = first + group * TILES_AT_ONCE
                count = min(<Py_ssize_t>TILES_AT_ONCE, last - start)
                self.copy(folds.tiles + (0 if self.screens else start * size), start, count)
                for tile in range(start, start + count):
                    place = tile - start if self.screens else tile
                    prepare_tile(&folds, place, self.rounded.tiles + tile * size if self.screens else NULL)
                    memcpy(&self.diagonal[tile, 0, 0], folds.diagonal + place * lines, 8 * lines)
                    if self.screens:
                        round_values(self.rounded.mean0 + tile * lines, folds.mean0 + place * lines, lines)
                        round_values(self.rounded.mean1 + tile * lines, folds.mean1 + place * lines, lines)

    def keep_diagonal(self):
        if self.screens:
            round_values(self.rounded.diagonal, &self.diagonal[0, 0, 0], self.n_tiles * self.line_size)
        else:
            memcpy(self.folds.diagonal, &self.diagonal[0, 0, 0], 8 * self.n_tiles * self.line_size)

    cdef void copy(self, double *out, Py_ssize_t tile, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t n = self.folds.n_samples
        if self.is_double:
            copy_doubles(out, &self.doubles[0, 0], self.width, &self.order[0], n, tile * LANES, count)
        else:
            copy_floats(out, &self.floats[0, 0], self.width, &self.order[0], n, tile * LANES, count)

    cdef Py_ssize_t place_of(self, Py_ssize_t tile) noexcept nogil:
        cdef Py_ssize_t place = self.places[tile]
        if place < 0:
            place = self.places[tile] = next_place(&self.n_places)
            self.copy(self.folds.tiles + place * self.tile_size, tile, 1)
            prepare_tile(&self.folds, place, NULL)
            memcpy(self.folds.diagonal + place * self.line_size, &self.diagonal[tile, 0, 0], 8 * self.line_size)
        return place


cdef struct Covariances:
    Py_ssize_t feature, placed  # the feature's column in X, and in `folds`
    double *exact
    float *rounded
    uint8_t *has_exact
    uint8_t *has_rounded


@cython.final
cdef class Cross(Arena):
    """One feature's covariance with every other in each fold. A tile's part is worked out when it is first needed."""

    cdef Covariances held

    def __init__(self, Tiles tiles, Py_ssize_t feature):
        cdef Py_ssize_t n_tiles = tiles.n_tiles, lines = n_tiles * tiles.line_size
        self.reserve(12 * lines + 2 * n_tiles)
        self.held = Covariances(
            feature, tiles.place_of(feature // LANES) * LANES + feature % LANES, <double *>self.take(8 * lines),
            <float *>self.take(4 * lines), <uint8_t *>memset(self.take(n_tiles), 0, n_tiles),
            <uint8_t *>memset(self.take(n_tiles), 0, n_tiles),
        )


cdef struct Chosen:
    Base base
    Plan plan
    Covariances **covariances


@cython.final
cdef class Fit(Arena):
    """The LDA of the chosen features, of which each has a Cross."""

    cdef Chosen chosen
    cdef Tiles tiles
    cdef list crosses

    def __init__(self, Tiles tiles, list crosses):
        cdef Py_ssize_t a, k = len(crosses), n_folds = tiles.folds.n_folds, n_tests = tiles.folds.bounds[2 * n_folds]
        cdef Py_ssize_t by_fold = n_folds * k * (k + 1)
        cdef Chosen *chosen = &self.chosen
        self.tiles, self.crosses = tiles, crosses
        self.reserve(40 * k + 12 * by_fold + 8 * n_folds + n_tests * (12 * k + 20))
        cdef int64_t *placed = <int64_t *>self.take(8 * k)
        chosen.covariances = <Covariances **>self.take(8 * k)
        chosen.base = Base(
            k, <double **>self.take(8 * k), <double *>self.take(8 * n_folds * k * k),
            <double *>self.take(8 * n_folds * k), <double *>self.take(8 * n_tests * k),
            <double *>self.take(8 * n_tests),
        )
        chosen.plan = Plan(
            <float **>self.take(8 * k), <float *>self.take(4 * by_fold), <float *>self.take(4 * n_tests * (k + 2)),
            <int32_t *>self.take(4 * n_tests), <int32_t *>self.take(8 * n_folds), <double *>self.take(8 * k),
        )
        for a in range(k):
            chosen.covariances[a] = &(<Cross?>crosses[a]).held
            placed[a] = chosen.covariances[a].placed
            chosen.base.crosses[a], chosen.plan.crosses[a] = chosen.covariances[a].exact, chosen.covariances[a].rounded
        for a in range(k):
            supply(tiles, chosen, chosen.covariances[a].feature // LANES)
        fit_base(&tiles.folds, &chosen.base, placed)
        if tiles.screens:
            plan_screen(&tiles.folds, &chosen.base, &chosen.plan)

    def measure(self, Py_ssize_t feature):
        """The errors and reliability with one more feature."""
        cdef double[::1] u = np.empty(self.chosen.base.size * LANES + 1)
        cdef double errors[LANES]
        cdef double reliability[LANES]
        cdef Py_ssize_t place = supply(self.tiles, &self.chosen, feature // LANES)
        scan_tile(&self.tiles.folds, &self.chosen.base, place, INT32_MAX, False, &u[0], errors, reliability)
        return errors[feature % LANES], reliability[feature % LANES]


cdef Py_ssize_t supply(Tiles tiles, const Chosen *chosen, Py_ssize_t tile) noexcept nogil:
    """Work out what the full scan of a tile reads, and return its place."""
    cdef Py_ssize_t a, place = tiles.place_of(tile)
    cdef Covariances *held
    for a in range(chosen.base.size):
        held = chosen.covariances[a]
        if not held.has_exact[tile]:
            cross_tile(&tiles.folds, place, held.placed, held.exact)
            held.has_exact[tile] = True
    return place


cdef struct Problem:
    const Chosen *chosen
    const uint8_t *allowed


cdef int32_t least_errors(Tiles tiles, Problem problem, Py_ssize_t tile) noexcept nogil:
    """No candidate in the tile has fewer."""
    cdef Py_ssize_t a, lane
    cdef Covariances *held
    cdef int32_t least = INT32_MAX
    cdef int32_t by_lane[LANES]
    memset(by_lane, 0, sizeof(by_lane))
    if tiles.screens:
        for a in range(problem.chosen.base.size):
            held = problem.chosen.covariances[a]
            if not held.has_rounded[tile]:
                cross_rounded(&tiles.folds, &tiles.rounded, tile, held.feature, held.rounded)
                held.has_rounded[tile] = True
        screen_tile(&tiles.folds, &tiles.rounded, &problem.chosen.plan, tile, problem.chosen.base.size, by_lane)
    for lane in range(min(<Py_ssize_t>LANES, tiles.width - tile * LANES)):
        least = min(least, by_lane[lane] if problem.allowed[tile * LANES + lane] else INT32_MAX)
    return least


cdef Py_ssize_t finish(
    Tiles tiles, Problem problem, const int32_t *least, Py_ssize_t first, Py_ssize_t last, bint prune, double *u,
    double *found,
) noexcept nogil:
    """Scan in full the tiles that could hold the winner. The likeliest has a first turn, to set the bar."""
    cdef Py_ssize_t turn, tile, lane, place, likeliest = first, count = 0
    cdef double bar = INT32_MAX - 1
    cdef double errors[LANES]
    cdef double reliability[LANES]
    for tile in range(first, last):
        if least[tile - first] < least[likeliest - first]:
            likeliest = tile
    for turn in range(first - prune, last):
        tile = likeliest if turn < first else turn
        if least[tile - first] > bar:
            continue
        place = supply(tiles, problem.chosen, tile)
        scan_tile(&tiles.folds, &problem.chosen.base, place, bar, prune, u, errors, reliability)
        for lane in range(min(<Py_ssize_t>LANES, tiles.width - tile * LANES)):
            if problem.allowed[tile * LANES + lane] and errors[lane] <= bar:
                bar = errors[lane] if prune else bar
                found[3 * count], found[3 * count + 1] = tile * LANES + lane, errors[lane]
                found[3 * count + 2] = reliability[lane]
                count += turn >= first
    return count


def scan(Tiles tiles, list fits, const uint8_t[:, ::1] allowed, bint prune, Py_ssize_t first, Py_ssize_t last):
    """For each Fit, a row of feature, errors and reliability for each allowed candidate in some tiles, in order.

    With `prune`, those that have more errors than another may be left out.
    """
    cdef Py_ssize_t i, tile, size = 0, n_fits = len(fits)
    cdef uint8_t[::1] memory = np.empty(n_fits * sizeof(Problem), np.uint8)
    cdef Problem *problems = <Problem *>&memory[0]
    for i in range(n_fits):
        problems[i] = Problem(&(<Fit?>fits[i]).chosen, &allowed[i, 0])
        size = max(size, problems[i].chosen.base.size)
    results = np.empty((n_fits, (last - first) * LANES, 3))
    cdef double[:, :, ::1] found = results
    cdef double[::1] u = np.empty(size * LANES + 1)
    cdef int32_t[:, ::1] least = np.empty((n_fits, last - first), np.int32)
    cdef Py_ssize_t[::1] counts = np.empty(n_fits, np.intp)
    with nogil:
        # All fits see a tile while it is in the cache.
        for tile in range(first, last):
            for i in range(n_fits):
                least[i, tile - first] = least_errors(tiles, problems[i], tile)
        for i in range(n_fits):
            counts[i] = finish(tiles, problems[i], &least[i, 0], first, last, prune, &u[0], &found[i, 0, 0])
    return [results[i, :counts[i]] for i in range(n_fits)]


def shrunken_gains(
    const double[:, ::1] solved, const double[::1] schur, const double[:, ::1] residuals,
    const double[:, ::1] coefficients, const double[::1] precisions, double[:, ::1] gains,
):
    """gains[i, j]: the change in d' S^-1 d when candidate j takes the place of chosen feature i.

    `solved` is S^-1 times the candidates' covariances with the chosen; `residuals` has one row per contrast d.
    """
    cdef Py_ssize_t chosen, contrast, j
    cdef double step, coefficient
    with nogil:
        for chosen in range(solved.shape[0]):
            gains[chosen, :] = 0
            for contrast in range(residuals.shape[0]):
                for j in range(solved.shape[1]):
                    step = residuals[contrast, j] / schur[j]
                    coefficient = coefficients[contrast, chosen] - solved[chosen, j] * step
                    gains[chosen, j] += step * residuals[contrast, j] - coefficient * coefficient / (
                        precisions[chosen] + solved[chosen, j] * solved[chosen, j] / schur[j]
                    )
