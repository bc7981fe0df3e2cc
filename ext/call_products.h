/* Products of rows of genotype calls, in whole numbers: exact, and about three times as fast as float32. */
#ifndef GF_CALL_PRODUCTS_H
#define GF_CALL_PRODUCTS_H

#include <stddef.h>

#include "dispatch.h"

/* Rows come in whole groups, and hold whole words. A 16-bit lane gains at most 8 per word, so 4,095 words fit. */
enum { GF_GROUP = 3, GF_WORD = 32 };

#ifdef GF_AVX2
#define GF_EACH(index) _Pragma("GCC unroll 3") for (int index = 0; index < GF_GROUP; index++)

/* The products of a group of `a` with a group of `b`, as sums[GF_GROUP][4]. */
GF_TARGET_AVX2 static inline void gf_multiply_groups(const int8_t *a, const int8_t *b, ptrdiff_t width, int32_t *sums) {
    __m256i lanes[GF_GROUP][GF_GROUP] = {0};
    for (ptrdiff_t at = 0; at < width; at += GF_WORD) {
        __m256i right[GF_GROUP];
        GF_EACH(j) right[j] = _mm256_loadu_si256((const __m256i *)(b + j * width + at));
        GF_EACH(i) {
            const __m256i left = _mm256_loadu_si256((const __m256i *)(a + i * width + at));
            GF_EACH(j) {
                /* Written as instructions, because GCC otherwise copies every sum at every step. */
                __m256i products;
                __asm__("vpmaddubsw %2, %3, %1; vpaddw %1, %0, %0"
                        : "+x"(lanes[i][j]), "=&x"(products) : "x"(right[j]), "x"(left));
            }
        }
    }
    GF_EACH(i) {
        GF_EACH(j) lanes[i][j] = _mm256_madd_epi16(lanes[i][j], _mm256_set1_epi16(1));
        const __m256i halves = _mm256_hadd_epi32(_mm256_hadd_epi32(lanes[i][0], lanes[i][1]),
                                                 _mm256_hadd_epi32(lanes[i][2], lanes[i][2]));
        _mm_storeu_si128((__m128i *)sums + i,
                         _mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
    }
}

/* out[i][j] += a[i] . b[j] - a_offsets[i] - b_offsets[j], for n_a by n_b rows. */
GF_TARGET_AVX2 static void gf_add_products(const int8_t *a, const int8_t *b, ptrdiff_t width, const double *a_offsets,
                                           const double *b_offsets, ptrdiff_t n_a, ptrdiff_t n_b, double *out,
                                           ptrdiff_t out_stride) {
    /* A panel of `b` stays in the second cache while all of `a` passes. */
    const ptrdiff_t panel = GF_GROUP * (1 + (1 << 16) / width);
    int32_t sums[GF_GROUP * 4];
    for (ptrdiff_t first = 0; first < n_b; first += panel)
        for (ptrdiff_t i = 0; i < n_a; i += GF_GROUP)
            for (ptrdiff_t j = first; j < n_b && j < first + panel; j += GF_GROUP) {
                gf_multiply_groups(a + i * width, b + j * width, width, sums);
                GF_EACH(row) GF_EACH(column) if (i + row < n_a && j + column < n_b)
                    out[(i + row) * out_stride + j + column] +=
                        sums[4 * row + column] - (a_offsets[i + row] + b_offsets[j + column]);
            }
}
#else
/* Never called: without AVX2, BLAS multiplies floats. */
#define gf_add_products(a, b, width, a_offsets, b_offsets, n_a, n_b, out, out_stride)
#endif

#endif
