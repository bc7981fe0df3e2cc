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
