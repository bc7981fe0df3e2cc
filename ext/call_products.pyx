# module: genoframe_plugins.regression._products
"""Products of rows of genotype calls."""

from libc.stdint cimport int8_t

cdef extern from "call_products.h" nogil:
    enum:
        GF_GROUP
        GF_WORD
    bint gf_has_avx2()
    void gf_add_products(const int8_t *a, const int8_t *b, Py_ssize_t width, const double *a_offsets,
                         const double *b_offsets, Py_ssize_t n_a, Py_ssize_t n_b, double *out, Py_ssize_t out_stride)

GROUP, WORD, IS_AVAILABLE = GF_GROUP, GF_WORD, gf_has_avx2()


def add_products(const int8_t[:, ::1] a, const int8_t[:, ::1] b, const double[::1] a_offsets,
                 const double[::1] b_offsets, double[:, :] out):
    """out += a b' less each row's offset. `a` and `b` are padded with zeros to whole groups of rows and whole words."""
    with nogil:
        gf_add_products(&a[0, 0], &b[0, 0], a.shape[1], &a_offsets[0], &b_offsets[0], out.shape[0], out.shape[1],
                        &out[0, 0], out.strides[0] // sizeof(double))
