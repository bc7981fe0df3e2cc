/* The steps of forward selection among a marker's candidate parents, from their correlations. */
#ifndef GF_LINKAGE_PARENTS_H
#define GF_LINKAGE_PARENTS_H

#include <stddef.h>

#include "dispatch.h"

/* Gains are compared in these units, which keeps the choice among equals the same whichever allele is counted. */
#define GF_GAIN_UNIT 1e-5f

/* The candidate that would explain the most of the marker. Of equals it is the last, which is the nearest. */
GF_CLONES static ptrdiff_t gf_best_parent(const float *with_marker, const float *unexplained, int32_t count,
                                          int32_t *restrict gains) {
    int32_t most = 0, best = 0;
    for (int32_t k = 0; k < count; k++) {
        gains[k] = (int32_t)(with_marker[k] * with_marker[k] / (unexplained[k] * GF_GAIN_UNIT) + 0.5f);
        most = gains[k] > most ? gains[k] : most;
    }
    for (int32_t k = 0; k < count; k++) {
        const int32_t place = k & -(gains[k] == most);
        best = place > best ? place : best;
    }
    return best;
}

/* Row `step` of the Cholesky factor holds the new parent's correlations. It is finished, and taken off the rest. */
GF_CLONES static void gf_take_parent(float *factors, ptrdiff_t count, ptrdiff_t step, ptrdiff_t best, float root,
                                     float ridge, float *restrict with_marker, float *restrict unexplained) {
    float *row = factors + step * count;
    const float part = with_marker[best] / root, scale = 1 / root;
    for (ptrdiff_t earlier = 0; earlier < step; earlier++) {
        const float *other = factors + earlier * count, shared = other[best];
        GF_INDEPENDENT for (ptrdiff_t k = 0; k < count; k++) row[k] -= shared * other[k];
    }
    for (ptrdiff_t k = 0; k < count; k++) {
        row[k] *= scale;
        with_marker[k] -= row[k] * part;
        const float left = unexplained[k] - row[k] * row[k];
        unexplained[k] = left > ridge ? left : ridge;
    }
}

#endif
