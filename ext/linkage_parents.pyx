# module: genoframe_plugins.genotypes._parents
"""Each marker's regression on the few earlier ones that predict it best."""

import numpy as np

from libc.math cimport sqrtf
from libc.stdint cimport int32_t, uint16_t
from libc.string cimport memcpy

cdef extern from "linkage_parents.h" nogil:
    const float GF_GAIN_UNIT
    Py_ssize_t gf_best_parent(const float *with_marker, const float *unexplained, int32_t count, int32_t *gains)
    void gf_take_parent(float *factors, Py_ssize_t count, Py_ssize_t step, Py_ssize_t best, float root, float ridge,
                        float *with_marker, float *unexplained)


def regress(const float[:, ::1] correlations, Py_ssize_t window, float ridge, double least_gain,
            uint16_t[:, ::1] lags, float[:, ::1] slopes, float[::1] left):
    """Fills the last three, which start as zeros, for the last `len(left)` markers of `correlations`.

    Only correlations within `window` of the diagonal are read. A parent must explain `least_gain` of what is left.
    """
    cdef Py_ssize_t row, marker, first, count, step, later, best, n_found, k
    cdef float root
    cdef double rest, part
    cdef float[::1] factors = np.empty(lags.shape[1] * window, np.float32)
    cdef float[::1] with_marker = np.empty(window, np.float32), unexplained = np.empty(window, np.float32)
    cdef int32_t[::1] gains = np.empty(window, np.int32)
    with nogil:
        for row in range(left.shape[0]):
            marker = correlations.shape[0] - left.shape[0] + row
            count = min(window, marker)
            first, rest, n_found = marker - count, 1, 0
            for k in range(count):
                with_marker[k] = correlations[marker, first + k]
            for k in range(count):
                unexplained[k] = 1 + ridge
            for step in range(min(lags.shape[1], count)):
                best = gf_best_parent(&with_marker[0], &unexplained[0], count, &gains[0])
                if gains[best] * GF_GAIN_UNIT <= least_gain * max(rest, 0.0):
                    break
                root = sqrtf(unexplained[best])
                part = with_marker[best] / root
                lags[row, step], slopes[row, step] = count - best, part
                rest -= part * part
                n_found += 1
                memcpy(&factors[step * count], &correlations[first + best, first], count * sizeof(float))
                factors[step * count + best] += ridge
                gf_take_parent(&factors[0], count, step, best, root, ridge, &with_marker[0], &unexplained[0])
            left[row] = max(rest, ridge)
            # Back substitution turns the parts into slopes.
            for step in range(n_found - 1, -1, -1):
                part = slopes[row, step]
                for later in range(step + 1, n_found):
                    part -= factors[(step + 1) * count - lags[row, later]] * slopes[row, later]
                slopes[row, step] = part / factors[(step + 1) * count - lags[row, step]]
