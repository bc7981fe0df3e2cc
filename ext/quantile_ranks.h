/* The moments of columns whose values are looked up by rank. Each column's sums are in the order of the rows. */
#ifndef GF_QUANTILE_RANKS_H
#define GF_QUANTILE_RANKS_H

#include <stddef.h>

#include "dispatch.h"

#define GF_STREAMS 8 /* rows that are read side by side, since one alone leaves the processor waiting for memory */

/* The rows of `moments`: the origin, the sum of deviations from it, that of their squares, the least and greatest. */
GF_INLINE void gf_add_looked_up(const int32_t *codes, ptrdiff_t n, const ptrdiff_t *rows, int n_rows,
                                const float *restrict table, double *restrict moments) {
    GF_INDEPENDENT for (ptrdiff_t j = 0; j < n; j++) {
        double sum = moments[n + j], square = moments[2 * n + j];
        float low = (float)moments[3 * n + j], high = (float)moments[4 * n + j];
        GF_UNROLLED(i, n_rows) {
            const float value = table[codes[rows[i] * n + j]];
            const double deviation = value - moments[j];
            sum += deviation, square += deviation * deviation;
            low = value < low ? value : low, high = value > high ? value : high;
        }
        moments[n + j] = sum, moments[2 * n + j] = square, moments[3 * n + j] = low, moments[4 * n + j] = high;
    }
}

/* It has no clones, as the gathers of AVX-512 are slower than plain loads. */
static void gf_looked_up_moments(const int32_t *codes, ptrdiff_t n, const ptrdiff_t *rows, ptrdiff_t n_rows,
                                 const float *table, double *moments) {
    ptrdiff_t i = 0;
    for (; i + GF_STREAMS <= n_rows; i += GF_STREAMS) gf_add_looked_up(codes, n, rows + i, GF_STREAMS, table, moments);
    for (; i < n_rows; i++) gf_add_looked_up(codes, n, rows + i, 1, table, moments);
}

#endif
