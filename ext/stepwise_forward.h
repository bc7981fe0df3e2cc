/* Loops over the features, for forward selection. Each feature's sums are in the order of the samples. */
#ifndef GF_STEPWISE_FORWARD_H
#define GF_STEPWISE_FORWARD_H

#include <stddef.h>

#include "dispatch.h"

/* The products of one column of `rows` with every column. */
GF_CLONES static void gf_combine(float *restrict out, const float *rows, ptrdiff_t n_rows, ptrdiff_t n,
                                 ptrdiff_t column) {
    for (ptrdiff_t j = 0; j < n; j++) out[j] = 0;
    ptrdiff_t i = 0;
    for (; i + 4 <= n_rows; i += 4) {
        const float *a = rows + i * n, *b = a + n, *c = b + n, *d = c + n;
        const float p = a[column], q = b[column], r = c[column], s = d[column];
        for (ptrdiff_t j = 0; j < n; j++) out[j] += (p * a[j] + q * b[j]) + (r * c[j] + s * d[j]);
    }
    for (; i < n_rows; i++) {
        const float *a = rows + i * n, p = a[column];
        for (ptrdiff_t j = 0; j < n; j++) out[j] += p * a[j];
    }
}

/* A new row of the Cholesky factor, and what it leaves of each feature's variance and contrast. */
GF_CLONES static void gf_eliminate(float *restrict row, const float *products, const float *earlier,
                                   const double *scales, double factor, double root, double pivot, double ridge,
                                   double *restrict schur, double *restrict contrast, ptrdiff_t n) {
    const double inverse = 1 / root;
    for (ptrdiff_t j = 0; j < n; j++) {
        const double entry = (products[j] * scales[j] * factor - earlier[j]) * inverse, left = schur[j] - entry * entry;
        row[j] = (float)entry, contrast[j] -= entry * pivot, schur[j] = left > ridge ? left : ridge;
    }
}

#endif
