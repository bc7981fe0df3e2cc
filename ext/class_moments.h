/* Loops over the features, for their class means. Each feature's sums are in the order of the samples. */
#ifndef GF_CLASS_MOMENTS_H
#define GF_CLASS_MOMENTS_H

#include <stddef.h>

#include "dispatch.h"

#define GF_CENTRING(type)                                                                                             \
    GF_CLONES static void gf_add_row_##type(double *restrict out, const type *row, const double *origin,              \
                                            ptrdiff_t n) {                                                            \
        for (ptrdiff_t j = 0; j < n; j++) out[j] += row[j] - origin[j];                                               \
    }                                                                                                                 \
    GF_CLONES static void gf_deviations_##type(float *restrict out, double *restrict squares, const type *row,        \
                                               const double *means, ptrdiff_t n) {                                    \
        for (ptrdiff_t j = 0; j < n; j++) {                                                                           \
            const double deviation = row[j] - means[j];                                                               \
            out[j] = (float)deviation, squares[j] += deviation * deviation;                                           \
        }                                                                                                             \
    }
GF_CENTRING(float)
GF_CENTRING(double)

#endif
