/* Calls at two bits: 0 is two copies, 1 is missing, 2 is one copy and 3 is none. The first call is in the low bits. */
#ifndef GF_MATRIX_LOOPS_H
#define GF_MATRIX_LOOPS_H

#include <stddef.h>
#include <string.h>

#include "dispatch.h"

static inline void gf_expand(const uint8_t *packed, ptrdiff_t n_bytes, const int8_t *table, int8_t *out) {
    for (ptrdiff_t i = 0; i < n_bytes; i++) memcpy(out + 4 * i, table + 4 * packed[i], 4);
}

GF_CLONES static void gf_pack(const int8_t *restrict calls, ptrdiff_t n_bytes, uint8_t *restrict out) {
    for (ptrdiff_t i = 0; i < n_bytes; i++) {
        uint32_t four;
        memcpy(&four, calls + 4 * i, 4);
        /* A missing call is 0x81. */
        const uint32_t missing = four >> 7 & 0x01010101, two = four >> 1 & 0x01010101, odd = four & 0x01010101;
        const uint32_t codes = ((two | missing) ^ 0x01010101) << 1 | (((two | odd) ^ 0x01010101) | missing);
        out[i] = (uint8_t)(codes | codes >> 6 | codes >> 12 | codes >> 18);
    }
}

/* The counts of no copy, of two copies and of missing calls, in whole 64-bit words. */
GF_CLONES static void gf_count_codes(const uint8_t *packed, ptrdiff_t n_bytes, int64_t *counts) {
    int64_t both = 0, low = 0, high = 0;
    for (ptrdiff_t at = 0; at < n_bytes; at += 8) {
        uint64_t word;
        memcpy(&word, packed + at, 8);
        both += __builtin_popcountll(word & word >> 1 & 0x5555555555555555);
        low += __builtin_popcountll(word & 0x5555555555555555);
        high += __builtin_popcountll(word & 0xAAAAAAAAAAAAAAAA);
    }
    counts[0] = both, counts[1] = 4 * n_bytes - (low + high - both), counts[2] = low - both;
}

/* Squares of eight bytes are turned over within words, by swapping ever larger parts. */
static void gf_transpose(const int8_t *values, ptrdiff_t stride, ptrdiff_t n_rows, ptrdiff_t n_columns, int8_t *out,
                         ptrdiff_t out_stride) {
    static const uint64_t masks[3] = {0x00FF00FF00FF00FF, 0x0000FFFF0000FFFF, 0x00000000FFFFFFFF};
    for (ptrdiff_t band = 0; band < n_rows; band += 64)
        for (ptrdiff_t j = 0; j < n_columns; j += 8)
            for (ptrdiff_t i = band; i < n_rows && i < band + 64; i += 8) {
                if (i + 8 > n_rows || j + 8 > n_columns) {
                    for (ptrdiff_t row = i; row < n_rows && row < i + 8; row++)
                        for (ptrdiff_t column = j; column < n_columns && column < j + 8; column++)
                            out[column * out_stride + row] = values[row * stride + column];
                    continue;
                }
                uint64_t words[8];
                for (int k = 0; k < 8; k++) memcpy(words + k, values + (i + k) * stride + j, 8);
                for (int level = 0; level < 3; level++)
                    for (int k = 0, step = 1 << level; k < 8; k++)
                        if (!(k & step)) {
                            const uint64_t moved = (words[k] >> 8 * step ^ words[k + step]) & masks[level];
                            words[k] ^= moved << 8 * step, words[k + step] ^= moved;
                        }
                for (int k = 0; k < 8; k++) memcpy(out + (j + k) * out_stride + i, words + k, 8);
            }
}

/* Turns over squares of 32 by 32 calls, one for each column of `words`, by swapping ever smaller parts. */
GF_CLONES static void gf_turn_calls(uint64_t *words, ptrdiff_t n_columns) {
    uint64_t mask = 0x00000000FFFFFFFF;
    for (int step = 16; step; mask ^= mask << step, step /= 2)
        for (int row = 0; row < 32; row++) {
            if (row & step) continue;
            uint64_t *first = words + row * n_columns, *second = first + step * n_columns;
            GF_INDEPENDENT for (ptrdiff_t at = 0; at < n_columns; at++) {
                const uint64_t moved = (first[at] >> 2 * step ^ second[at]) & mask;
                first[at] ^= moved << 2 * step, second[at] ^= moved;
            }
        }
}

/* The rows of `moments` are the origin, the count, the sum, the sum of squares, the least and the greatest. */
#define GF_ADD_MOMENTS(type, n_rows)                                                                                  \
    GF_CLONES static void gf_add_moments_##type##_##n_rows(const type *restrict rows, ptrdiff_t n,                    \
                                                           double *moments, ptrdiff_t stride) {                       \
        const double *origins = moments;                                                                              \
        double *counts = moments + stride, *sums = counts + stride, *squares = sums + stride;                         \
        double *lows = squares + stride, *highs = lows + stride;                                                      \
        GF_INDEPENDENT for (ptrdiff_t j = 0; j < n; j++) {                                                            \
            double count = counts[j], sum = sums[j], square = squares[j], low = lows[j], high = highs[j];             \
            for (int i = 0; i < n_rows; i++) {                                                                        \
                const double value = rows[i * n + j], offset = value - origins[j];                                    \
                const double deviation = value == value ? offset : 0;                                                 \
                count += value == value ? 1.0 : 0.0, sum += deviation, square += deviation * deviation;               \
                low = value < low ? value : low, high = value > high ? value : high;                                  \
            }                                                                                                         \
            counts[j] = count, sums[j] = sum, squares[j] = square, lows[j] = low, highs[j] = high;                    \
        }                                                                                                             \
    }
GF_ADD_MOMENTS(float, 1)
GF_ADD_MOMENTS(float, 4)
GF_ADD_MOMENTS(double, 1)
GF_ADD_MOMENTS(double, 4)

#endif
