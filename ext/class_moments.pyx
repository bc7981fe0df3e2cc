# module: genoframe_plugins.shared._moments
"""The class means of each feature, and the deviations from them."""

from cython cimport floating

cdef extern from "class_moments.h" nogil:
    void gf_add_row_float(double *out, const float *row, const double *origin, Py_ssize_t n)
    void gf_add_row_double(double *out, const double *row, const double *origin, Py_ssize_t n)
    void gf_deviations_float(float *out, double *squares, const float *row, const double *means, Py_ssize_t n)
    void gf_deviations_double(float *out, double *squares, const double *row, const double *means, Py_ssize_t n)


def centre(const floating[:, ::1] X, const Py_ssize_t[::1] codes, const double[::1] origin, const double[::1] counts,
           double[:, ::1] means, float[:, ::1] residuals, double[::1] squares):
    cdef Py_ssize_t i, j, n = X.shape[1]
    with nogil:
        for i in range(X.shape[0]):
            if floating is float:
                gf_add_row_float(&means[codes[i], 0], &X[i, 0], &origin[0], n)
            else:
                gf_add_row_double(&means[codes[i], 0], &X[i, 0], &origin[0], n)
        for i in range(means.shape[0]):
            for j in range(n):
                means[i, j] = means[i, j] / counts[i] + origin[j]
        for i in range(X.shape[0]):
            if floating is float:
                gf_deviations_float(&residuals[i, 0], &squares[0], &X[i, 0], &means[codes[i], 0], n)
            else:
                gf_deviations_double(&residuals[i, 0], &squares[0], &X[i, 0], &means[codes[i], 0], n)
