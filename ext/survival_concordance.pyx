# module: genoframe_plugins.shared.survival._concordance
"""Counts concordant pairs with a Fenwick tree, under many weightings."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t


cdef inline double below(const double *tree, Py_ssize_t rank) noexcept nogil:
    cdef double total = 0
    while rank > 0:
        total += tree[rank]
        rank -= rank & -rank
    return total


def concordance(const int64_t[::1] ranks, const uint8_t[::1] closes, const double[:, ::1] cases,
                const double[:, ::1] controls):
    """For each weighting: the weight of the concordant pairs, with half that of the tied ones; and of all pairs.

    The samples come latest first, in runs whose last one `closes`. Each is a case to those of all the runs before.
    `ranks` of the scores start at 0.
    """
    cdef Py_ssize_t n = ranks.shape[0], row, i, j, start, place
    cdef double[:, ::1] sums = np.zeros((2, cases.shape[0]))
    cdef double[::1] tree = np.empty(n + 1)
    cdef double entered
    with nogil:
        for row in range(cases.shape[0]):
            tree[:] = 0
            start, entered = 0, 0
            for i in range(n):
                if cases[row, i]:
                    sums[0, row] += cases[row, i] * (below(&tree[0], ranks[i]) + below(&tree[0], ranks[i] + 1)) / 2
                    sums[1, row] += cases[row, i] * entered
                if closes[i]:
                    for j in range(start, i + 1):
                        entered += controls[row, j]
                        place = ranks[j] + 1
                        while place <= n:
                            tree[place] += controls[row, j]
                            place += place & -place
                    start = i + 1
    return np.asarray(sums)
