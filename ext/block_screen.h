/* Passes over the SNPs that a Gibbs step is sure to leave out, which are nearly all.
 *
 * A SNP comes in only if its uniform draw is under its prior odds times its Bayes factor, and that factor is under
 * exp(z^2 / 2) pull sqrt(pi / 2). A bound on z from residuals rounded to bytes settles most SNPs at a quarter of the
 * cost. The rest get the full sum, so the chain is the same with the screen as without.
 */
#ifndef GF_BLOCK_SCREEN_H
#define GF_BLOCK_SCREEN_H

#include <string.h>

#include "block_columns.h"

typedef struct {
    ptrdiff_t n_snps, n_samples, n_tiles;
    const uint32_t *calls;
    const double *means, *inverse_norms;
    const double *log_ceilings; /* each SNP's own part of the log of the bound on its odds */
    const double *draws;        /* each SNP's uniform draw in this sweep */
    const int64_t *gap_starts;
    const int32_t *gaps;
    const uint8_t *included;
    int8_t *rounded;
    double total, step; /* the sum of `rounded`, and its unit in standard deviations of the noise */
    double log_ceiling; /* the part that all SNPs share in this sweep */
} gf_screen;

#ifdef GF_AVX2
GF_TARGET_AVX2 static inline int32_t gf_sum_words(__m256i words) {
    __m128i half = _mm_add_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
    half = _mm_add_epi32(half, _mm_shuffle_epi32(half, 0x4e));
    return _mm_cvtsi128_si32(_mm_add_epi32(half, _mm_shuffle_epi32(half, 0xb1)));
}

/* Rounds y to signed bytes, and returns the value of one step. Sample 8 f + l of a tile goes to byte
 * 32 (f % 4) + 4 l + f / 4, where it meets its call when the words are read as bytes. */
GF_TARGET_AVX2 static double gf_round_to_bytes(const float *y, int8_t *bytes, ptrdiff_t n_tiles, double *total) {
    const __m256i transpose = _mm256_broadcastsi128_si256(
        _mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
    __m256i tops[4] = {0}, sums = _mm256_setzero_si256();
    float lanes[8], largest = 1e-20f;
    /* Without their sign, floats compare as their bits do. */
    for (ptrdiff_t i = 0; i < n_tiles * GF_TILE; i += 32)
        for (int part = 0; part < 4; part++)
            tops[part] = _mm256_max_epi32(
                tops[part], _mm256_and_si256(GF_LOAD(y + i + 8 * part), _mm256_set1_epi32(0x7fffffff)));
    _mm256_storeu_ps(lanes, _mm256_castsi256_ps(
        _mm256_max_epi32(_mm256_max_epi32(tops[0], tops[1]), _mm256_max_epi32(tops[2], tops[3]))));
    for (int l = 0; l < 8; l++) largest = lanes[l] > largest ? lanes[l] : largest;
    __m256 factor = _mm256_set1_ps(127 / largest);
    for (ptrdiff_t i = 0; i < n_tiles * GF_TILE; i += GF_TILE) {
        for (int plane = 0; plane < 4; plane++) {
            __m256i parts[4];
            for (int part = 0; part < 4; part++)
                parts[part] = _mm256_cvtps_epi32(_mm256_mul_ps(_mm256_loadu_ps(y + i + 8 * plane + 32 * part), factor));
            __m256i low = _mm256_packs_epi32(parts[0], parts[1]), high = _mm256_packs_epi32(parts[2], parts[3]);
            sums = _mm256_add_epi32(sums, _mm256_madd_epi16(_mm256_add_epi16(low, high), _mm256_set1_epi16(1)));
            _mm256_storeu_si256((__m256i *)(bytes + i + 32 * plane),
                                _mm256_shuffle_epi8(_mm256_packs_epi16(low, high), transpose));
        }
    }
    *total = gf_sum_words(sums);
    return largest / 127;
}

/* Written as instructions, because GCC otherwise runs out of registers. */
#define GF_ADD_BYTE_PRODUCTS(sum, words, mask, bytes)                                       \
    do {                                                                                    \
        __m256i products;                                                                   \
        __asm__("vpand %2, %3, %1; vpmaddubsw %4, %1, %1; vpaddw %1, %0, %0"                \
                : "+x"(sum), "=&x"(products)                                                \
                : "x"(words), "x"(mask), "m"(*(const __m256i_u *)(bytes)));                 \
    } while (0)

/* For each of four SNPs in a row, the sum of code times byte, exactly. */
GF_TARGET_AVX2 static inline __m128i gf_dot_bytes(const uint32_t *calls, const int8_t *bytes, ptrdiff_t n_tiles) {
    const __m256i low = _mm256_set1_epi8(3), high = _mm256_set1_epi8(12), one = _mm256_set1_epi16(1);
    __m256i totals = _mm256_setzero_si256();
    /* The odd planes are not shifted down, and count fourfold: a 16-bit lane gains at most 4 * 12 * 127 per tile. */
    for (ptrdiff_t tile = 0; tile < n_tiles;) {
        __m256i sums[4] = {0}, fourfold[4] = {0};
        for (ptrdiff_t end = tile + 5 < n_tiles ? tile + 5 : n_tiles; tile < end; tile++) {
            for (int snp = 0; snp < 4; snp++) {
                __m256i words = GF_LOAD(calls + 8 * (snp * n_tiles + tile));
                for (int plane = 0; plane < 4; plane += 2, words = _mm256_srli_epi16(words, 4)) {
                    const int8_t *at = bytes + GF_TILE * tile + 32 * plane;
                    GF_ADD_BYTE_PRODUCTS(sums[snp], words, low, at);
                    GF_ADD_BYTE_PRODUCTS(fourfold[snp], words, high, at + 32);
                }
            }
            /* Four short rows at once defeat the processor's own prefetching. */
            uintptr_t ahead = (uintptr_t)calls + GF_TILE * (uintptr_t)(2 * n_tiles + tile);
            _mm_prefetch((const char *)ahead, _MM_HINT_T0);
            _mm_prefetch((const char *)(ahead + 64), _MM_HINT_T0);
        }
        for (int snp = 0; snp < 4; snp++)
            sums[snp] = _mm256_madd_epi16(_mm256_add_epi16(sums[snp], _mm256_srai_epi16(fourfold[snp], 2)), one);
        totals = _mm256_add_epi32(
            totals, _mm256_hadd_epi32(_mm256_hadd_epi32(sums[0], sums[1]), _mm256_hadd_epi32(sums[2], sums[3])));
    }
    return _mm_add_epi32(_mm256_castsi256_si128(totals), _mm256_extracti128_si256(totals, 1));
}

/* At most the log of each of four numbers, and within 0.06 of it: the high bits of a double are a chord of log2. */
GF_TARGET_AVX2 static inline __m256d gf_log_from_below(const double *values) {
    __m256i high = _mm256_permutevar8x32_epi32(GF_LOAD(values), _mm256_setr_epi32(1, 3, 5, 7, 0, 0, 0, 0));
    return (_mm256_cvtepi32_pd(_mm256_castsi256_si128(high)) - (1023 << 20)) * (0.6931471805599453 * 0x1p-20);
}

GF_TARGET_AVX2 static void gf_screen_round(gf_screen *screen, const float *residuals, double noise) {
    screen->step = gf_round_to_bytes(residuals, screen->rounded, screen->n_tiles, &screen->total) / noise;
}

/* From SNP j, whose neighbour before is out: the first SNP that needs the full step. */
GF_TARGET_AVX2 static ptrdiff_t gf_screen_skip(const gf_screen *screen, ptrdiff_t j) {
    const gf_screen s = *screen;
    /* Each residual is off by at most half a step; Cauchy-Schwarz bounds what that does to z. */
    double slack = 0.51 * s.step * sqrt((double)s.n_samples);
    for (; j + 4 < s.n_snps; j += 4) {
        __m256d means = _mm256_loadu_pd(s.means + j);
        __m256d centred = _mm256_cvtepi32_pd(gf_dot_bytes(s.calls + 8 * s.n_tiles * j, s.rounded, s.n_tiles));
        centred -= means * s.total;
        if (s.gap_starts[j] != s.gap_starts[j + 4]) {
            int32_t at_gaps[4] = {0};
            for (int snp = 0; snp < 4; snp++)
                for (int64_t gap = s.gap_starts[j + snp]; gap < s.gap_starts[j + snp + 1]; gap++)
                    at_gaps[snp] += s.rounded[s.gaps[gap]];
            centred -= (3 - means) * _mm256_cvtepi32_pd(_mm_loadu_si128((const __m128i *)at_gaps));
        }
        __m256d scores = _mm256_andnot_pd(_mm256_set1_pd(-0.0), centred);
        scores = scores * (s.step * _mm256_loadu_pd(s.inverse_norms + j)) + slack;
        __m256d room = gf_log_from_below(s.draws + j) - _mm256_loadu_pd(s.log_ceilings + j) - s.log_ceiling;
        int open = _mm256_movemask_pd(_mm256_cmp_pd(scores * scores, room + room, _CMP_NLT_UQ));
        uint32_t next_included;
        memcpy(&next_included, s.included + j + 1, 4);
        if (open | next_included) {
            int first_open = __builtin_ctz(open | 16), first_neighbour = (int)_tzcnt_u32(next_included) / 8;
            return j + (first_open < first_neighbour ? first_open : first_neighbour);
        }
    }
    return j;
}
#else
/* Never called: without AVX2 the sampler takes every sum in full. */
#define gf_screen_round(screen, residuals, noise)
#define gf_screen_skip(screen, j) (j)
#endif

#endif
