# module: genoframe_plugins.discriminant._forward
"""The sums of forward selection for a discriminant."""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport uint8_t

cdef extern from "stepwise_forward.h" nogil:
    void gf_combine(float *out, const float *rows, Py_ssize_t n_rows, Py_ssize_t n, Py_ssize_t column)
    void gf_eliminate(float *row, const float *products, const float *earlier, const double *scales, double factor,
                      double root, double pivot, double ridge, double *schur, double *contrast, Py_ssize_t n)


def advance(const float[:, ::1] residuals, const double[::1] scales, uint8_t[::1] allowed, float[:, ::1] factor,
            Py_ssize_t[::1] chosen, Py_ssize_t size, double[::1] schur, double[::1] contrast, double ridge,
            double tolerance):
    cdef Py_ssize_t j, best, n = schur.shape[0]
    cdef double top, root
    with nogil:
        while size < chosen.shape[0]:
            best, top = -1, -INFINITY
            for j in range(n):
                if contrast[j] * contrast[j] > top * schur[j] and allowed[j]:
                    top = contrast[j] * contrast[j] / schur[j]
            for j in range(n):
                if contrast[j] * contrast[j] >= top * (1 - tolerance) * schur[j] and allowed[j]:
                    best = j
                    break
            if best < 0:
                break
            root = sqrt(schur[best])
            gf_combine(&factor[size + 1, 0], &residuals[0, 0], residuals.shape[0], n, best)
            gf_combine(&factor[size + 2, 0], &factor[0, 0], size, n, best)
            gf_eliminate(&factor[size, 0], &factor[size + 1, 0], &factor[size + 2, 0], &scales[0], scales[best], root,
                         contrast[best] / root, ridge, &schur[0], &contrast[0], n)
            chosen[size], allowed[best] = best, 0
            size += 1
    return size
