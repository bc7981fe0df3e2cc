/* The best split of one node on one feature, for any processor and any kind of feature.
 *
 * Draws and residuals are whole numbers whose sums stay below 2^24, so float sums are exact in any order. That is why
 * this scan and the vector one in forest_split_avx2.h give equal gains, and why equal partitions tie exactly.
 */
#ifndef GF_FOREST_SPLIT_H
#define GF_FOREST_SPLIT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "dispatch.h"

#define GF_MISSING_BIN 255
#define GF_NO_SPLIT (-1.0f)

/* The training matrix; see encoding.py. */
typedef struct {
    const uint8_t *calls;    /* two bits per call, 3 for missing */
    ptrdiff_t line_bytes;    /* a line of `calls` is one sample if by_sample, else one feature */
    int by_sample;
    int has_missing_calls;
    const uint8_t *bins;     /* (n_binned, n_samples) */
    const int32_t *bin_rows; /* each feature's row of `bins`, or -1 if it is in `calls` */
    ptrdiff_t n_samples;
} gf_matrix;

/* The distinct samples of a node. With `n_classes` they are in order of class; otherwise `residuals` sum to zero. */
typedef struct {
    int32_t *rows;
    float *draws;
    float *residuals;
    int32_t *labels;
    float *class_draws;
    int32_t *class_ends;
    int size;
    int n_classes; /* 0 for a number or two classes */
    float total_draws;
    float min_leaf;
} gf_node;

typedef struct {
    float gain;
    int last_low_bin; /* GF_MISSING_BIN - 1 sets the missing values apart from all others */
    int missing_high;
} gf_split;

static inline int gf_code(const gf_matrix *matrix, ptrdiff_t row, ptrdiff_t feature) {
    ptrdiff_t bin_row = matrix->bin_rows[feature];
    if (bin_row >= 0) return matrix->bins[bin_row * matrix->n_samples + row];
    ptrdiff_t line = matrix->by_sample ? row : feature, place = matrix->by_sample ? feature : row;
    int call = matrix->calls[line * matrix->line_bytes + (place >> 2)] >> 2 * (place & 3) & 3;
    return call == 3 ? GF_MISSING_BIN : call;
}

/* The code of each of the node's samples for one feature. */
static inline void gf_node_codes(const gf_matrix *shared, const gf_node *node, ptrdiff_t feature, uint8_t *codes) {
    /* Local copies, because a store of a byte could alias anything. */
    const gf_matrix matrix = *shared;
    const int32_t *rows = node->rows;
    const int size = node->size;
    uint8_t *__restrict out = codes;
    for (int i = 0; i < size; i++) out[i] = (uint8_t)gf_code(&matrix, rows[i], feature);
}

/* A tally is the draws, then the sum of residuals or the draws of each class. The side scored is `a` plus `b`. */
GF_INLINE float gf_gain(const gf_node *node, int n_classes, const float *a, const float *b) {
    float side = b ? a[0] + b[0] : a[0], other = node->total_draws - side;
    if (side < node->min_leaf || other < node->min_leaf) return GF_NO_SPLIT;
    if (!n_classes) {
        float sum = b ? a[1] + b[1] : a[1];
        return sum * sum / (side * other);
    }
    float squares = 0, other_squares = 0;
    for (int k = 1; k <= n_classes; k++) {
        float count = b ? a[k] + b[k] : a[k], rest = node->class_draws[k - 1] - count;
        squares += count * count;
        other_squares += rest * rest;
    }
    return squares / side + other_squares / other;
}

GF_INLINE gf_split gf_scan_as(const gf_node *node, const uint8_t *codes, float *tallies, int n_classes, int locate) {
    const int width = n_classes ? n_classes + 1 : 2;
    uint64_t occupied[4] = {0, 0, 0, 0};
    for (int i = 0; i < node->size; i++) {
        float *tally = tallies + codes[i] * width;
        occupied[codes[i] >> 6] |= (uint64_t)1 << (codes[i] & 63);
        tally[0] += node->draws[i];
        if (n_classes) tally[1 + node->labels[i]] += node->draws[i];
        else tally[1] += node->residuals[i];
    }
    occupied[3] &= ~((uint64_t)1 << 63);

    float pair[2] = {0, 0};
    float *missing = tallies + GF_MISSING_BIN * width, *low = n_classes ? missing + width : pair;
    const int has_missing = missing[0] > 0;
    gf_split best = {GF_NO_SPLIT, 0, 0};
    int gap_is_open = 0;
    for (int word = 0; word < 4; word++) {
        for (uint64_t bits = occupied[word]; bits; bits &= bits - 1) {
            int bin = 64 * word + __builtin_ctzll(bits);
            for (int k = 0; k < width; k++) {
                low[k] += tallies[bin * width + k];
                tallies[bin * width + k] = 0;
            }
            float gain = gf_gain(node, n_classes, low, NULL);
            float with_missing = has_missing ? gf_gain(node, n_classes, low, missing) : GF_NO_SPLIT;
            float better = with_missing > gain ? with_missing : gain;
            if (!locate) {
                best.gain = better > best.gain ? better : best.gain;
                continue;
            }
            /* The cut goes midway through the bins that this node leaves empty. */
            if (gap_is_open) best.last_low_bin = (best.last_low_bin + bin - 1) / 2;
            gap_is_open = better > best.gain;
            if (gap_is_open) {
                best.gain = better;
                best.last_low_bin = bin;
                /* With none to learn from, missing values follow the majority. */
                best.missing_high = has_missing ? gain >= with_missing : 2 * low[0] < node->total_draws;
            }
        }
    }
    if (gap_is_open) best.last_low_bin = GF_MISSING_BIN - 1;
    memset(missing, 0, 2 * width * sizeof(float));
    return best;
}

/* `tallies` holds 257 tallies, all zero before and after. */
static inline gf_split gf_best_split(const gf_node *node, const uint8_t *codes, float *tallies) {
    return node->n_classes ? gf_scan_as(node, codes, tallies, node->n_classes, 1)
                           : gf_scan_as(node, codes, tallies, 0, 1);
}

static inline float gf_best_gain(const gf_node *node, const uint8_t *codes, float *tallies) {
    return node->n_classes ? gf_scan_as(node, codes, tallies, node->n_classes, 0).gain
                           : gf_scan_as(node, codes, tallies, 0, 0).gain;
}

#endif
