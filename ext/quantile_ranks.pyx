# module: genoframe_plugins.preprocess._ranks
"""Ranks one sample's values, and looks up a reference's values by those ranks."""

from cython cimport floating
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

cdef enum:
    BITS = 11
    DIGITS = 1 << BITS


cdef inline uint32_t key_of(uint32_t bits) noexcept nogil:
    """A float's bits as an integer of the same order."""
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


def look_up(const int32_t[:, ::1] codes, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] columns,
            const floating[::1] table, floating[:, ::1] out):
    cdef Py_ssize_t i, j
    cdef const int32_t *own
    cdef floating *result
    with nogil:
        for i in range(rows.shape[0]):
            own, result = &codes[rows[i], 0], &out[i, 0]
            for j in range(columns.shape[0]):
                result[j] = table[own[columns[j]]]
