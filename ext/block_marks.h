/* Marks on the SNPs that a sweep visits, a byte for each. These vector loops let the sampler skip all the others.
 *
 * A chance is drawn with 16 random bits. Arrays of states and marks have an entry after the last SNP.
 */
#ifndef GF_BLOCK_MARKS_H
#define GF_BLOCK_MARKS_H

#include <string.h>

#include "block_random.h"
#include "dispatch.h"

enum { GF_CHANCES = 1 << 16 };

/* The first marked SNP from j on, or n_snps. */
static inline ptrdiff_t gf_next_mark(const uint8_t *marks, ptrdiff_t j, ptrdiff_t n_snps) {
    const uint8_t *found = j < n_snps ? memchr(marks + j, 1, n_snps - j) : NULL;
    return found ? found - marks : n_snps;
}

/* Each SNP that is included or comes before one that is, and any other with the chance (rate + 1) / GF_CHANCES. */
GF_CLONES static void gf_mark_snps(const uint16_t *draws, const uint16_t *rates, const uint8_t *included,
                                   uint8_t *restrict marks, ptrdiff_t n_snps) {
    for (ptrdiff_t j = 0; j < n_snps; j++) marks[j] = (draws[j] <= rates[j]) | included[j] | included[j + 1];
}

/* The first SNP of each segment that is included, and of any other with that chance. */
GF_CLONES static void gf_mark_segments(const uint16_t *draws, const uint16_t *rates, const uint8_t *included,
                                       const uint8_t *cuts, uint8_t *restrict marks, ptrdiff_t n_snps) {
    for (ptrdiff_t j = 0; j < n_snps; j++) marks[j] = ((draws[j] <= rates[j]) | included[j]) & cuts[j];
}

/* The SNPs at which the prior chose afresh, and their number. A fresh choice keeps a state of 0 with the chance
 * `keep_out`, and one of 1 with `keep_in`. */
GF_CLONES static ptrdiff_t gf_mark_cuts(const uint16_t *draws, const double *stay, const uint8_t *included,
                                        float keep_out, float keep_in, uint8_t *restrict cuts, ptrdiff_t n_snps) {
    int32_t count = cuts[0] = 1;
    for (ptrdiff_t j = 1; j < n_snps; j++) {
        float copied = (float)stay[j], afresh = (1 - copied) * (included[j] ? keep_in : keep_out);
        cuts[j] = ((draws[j] + 0.5f) * (afresh + copied) <= afresh * GF_CHANCES) | (included[j] ^ included[j - 1]);
        count += cuts[j];
    }
    return count;
}

#endif
