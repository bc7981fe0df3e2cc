# module: genoframe_plugins.preprocess._ranks
"""Ranks one sample's values, and looks up a reference's values by those ranks."""

import numpy as np

from cython cimport floating
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

cdef extern from "quantile_ranks.h" nogil:
    void gf_looked_up_moments(const int32_t *codes, Py_ssize_t n, const Py_ssize_t *rows, Py_ssize_t n_rows,
                              const float *table, double *moments)

cdef enum:
    BITS = 11
    DIGITS = 1 << BITS
    STREAMS = 4  # rows that are read side by side, since one alone leaves the processor waiting for memory


cdef inline uint32_t key_of(uint32_t bits) noexcept nogil:
    """A float's bits as an integer of the same order, with NaN of either sign last."""
    if (bits & <uint32_t>0x7FFFFFFF) > <uint32_t>0x7F800000:
        return <uint32_t>0xFFFFFFFF
    return bits ^ (<uint32_t>(<int32_t>bits >> 31) | <uint32_t>0x80000000)


cdef inline uint32_t advance(uint32_t *counter) noexcept nogil:
    counter[0] += 1
    return counter[0] - 1


def argsort(const float[::1] values, int64_t[::1] order, int64_t[::1] scratch):
    """Fill `order`, by three passes of a radix sort. On the way, an item is a position above the digits to come."""
    cdef Py_ssize_t i, digit, place, n = values.shape[0]
    cdef const uint32_t *bits = <const uint32_t *>&values[0]
    cdef uint32_t starts[3][DIGITS]
    cdef uint32_t key, total, count
    with nogil:
        memset(starts, 0, sizeof(starts))
        for i in range(n):
            key = key_of(bits[i])
            starts[0][key % DIGITS] += 1
            starts[1][(key >> BITS) % DIGITS] += 1
            starts[2][key >> 2 * BITS] += 1
        for place in range(3):
            total = 0
            for digit in range(DIGITS):
                count, starts[place][digit] = starts[place][digit], total
                total += count
        for i in range(n):
            key = key_of(bits[i])
            order[advance(&starts[0][key % DIGITS])] = <int64_t>i << 32 | key >> BITS
        for i in range(n):
            scratch[advance(&starts[1][order[i] & DIGITS - 1])] = order[i]
        for i in range(n):
            order[advance(&starts[2][<uint32_t>scratch[i] >> BITS])] = scratch[i] >> 32


def encode(const floating[::1] ordered, const int64_t[::1] order, int32_t[::1] codes, int32_t[:, ::1] ties,
           int32_t first):
    cdef Py_ssize_t i, rank = 0, start, count = 0, n = ordered.shape[0]
    with nogil:
        while rank < n:
            start = rank
            rank += 1
            while rank < n and ordered[rank] == ordered[start]:
                rank += 1
            # Ties at the bottom mean "not detected", however many they are.
            if rank == start + 1 or start == 0:
                for i in range(start, rank):
                    codes[order[i]] = start
                continue
            for i in range(start, rank):
                codes[order[i]] = first + count
            ties[count, 0], ties[count, 1] = start, rank
            count += 1
    return count


def add_rows(const floating[:, ::1] values, const Py_ssize_t[::1] rows, double[::1] sums):
    cdef Py_ssize_t i = 0, j, k, n = sums.shape[0]
    cdef const floating *own[STREAMS]
    cdef double *out = &sums[0]
    with nogil:
        while i + STREAMS <= rows.shape[0]:
            for k in range(STREAMS):
                own[k] = &values[rows[i + k], 0]
            for j in range(n):
                for k in range(STREAMS):
                    out[j] += own[k][j]
            i += STREAMS
        for i in range(i, rows.shape[0]):
            for j in range(n):
                out[j] += values[rows[i], j]


def add_moments(const int32_t[:, ::1] codes, const Py_ssize_t[::1] rows, const float[::1] table,
                double[:, ::1] moments):
    with nogil:
        gf_looked_up_moments(&codes[0, 0], codes.shape[1], &rows[0], rows.shape[0], &table[0], &moments[0, 0])


def map_incomplete(const int32_t[::1] codes, const uint8_t[::1] known, const int32_t[:, ::1] ties,
                   const int32_t[::1] owners, const double[::1] reference, floating[::1] out):
    cdef Py_ssize_t i, j, k, count = 0, n = codes.shape[0], points = owners.shape[0] // n
    cdef int32_t code, start, stop
    cdef double total
    cdef double[::1] kept = np.empty(owners.shape[0] + 1), own = np.full(n, NAN), sums = np.zeros(n + 1)
    with nogil:
        for j in range(n):
            for i in range(j * points, (j + 1) * points):
                kept[count] = reference[j]
                count += known[owners[i]]
        for j in range(count // points):
            total = 0
            for k in range(j * points, (j + 1) * points):
                total += kept[k]
            own[j] = total / points
            sums[j + 1] = sums[j] + (own[j] - own[0])
        for j in range(n):
            code = codes[j]
            if code < n:
                out[j] = <floating>own[code]
            else:
                start, stop = ties[code - n, 0], ties[code - n, 1]
                out[j] = <floating>(own[0] + (sums[stop] - sums[start]) / (stop - start))


def look_up(const int32_t[:, ::1] codes, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] columns,
            const floating[::1] table, floating[:, ::1] out):
    cdef Py_ssize_t i = 0, j, k, column, n = columns.shape[0]
    cdef const int32_t *own[STREAMS]
    cdef const floating *values = &table[0]
    cdef floating *result
    with nogil:
        while i + STREAMS <= rows.shape[0]:
            for k in range(STREAMS):
                own[k] = &codes[rows[i + k], 0]
            result = &out[i, 0]
            for j in range(n):
                column = columns[j]
                for k in range(STREAMS):
                    result[k * n + j] = values[own[k][column]]
            i += STREAMS
        for i in range(i, rows.shape[0]):
            for j in range(n):
                out[i, j] = values[codes[rows[i], columns[j]]]
