/* Sums over one SNP's samples, for the block sampler.
 *
 * Calls are packed two bits each, 3 for missing, in tiles of 128 samples: sample 8 f + l of a tile is field f of its
 * 32-bit word l. `levels` holds the centred value of each of the four codes. A SNP without calls is a row of floats.
 * All versions of a sum add in the same order, in 32 lanes, and so round alike.
 */
#ifndef GF_BLOCK_COLUMNS_H
#define GF_BLOCK_COLUMNS_H

#include <math.h>
#include <stddef.h>

#include "dispatch.h"

enum { GF_TILE = 128 };

static inline double gf_sum_lanes(const float *lanes) {
    float sums[8];
    for (int l = 0; l < 8; l++) sums[l] = (lanes[l] + lanes[8 + l]) + (lanes[16 + l] + lanes[24 + l]);
    return (double)((sums[0] + sums[4]) + (sums[2] + sums[6])) + (double)((sums[1] + sums[5]) + (sums[3] + sums[7]));
}

GF_CLONES static double gf_dot(const float *x, const float *y, ptrdiff_t n_tiles) {
    float lanes[32] = {0};
    for (ptrdiff_t i = 0; i < n_tiles * GF_TILE; i += 32)
        for (int l = 0; l < 32; l++) lanes[l] += x[i + l] * y[i + l];
    return gf_sum_lanes(lanes);
}

GF_CLONES static void gf_add(float *out, const float *x, float factor, ptrdiff_t n_tiles) {
    for (ptrdiff_t i = 0; i < n_tiles * GF_TILE; i++) out[i] += factor * x[i];
}

#ifdef GF_AVX2
#define GF_LOAD(pointer) _mm256_loadu_si256((const __m256i *)(pointer))

/* The in-lane permutation reads only the low two bits of each word, so it decodes a field with no mask. */
GF_TARGET_AVX2 static inline __m256 gf_field(__m256 table, __m256i words, int field) {
    return _mm256_permutevar_ps(table, _mm256_srli_epi32(words, 2 * field));
}

GF_TARGET_AVX2 static double gf_dot_calls_avx2(const uint32_t *calls, const float *levels, const float *y,
                                               ptrdiff_t n_tiles) {
    __m256 table = _mm256_broadcast_ps((const __m128 *)levels), sums[4] = {0};
    float lanes[32];
    for (ptrdiff_t tile = 0; tile < n_tiles; tile++, y += GF_TILE) {
        __m256i words = GF_LOAD(calls + 8 * tile);
#pragma GCC unroll 16
        for (int f = 0; f < 16; f++)
            sums[f % 4] += gf_field(table, words, f) * _mm256_loadu_ps(y + 8 * f);
    }
    for (int part = 0; part < 4; part++) _mm256_storeu_ps(lanes + 8 * part, sums[part]);
    return gf_sum_lanes(lanes);
}

GF_TARGET_AVX2 static void gf_add_calls_avx2(float *out, const uint32_t *calls, const float *levels, float factor,
                                             ptrdiff_t n_tiles) {
    __m256 table = _mm256_mul_ps(_mm256_broadcast_ps((const __m128 *)levels), _mm256_set1_ps(factor));
    for (ptrdiff_t tile = 0; tile < n_tiles; tile++, out += GF_TILE) {
        __m256i words = GF_LOAD(calls + 8 * tile);
#pragma GCC unroll 16
        for (int f = 0; f < 16; f++)
            _mm256_storeu_ps(out + 8 * f, _mm256_add_ps(_mm256_loadu_ps(out + 8 * f), gf_field(table, words, f)));
    }
}
#endif

#ifdef GF_AVX512
/* The tile's words are in both halves, and give two fields. */
GF_TARGET_AVX512 static inline __m512 gf_fields(__m512 table, __m512i words, int first) {
    __m512i shifts = _mm512_mask_set1_epi32(_mm512_set1_epi32(2 * first), 0xff00, 2 * first + 2);
    return _mm512_permutevar_ps(table, _mm512_srlv_epi32(words, shifts));
}

GF_TARGET_AVX512 static double gf_dot_calls_avx512(const uint32_t *calls, const float *levels, const float *y,
                                                   ptrdiff_t n_tiles) {
    __m512 table = _mm512_broadcast_f32x4(_mm_loadu_ps(levels)), sums[2] = {0};
    float lanes[32];
    for (ptrdiff_t tile = 0; tile < n_tiles; tile++, y += GF_TILE) {
        __m512i words = _mm512_broadcast_i64x4(GF_LOAD(calls + 8 * tile));
        GF_UNROLLED(pair, 8) sums[pair % 2] += gf_fields(table, words, 2 * pair) * _mm512_loadu_ps(y + 16 * pair);
    }
    for (int part = 0; part < 2; part++) _mm512_storeu_ps(lanes + 16 * part, sums[part]);
    return gf_sum_lanes(lanes);
}

GF_TARGET_AVX512 static void gf_add_calls_avx512(float *out, const uint32_t *calls, const float *levels, float factor,
                                                 ptrdiff_t n_tiles) {
    __m512 table = _mm512_broadcast_f32x4(_mm_loadu_ps(levels)) * factor;
    for (ptrdiff_t tile = 0; tile < n_tiles; tile++, out += GF_TILE) {
        __m512i words = _mm512_broadcast_i64x4(GF_LOAD(calls + 8 * tile));
        GF_UNROLLED(pair, 8)
        _mm512_storeu_ps(out + 16 * pair, _mm512_loadu_ps(out + 16 * pair) + gf_fields(table, words, 2 * pair));
    }
}
#endif

/* The bits of the widest vector that the functions below can use here, or 0. */
static inline int gf_widest(void) {
#ifdef GF_AVX512
    if (gf_has_avx512()) return 512;
#endif
    return gf_has_avx2() ? 256 : 0;
}

static inline double gf_dot_calls(const uint32_t *calls, const float *levels, const float *y, ptrdiff_t n_tiles,
                                  int width) {
#ifdef GF_AVX512
    if (width == 512) return gf_dot_calls_avx512(calls, levels, y, n_tiles);
#endif
#ifdef GF_AVX2
    if (width) return gf_dot_calls_avx2(calls, levels, y, n_tiles);
#endif
    float lanes[32] = {0};
    for (ptrdiff_t tile = 0; tile < n_tiles; tile++, calls += 8, y += GF_TILE)
        for (int f = 0; f < 16; f++)
            for (int l = 0; l < 8; l++) lanes[8 * (f % 4) + l] += levels[calls[l] >> 2 * f & 3] * y[8 * f + l];
    return gf_sum_lanes(lanes);
}

/* The SNPs that a sweep visits lie too far apart for the processor to foresee. */
static inline void gf_prefetch_calls(const uint32_t *calls, ptrdiff_t n_tiles) {
    for (ptrdiff_t tile = 0; tile < n_tiles; tile += 2) __builtin_prefetch(calls + 8 * tile);
}

static inline void gf_add_calls(float *out, const uint32_t *calls, const float *levels, float factor,
                                ptrdiff_t n_tiles, int width) {
#ifdef GF_AVX512
    if (width == 512) {
        gf_add_calls_avx512(out, calls, levels, factor, n_tiles);
        return;
    }
#endif
#ifdef GF_AVX2
    if (width) {
        gf_add_calls_avx2(out, calls, levels, factor, n_tiles);
        return;
    }
#endif
    float table[4] = {levels[0] * factor, levels[1] * factor, levels[2] * factor, levels[3] * factor};
    for (ptrdiff_t tile = 0; tile < n_tiles; tile++, calls += 8, out += GF_TILE)
        for (int f = 0; f < 16; f++)
            for (int l = 0; l < 8; l++) out[8 * f + l] += table[calls[l] >> 2 * f & 3];
}

#endif
