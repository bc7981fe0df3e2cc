/* Products of genotype calls at two bits, coded as in a .bed file. A call counts as s = copies - 1, or 0 if missing. */
#ifndef GF_CALL_PRODUCTS_H
#define GF_CALL_PRODUCTS_H

#include <stddef.h>
#include <string.h>

#include "dispatch.h"

/* Samples come in panels, and pairs of SNPs in runs: a byte gains at most 4 for a pair, so it holds 63 of them. */
enum { GF_PANEL = 64, GF_RUN = 63 };

typedef double gf_four __attribute__((vector_size(32), aligned(8)));

/* `table` has, for each byte, s of its four calls and then 1 for each that is known. `shift` is the mean less 1. */
#define GF_CENTRED(byte) (((const gf_four *)table)[2 * (byte)] - shift * ((const gf_four *)table)[2 * (byte) + 1])

GF_CLONES static double gf_dot_by_table(const uint8_t *calls, ptrdiff_t n_bytes, const double *table, double shift,
                                        const double *weights) {
    gf_four sums[4] = {{0}};
    for (ptrdiff_t at = 0; at < n_bytes; at += 4)
        for (int k = 0; k < 4; k++) sums[k] += GF_CENTRED(calls[at + k]) * ((const gf_four *)weights)[at + k];
    const gf_four sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

GF_CLONES static void gf_add_by_table(const uint8_t *calls, ptrdiff_t n_bytes, const double *table, double shift,
                                      double effect, double *restrict scores) {
    for (ptrdiff_t at = 0; at < n_bytes; at++) ((gf_four *)scores)[at] += GF_CENTRED(calls[at]) * effect;
}

typedef float gf_four_floats __attribute__((vector_size(16), aligned(4)));

GF_CLONES static void gf_centre_double(const uint8_t *calls, ptrdiff_t n_bytes, const double *table, double shift,
                                       double *restrict out) {
    for (ptrdiff_t at = 0; at < n_bytes; at++) ((gf_four *)out)[at] = GF_CENTRED(calls[at]);
}

GF_CLONES static void gf_centre_float(const uint8_t *calls, ptrdiff_t n_bytes, const double *table, double shift,
                                      float *restrict out) {
    for (ptrdiff_t at = 0; at < n_bytes; at++)
        ((gf_four_floats *)out)[at] = __builtin_convertvector(GF_CENTRED(calls[at]), gf_four_floats);
}

/* The lowest of each missing call's two bits. */
static inline uint64_t gf_gaps(const uint8_t *calls) {
    uint64_t word;
    memcpy(&word, calls, 8);
    return word & ~(word >> 1) & 0x5555555555555555;
}

/* A short loop that the compiler is to turn into vectors, which it does badly once it has unrolled it. */
#define GF_ROLLED(index, count) _Pragma("GCC unroll 1") for (int index = 0; index < (count); index++)

/* Many vectors are taken 16 at a time, and so are calls: a word has 16 samples of one SNP, or 16 SNPs of one sample. */
enum { GF_VECTORS = 16, GF_WORD = 16 };

/* For each call of each word, adds `terms[its place][its code]` to the word's sums. One look-up serves four calls. */
GF_CLONES static void gf_add_terms(const uint32_t *words, ptrdiff_t step, ptrdiff_t n_words, const float *terms,
                                   float *restrict sums) {
    /* The spare rows keep the tables' common rows from competing for the same places in the cache. */
    float tables[4][256 + 21][GF_VECTORS] __attribute__((aligned(64))), halves[2][16][GF_VECTORS];
    for (int byte = 0; byte < 4; byte++) {
        for (int half = 0; half < 2; half++, terms += 8 * GF_VECTORS)
            for (int codes = 0; codes < 16; codes++) {
                const float *first = terms + (codes & 3) * GF_VECTORS, *second = terms + (4 + codes / 4) * GF_VECTORS;
                GF_ROLLED(k, GF_VECTORS) halves[half][codes][k] = first[k] + second[k];
            }
        for (int high = 0; high < 16; high++)
            for (int low = 0; low < 16; low++)
                GF_ROLLED(k, GF_VECTORS) tables[byte][16 * high + low][k] = halves[0][low][k] + halves[1][high][k];
    }
    for (ptrdiff_t j = 0; j < n_words; j++, words += step, sums += GF_VECTORS) {
        const float *a = tables[0][*words & 255], *b = tables[1][*words >> 8 & 255];
        const float *c = tables[2][*words >> 16 & 255], *d = tables[3][*words >> 24];
        GF_ROLLED(k, GF_VECTORS) sums[k] += (a[k] + b[k]) + (c[k] + d[k]);
    }
}

/* Takes the weights of a SNP's missing calls off the `totals` of all the samples. */
GF_CLONES static void gf_remove_gaps(const uint8_t *calls, ptrdiff_t n_bytes, const float *weights, ptrdiff_t count,
                                     float *restrict totals) {
    for (ptrdiff_t at = 0; at < n_bytes; at += 8)
        for (uint64_t gaps = gf_gaps(calls + at); gaps; gaps &= gaps - 1) {
            const float *own = weights + (4 * at + __builtin_ctzll(gaps) / 2) * count;
            for (ptrdiff_t k = 0; k < count; k++) totals[k] -= own[k];
        }
}

#ifdef GF_AVX512
#include "call_products_avx512.h"
#define GF_WIDEST(avx512, other) (gf_has_avx512() ? avx512 : other)
#else
#define GF_WIDEST(avx512, other) other
#endif

/* A SNP's centred calls times the samples' weights; and those calls times its effect, added to their scores. */
#define gf_dot_centred GF_WIDEST(gf_dot_avx512, gf_dot_by_table)
#define gf_add_centred GF_WIDEST(gf_add_avx512, gf_add_by_table)

#ifdef GF_AVX2
#include "call_products_avx2.h"
/* Writes a panel's runs of calls as `gf_multiply_panels` reads them, in at most 4 bits each. */
#define gf_lay_out_panel GF_WIDEST(gf_lay_out_panel_avx512, gf_lay_out_panel_avx2)
/* out[i][j] = the sum of s s over the SNPs, for the samples i and j of two panels. */
#define gf_multiply_panels GF_WIDEST(gf_multiply_panels_avx512, gf_multiply_panels_avx2)
/* For each of a panel's samples, the sum over some SNPs of the level of its code. */
#define gf_sum_levels GF_WIDEST(gf_sum_levels_avx512, gf_sum_levels_avx2)
#else
/* Never called: without AVX2, BLAS multiplies floats. */
#define gf_lay_out_panel(calls, n_runs, out)
#define gf_multiply_panels(a, b, n_runs, out)
#define gf_sum_levels(calls, snps, count, levels, out)
#endif

#endif
