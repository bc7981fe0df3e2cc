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

GF_CLONES static double gf_dot_centred(const uint8_t *calls, ptrdiff_t n_bytes, const double *table, double shift,
                                       const double *weights) {
    gf_four sums[4] = {{0}};
    for (ptrdiff_t at = 0; at < n_bytes; at += 4)
        for (int k = 0; k < 4; k++) sums[k] += GF_CENTRED(calls[at + k]) * ((const gf_four *)weights)[at + k];
    const gf_four sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

GF_CLONES static void gf_add_centred(const uint8_t *calls, ptrdiff_t n_bytes, const double *table, double shift,
                                     double effect, double *restrict scores) {
    for (ptrdiff_t at = 0; at < n_bytes; at++) ((gf_four *)scores)[at] += GF_CENTRED(calls[at]) * effect;
}

static inline uint32_t gf_spread(uint32_t byte) { return (byte | byte << 6 | byte << 12 | byte << 18) & 0x03030303; }

/* One byte for each sample of a panel, with its codes at two SNPs. */
GF_CLONES static void gf_pair_codes(const uint8_t *first, const uint8_t *second, uint8_t *restrict out) {
    for (int at = 0; at < GF_PANEL / 4; at++) {
        const uint32_t codes = gf_spread(first[at]) | gf_spread(second[at]) << 2;
        memcpy(out + 4 * at, &codes, 4);
    }
}

/* The lowest of each missing call's two bits. */
static inline uint64_t gf_gaps(const uint8_t *calls) {
    uint64_t word;
    memcpy(&word, calls, 8);
    return word & ~(word >> 1) & 0x5555555555555555;
}

#ifdef GF_AVX2
#define GF_FOUR(index) _Pragma("GCC unroll 4") for (int index = 0; index < 4; index++)
#define GF_TWO(index) _Pragma("GCC unroll 2") for (int index = 0; index < 2; index++)
#define GF_LOOK_UP(sample, first, second)                                                                            \
    "movzbl " #sample "(%[a]), %k[code]; shl $4, %k[code]; vbroadcasti128 (%[tables],%[code]), %[table];"            \
    "vpshufb %[left], %[table], %[found]; vpaddb %[found], %" #first ", %" #first ";"                                \
    "vpshufb %[right], %[table], %[table]; vpaddb %[table], %" #second ", %" #second ";"

/* out[i][j] = the sum of s s over two panels. tables[x][y] is 2 more than that of a pair of SNPs with the codes x, y.
 * One shuffle looks up 64 products, which is more for each instruction than bit counts give without AVX-512. */
GF_TARGET_AVX2 static void gf_multiply_panels(const uint8_t *a, const uint8_t *b, ptrdiff_t n_runs,
                                              const uint8_t *tables, float *out) {
    /* Whole 16-bit lanes are summed, and their upper bytes apart. That gives the lower ones by subtraction. */
    union { __m256i wide[GF_PANEL][2][2]; uint16_t lanes[GF_PANEL][2][2][16]; } sums = {{{{{0}}}}};
    for (ptrdiff_t run = 0; run < n_runs; run++, a += GF_RUN * GF_PANEL, b += GF_RUN * GF_PANEL)
        for (int first = 0; first < GF_PANEL; first += 4) {
            __m256i bytes[4][2] = {{{0}}};
            const uint8_t *own = a + first, *others = b;
            __m256i left, right, table, found;
            size_t code;
            /* Written as instructions, because GCC otherwise copies every sum at every step. */
            __asm__(".p2align 5; 1: vmovdqu (%[b]), %[left]; vmovdqu 32(%[b]), %[right];"
                    GF_LOOK_UP(0, 0, 1) GF_LOOK_UP(1, 2, 3) GF_LOOK_UP(2, 4, 5) GF_LOOK_UP(3, 6, 7)
                    "add $64, %[a]; add $64, %[b]; cmp %[end], %[b]; jne 1b"
                    : "+x"(bytes[0][0]), "+x"(bytes[0][1]), "+x"(bytes[1][0]), "+x"(bytes[1][1]), "+x"(bytes[2][0]),
                      "+x"(bytes[2][1]), "+x"(bytes[3][0]), "+x"(bytes[3][1]), [a] "+&r"(own), [b] "+&r"(others),
                      [left] "=&x"(left), [right] "=&x"(right), [table] "=&x"(table), [found] "=&x"(found),
                      [code] "=&r"(code)
                    : [tables] "r"(tables), [end] "r"(b + GF_RUN * GF_PANEL)
                    : "cc", "memory");
            GF_FOUR(i) GF_TWO(j) {
                __m256i *sum = sums.wide[first + i][j];
                sum[0] = _mm256_add_epi16(sum[0], bytes[i][j]);
                sum[1] = _mm256_add_epi16(sum[1], _mm256_srli_epi16(bytes[i][j], 8));
            }
        }
    const int excess = 2 * GF_RUN * (int)n_runs;
    for (int i = 0; i < GF_PANEL; i++)
        for (int j = 0; j < 2; j++)
            for (int l = 0; l < 16; l++, out += 2) {
                const uint16_t upper = sums.lanes[i][j][1][l], lower = sums.lanes[i][j][0][l] - (upper << 8);
                out[0] = (float)(lower - excess), out[1] = (float)(upper - excess);
            }
}

/* For each of a panel's samples, the sum over some SNPs of the level of its code. */
GF_TARGET_AVX2 static void gf_sum_levels(const uint8_t *calls, ptrdiff_t stride, const int32_t *snps, ptrdiff_t count,
                                         const float *levels, float *out) {
    const __m256i shifts[2] = {_mm256_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14),
                               _mm256_setr_epi32(16, 18, 20, 22, 24, 26, 28, 30)};
    __m256 sums[4][2] = {{{0}}};
    for (ptrdiff_t k = 0; k < count; k++) {
        const __m256 table = _mm256_broadcast_ps((const __m128 *)levels + snps[k]);
        GF_FOUR(i) {
            int32_t word;
            memcpy(&word, calls + snps[k] * stride + 4 * i, 4);
            GF_TWO(j) sums[i][j] += _mm256_permutevar_ps(table, _mm256_srlv_epi32(_mm256_set1_epi32(word), shifts[j]));
        }
    }
    GF_FOUR(i) GF_TWO(j) _mm256_storeu_ps(out + 16 * i + 8 * j, sums[i][j]);
}
#else
/* Never called: without AVX2, BLAS multiplies floats. */
#define gf_multiply_panels(a, b, n_runs, tables, out)
#define gf_sum_levels(calls, stride, snps, count, levels, out)
#endif

#endif
