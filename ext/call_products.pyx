# module: genoframe_plugins.shared.linear._products
"""Products of packed genotype calls."""

import numpy as np

from cython cimport floating
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

cdef extern from "call_products.h" nogil:
    enum:
        GF_PANEL
        GF_RUN
        GF_VECTORS
        GF_WORD
    bint gf_has_avx2()
    int __builtin_ctzll(uint64_t word)
    double gf_dot_centred(const uint8_t *calls, Py_ssize_t n_bytes, const double *table, double shift,
                          const double *weights)
    void gf_add_centred(const uint8_t *calls, Py_ssize_t n_bytes, const double *table, double shift, double effect,
                        double *scores)
    void gf_centre_double(const uint8_t *calls, Py_ssize_t n_bytes, const double *table, double shift, double *out)
    void gf_centre_float(const uint8_t *calls, Py_ssize_t n_bytes, const double *table, double shift, float *out)
    void gf_add_terms(const uint32_t *words, Py_ssize_t step, Py_ssize_t n_words, const float *terms, float *sums)
    void gf_remove_gaps(const uint8_t *calls, Py_ssize_t n_bytes, const float *weights, Py_ssize_t count, float *totals)
    void gf_lay_out_panel(const uint8_t *calls, Py_ssize_t n_runs, uint8_t *out)
    uint64_t gf_gaps(const uint8_t *calls)
    void gf_multiply_panels(const uint8_t *a, const uint8_t *b, Py_ssize_t n_runs, float *out)
    void gf_sum_levels(const uint8_t *calls, const int32_t *snps, Py_ssize_t count, const float *levels, float *out)

cdef extern from "matrix_loops.h" nogil:
    void gf_turn_calls(uint64_t *words, Py_ssize_t n_columns)

cdef enum:
    WIDTH = 64

PANEL, RUN, VECTORS, IS_AVAILABLE = GF_PANEL, GF_RUN, GF_VECTORS, gf_has_avx2()

_codes = np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3
_signs = np.array([1, 0, 0, -1])[_codes]
cdef const double[:, ::1] CENTRED = np.c_[_signs, _codes != 1].astype(float)


def dot(const uint8_t[:, ::1] calls, const double[::1] shifts, const double[:, ::1] weights, double[:, ::1] out):
    cdef Py_ssize_t j, k
    with nogil:
        for k in range(weights.shape[0]):
            for j in range(calls.shape[0]):
                out[k, j] = gf_dot_centred(&calls[j, 0], calls.shape[1], &CENTRED[0, 0], shifts[j], &weights[k, 0])


def sum_known(const uint8_t[:, ::1] calls, const float[:, ::1] weights, float[:, ::1] totals):
    """Each SNP's row of `totals` starts as the sums of all the weights, and ends as those of its known calls."""
    cdef Py_ssize_t j
    with nogil:
        for j in range(calls.shape[0]):
            gf_remove_gaps(&calls[j, 0], calls.shape[1], &weights[0, 0], weights.shape[1], &totals[j, 0])


def add_terms(const uint32_t[:, :] words, const float[:, :, ::1] terms, float[:, ::1] sums):
    """To `sums[j]`, adds `terms[i, code]` for each call i down column j of the words. A term has VECTORS values."""
    cdef Py_ssize_t row
    with nogil:
        for row in range(words.shape[0]):
            gf_add_terms(&words[row, 0], words.strides[1] // 4, words.shape[1], &terms[row * GF_WORD, 0, 0],
                         &sums[0, 0])


def turn(uint64_t[:, :, ::1] strips):
    """Each strip has 32 SNPs. Afterwards its word [i, j] has the calls of sample i + 32 j."""
    cdef Py_ssize_t strip
    with nogil:
        for strip in range(strips.shape[0]):
            gf_turn_calls(&strips[strip, 0, 0], strips.shape[2])


def add(const uint8_t[:, ::1] calls, const double[::1] shifts, const double[:, :] effects, double[:, ::1] scores):
    cdef Py_ssize_t j, k
    with nogil:
        for k in range(scores.shape[0]):
            for j in range(calls.shape[0]):
                gf_add_centred(&calls[j, 0], calls.shape[1], &CENTRED[0, 0], shifts[j], effects[j, k], &scores[k, 0])


def centre(const uint8_t[:, ::1] calls, const double[::1] shifts, floating[:, ::1] out):
    cdef Py_ssize_t j
    with nogil:
        for j in range(calls.shape[0]):
            if floating is float:
                gf_centre_float(&calls[j, 0], calls.shape[1], &CENTRED[0, 0], shifts[j], &out[j, 0])
            else:
                gf_centre_double(&calls[j, 0], calls.shape[1], &CENTRED[0, 0], shifts[j], &out[j, 0])


def arrange(const uint8_t[:, ::1] calls, Py_ssize_t panel, uint8_t[:, ::1] own, uint8_t[:, ::1] pairs):
    """One panel's calls into `own`, which is padded with heterozygotes, and into any `pairs` as products read them."""
    cdef Py_ssize_t j
    cdef bint has_pairs = pairs is not None
    with nogil:
        for j in range(calls.shape[0]):
            memcpy(&own[j, 0], &calls[j, panel * (WIDTH // 4)], WIDTH // 4)
        if has_pairs:
            gf_lay_out_panel(&own[0, 0], pairs.shape[0] // GF_RUN, &pairs[0, 0])


def list_gaps(const uint8_t[:, ::1] own, int64_t[::1] ends, int32_t[::1] snps):
    """Moves each sample's end on by its missing calls; with `snps`, it writes them there."""
    cdef Py_ssize_t j, half, sample
    cdef uint64_t gaps
    cdef bint writes = snps is not None
    with nogil:
        for j in range(own.shape[0]):
            for half in range(2):
                gaps = gf_gaps(&own[j, 8 * half])
                while gaps:
                    sample = 32 * half + __builtin_ctzll(gaps) // 2
                    if writes:
                        snps[ends[sample]] = j
                    ends[sample] += 1
                    gaps &= gaps - 1


def add_panels(const uint8_t[:, :, ::1] pairs, const uint8_t[:, :, ::1] own, const int64_t[::1] starts,
               const int32_t[::1] snps, const float[:, ::1] levels, Py_ssize_t a, double[:, ::1] out):
    """Adds to panel a's rows, from the diagonal on: any `pairs`' products, and the levels at the missing calls."""
    cdef Py_ssize_t b, i, j, sample, n = out.shape[0]
    cdef float products[WIDTH][WIDTH]
    cdef float across[WIDTH][WIDTH]
    cdef float down[WIDTH][WIDTH]
    cdef bint has_pairs = pairs is not None
    with nogil:
        memset(products, 0, sizeof(products))
        for b in range(a, own.shape[0]):
            if has_pairs:
                gf_multiply_panels(&pairs[a, 0, 0], &pairs[b, 0, 0], pairs.shape[1] // GF_RUN, products[0])
            for i in range(WIDTH):
                sample = a * WIDTH + i
                gf_sum_levels(&own[b, 0, 0], &snps[0] + starts[sample], starts[sample + 1] - starts[sample],
                              &levels[0, 0], across[i])
            for i in range(WIDTH):
                sample = b * WIDTH + i
                gf_sum_levels(&own[a, 0, 0], &snps[0] + starts[sample], starts[sample + 1] - starts[sample],
                              &levels[0, 0], down[i])
            for i in range(min(WIDTH, n - a * WIDTH)):
                for j in range(min(WIDTH, n - b * WIDTH)):
                    out[a * WIDTH + i, b * WIDTH + j] += <double> products[i][j] + (across[i][j] + down[j][i])
