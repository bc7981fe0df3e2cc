/* Random draws for the block sampler, from a xoshiro256++ generator that each chain holds. */
#ifndef GF_BLOCK_RANDOM_H
#define GF_BLOCK_RANDOM_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t gf_bits(uint64_t *state) {
    uint64_t sum = state[0] + state[3], bits = (sum << 23 | sum >> 41) + state[0], shifted = state[1] << 17;
    state[2] ^= state[0];
    state[3] ^= state[1];
    state[1] ^= state[2];
    state[0] ^= state[3];
    state[2] ^= shifted;
    state[3] = state[3] << 45 | state[3] >> 19;
    return bits;
}

/* Strictly between 0 and 1. */
static inline double gf_uniform(uint64_t *state) { return (double)(int64_t)(gf_bits(state) >> 11 | 1) * 0x1p-53; }

/* `draws` has room for a multiple of four. */
static void gf_fill_bits(uint64_t *state, uint16_t *draws, ptrdiff_t count) {
    uint64_t local[4];
    memcpy(local, state, sizeof local);
    for (ptrdiff_t i = 0; i < count; i += 4) {
        uint64_t bits = gf_bits(local);
        memcpy(draws + i, &bits, sizeof bits);
    }
    memcpy(state, local, sizeof local);
}

/* The polar method. */
static inline double gf_normal(uint64_t *state) {
    for (;;) {
        double x = 2 * gf_uniform(state) - 1;
        double y = 2 * gf_uniform(state) - 1;
        double square = x * x + y * y;
        if (square < 1) return x * sqrt(-2 * log(square) / square);
    }
}

/* A normal of this mean and variance 1, given that it is positive. In the tail, by Robert's (1995) rejection. */
static inline double gf_positive_normal(uint64_t *state, double mean) {
    double draw, rate = (sqrt(mean * mean + 4) - mean) / 2;
    if (mean > 0) {
        do draw = mean + gf_normal(state);
        while (draw <= 0);
    } else {
        do draw = -log(gf_uniform(state)) / rate;
        while (gf_uniform(state) > exp(-0.5 * (draw - mean - rate) * (draw - mean - rate)));
    }
    return draw;
}

/* Marsaglia and Tsang (2000), for a shape of 1 or more. */
static inline double gf_gamma(uint64_t *state, double shape) {
    double d = shape - 1.0 / 3;
    for (;;) {
        double z = gf_normal(state), root = 1 + z / sqrt(9 * d), cube = root * root * root;
        if (root > 0 && log(gf_uniform(state)) < z * z / 2 + d - d * cube + d * log(cube)) return d * cube;
    }
}

static inline double gf_beta(uint64_t *state, double a, double b) {
    double first = gf_gamma(state, a);
    return first / (first + gf_gamma(state, b));
}

#endif
