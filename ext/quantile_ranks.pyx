# module: genoframe_plugins.preprocess._ranks
"""Ranks one sample's values, and replaces them by those of a reference."""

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


def assign(const floating[::1] values, const int64_t[::1] order, const double[::1] reference, floating[::1] out):
    """Give each value the reference value of its rank. Ties share the mean of theirs, and the lowest get the lowest."""
    cdef Py_ssize_t i, rank = 1, start, n = values.shape[0]
    cdef floating before = values[order[0]], value
    cdef double total
    if reference.shape[0] != n:
        raise ValueError("the reference has not one value for each rank")
    with nogil:
        out[order[0]] = <floating>reference[0]
        while rank < n:
            value = values[order[rank]]
            if value != before:
                out[order[rank]], before = <floating>reference[rank], value
                rank += 1
                continue
            start, total = rank - 1, reference[rank - 1]
            while rank < n and values[order[rank]] == before:
                total += reference[rank]
                rank += 1
            # Ties at the bottom mean "not detected", however many they are.
            total = total / (rank - start) if start else reference[0]
            for i in range(start, rank):
                out[order[i]] = <floating>total
