# module: genoframe.matrix._loops
"""Calls at two bits, coded as in PLINK's .bed, and the moments of columns."""

import numpy as np

from cython cimport floating
from libc.stdint cimport int8_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

cdef extern from "matrix_loops.h" nogil:
    void gf_expand(const uint8_t *packed, Py_ssize_t n_bytes, const int8_t *table, int8_t *out)
    void gf_pack(const int8_t *calls, Py_ssize_t n_bytes, uint8_t *out)
    void gf_count_codes(const uint8_t *packed, Py_ssize_t n_bytes, int64_t *counts)
    void gf_transpose(const int8_t *values, Py_ssize_t stride, Py_ssize_t n_rows, Py_ssize_t n_columns, int8_t *out,
                      Py_ssize_t out_stride)
    void gf_turn_calls(uint64_t *words, Py_ssize_t n_columns)
    void gf_add_moments_float_1(const float *rows, Py_ssize_t n, double *out, Py_ssize_t stride)
    void gf_add_moments_float_4(const float *rows, Py_ssize_t n, double *out, Py_ssize_t stride)
    void gf_add_moments_double_1(const double *rows, Py_ssize_t n, double *out, Py_ssize_t stride)
    void gf_add_moments_double_4(const double *rows, Py_ssize_t n, double *out, Py_ssize_t stride)

cdef enum:
    STRIP = 64
    WORD = 32  # The calls in 64 bits.

# The four calls of each byte.
cdef const int8_t[:, ::1] CALLS = np.array([2, -127, 1, 0], np.int8)[np.arange(256)[:, None] >> np.arange(0, 8, 2) & 3]


cdef inline void read_calls(const uint8_t *packed, Py_ssize_t n_bytes, const Py_ssize_t *rows, Py_ssize_t n_rows,
                            bint is_run, int8_t *scratch, int8_t *out) noexcept nogil:
    cdef Py_ssize_t i
    if is_run:
        gf_expand(packed + rows[0] // 4, (rows[0] % 4 + n_rows + 3) // 4, &CALLS[0, 0], scratch)
        memcpy(out, scratch + rows[0] % 4, n_rows)
    elif n_rows < n_bytes // 2:
        for i in range(n_rows):
            out[i] = CALLS[packed[rows[i] >> 2], rows[i] & 3]
    else:
        gf_expand(packed, n_bytes, &CALLS[0, 0], scratch)
        for i in range(n_rows):
            out[i] = scratch[rows[i]]


def unpack(const uint8_t[:, ::1] packed, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] columns, bint is_run,
           int8_t[:, :] out):
    cdef Py_ssize_t strip, j, count, n_rows = rows.shape[0], n_columns = columns.shape[0]
    cdef int8_t[::1] scratch = np.empty(4 * packed.shape[1], np.int8)
    cdef int8_t[:, ::1] lines = np.empty((STRIP, n_rows), np.int8)
    cdef bint by_column = out.strides[0] == 1
    with nogil:
        for strip in range((n_columns + STRIP - 1) // STRIP):
            count = min(STRIP, n_columns - strip * STRIP)
            for j in range(count):
                read_calls(&packed[columns[strip * STRIP + j], 0], packed.shape[1], &rows[0], n_rows, is_run,
                           &scratch[0], &out[0, strip * STRIP + j] if by_column else &lines[j, 0])
            if not by_column:
                gf_transpose(&lines[0, 0], n_rows, count, n_rows, &out[0, strip * STRIP], out.strides[0])


cdef select_by_words(const uint8_t[:, ::1] packed, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] columns,
                     uint8_t[:, ::1] out):
    """Once a strip of SNPs is turned over, a word holds all the calls of one sample, and moves them at once."""
    cdef Py_ssize_t strip, j, i, count, n_words = (packed.shape[1] + 7) // 8, n_out = out.shape[1] // 8
    # A last word of heterozygotes pads the rows.
    cdef uint64_t[::1] given = np.full(WORD * n_words + 1, 0xAAAAAAAAAAAAAAAA, np.uint64)
    cdef uint64_t[::1] chosen = np.empty(WORD * n_out, np.uint64)
    cdef Py_ssize_t[::1] places = np.full(WORD * n_out, WORD * n_words, np.intp)
    with nogil:
        for i in range(rows.shape[0]):
            places[i % WORD * n_out + i // WORD] = rows[i] % WORD * n_words + rows[i] // WORD
        for strip in range((columns.shape[0] + WORD - 1) // WORD):
            count = min(WORD, columns.shape[0] - strip * WORD)
            for j in range(count):
                memcpy(&given[j * n_words], &packed[columns[strip * WORD + j], 0], packed.shape[1])
            gf_turn_calls(&given[0], n_words)
            for i in range(WORD * n_out):
                chosen[i] = given[places[i]]
            gf_turn_calls(&chosen[0], n_out)
            memcpy(&out[strip * WORD, 0], &chosen[0], count * out.shape[1])


def select(const uint8_t[:, ::1] packed, const Py_ssize_t[::1] rows, const Py_ssize_t[::1] columns, bint is_run,
           uint8_t[:, ::1] out):
    if not is_run and rows.shape[0] >= packed.shape[1] // 8:
        return select_by_words(packed, rows, columns, out)
    cdef Py_ssize_t j, n_rows = rows.shape[0], whole = rows.shape[0] // 4 if is_run and rows[0] == 0 else 0
    cdef int8_t[::1] scratch = np.empty(4 * packed.shape[1], np.int8), line = np.ones(4 * out.shape[1], np.int8)
    with nogil:
        for j in range(columns.shape[0]):
            memcpy(&out[j, 0], &packed[columns[j], 0], whole)
            if n_rows > 4 * whole:
                read_calls(&packed[columns[j], 0], packed.shape[1], &rows[4 * whole], n_rows - 4 * whole, is_run,
                           &scratch[0], &line[0])
            gf_pack(&line[0], out.shape[1] - whole, &out[j, 0] + whole)


def pack(const int8_t[:, :] calls, uint8_t[:, ::1] out):
    cdef Py_ssize_t strip, j, count, n_rows = calls.shape[0], n_columns = calls.shape[1]
    cdef int8_t[:, ::1] lines = np.ones((STRIP, 4 * out.shape[1]), np.int8)
    cdef bint by_column = calls.strides[0] == 1
    with nogil:
        for strip in range((n_columns + STRIP - 1) // STRIP):
            count = min(STRIP, n_columns - strip * STRIP)
            if not by_column:
                gf_transpose(&calls[0, strip * STRIP], calls.strides[0], n_rows, count, &lines[0, 0], lines.shape[1])
            for j in range(count):
                if by_column:
                    memcpy(&lines[j, 0], &calls[0, strip * STRIP + j], n_rows)
                gf_pack(&lines[j, 0], out.shape[1], &out[strip * STRIP + j, 0])


def count_codes(const uint8_t[:, ::1] packed, int64_t[:, ::1] counts):
    cdef Py_ssize_t j
    with nogil:
        for j in range(packed.shape[0]):
            gf_count_codes(&packed[j, 0], packed.shape[1], &counts[j, 0])


def add_moments(const floating[:, ::1] values, double[:, :] moments):
    cdef Py_ssize_t i = 0, n = values.shape[1], stride = moments.strides[0] // sizeof(double)
    cdef bint has_four
    with nogil:
        while n and i < values.shape[0]:
            has_four = i + 4 <= values.shape[0]
            if floating is float:
                if has_four:
                    gf_add_moments_float_4(&values[i, 0], n, &moments[0, 0], stride)
                else:
                    gf_add_moments_float_1(&values[i, 0], n, &moments[0, 0], stride)
            elif has_four:
                gf_add_moments_double_4(&values[i, 0], n, &moments[0, 0], stride)
            else:
                gf_add_moments_double_1(&values[i, 0], n, &moments[0, 0], stride)
            i += 4 if has_four else 1
