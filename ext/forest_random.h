/* A tree's random choices: which features a node tries, and which of several equal splits it takes. */
#ifndef GF_FOREST_RANDOM_H
#define GF_FOREST_RANDOM_H

#include "dispatch.h"
#include "forest_split.h"

/* SplitMix64 (Steele, Lea and Flood 2014). */
static inline uint64_t gf_random(uint64_t *state) {
    uint64_t z = *state += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
}

static inline int gf_random_below(uint64_t *state, uint64_t bound) {
    uint64_t bits = gf_random(state);
    return (int)(((bits >> 32) * bound + ((bits & 0xffffffff) * bound >> 32)) >> 32);
}

static inline int gf_count_bits(uint32_t bits) {
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return ((bits + (bits >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

/* A uniform draw of few out of many, in `features`. `chosen` has a bit per feature, all clear before and after. */
static inline void gf_draw_few(uint64_t *state, int n_features, int count, uint32_t *chosen, int32_t *features) {
    for (int found = 0; found < count;) {
        int feature = features[found] = gf_random_below(state, n_features);
        found += !(chosen[feature >> 5] >> (feature & 31) & 1);
        chosen[feature >> 5] |= 1u << (feature & 31);
    }
    for (int i = 0; i < count; i++) chosen[features[i] >> 5] = 0;
}

/* A uniform draw of a large share, as bits in `chosen` and ascending in `features`. Coin flips get close to `count`
 * and single draws make it exact; both treat all features alike, so every subset is equally likely.
 */
GF_CLONES static void gf_draw_many(uint64_t *shared_state, int n_features, int count, uint32_t *chosen,
                                   int32_t *features) {
    uint64_t state = *shared_state;
    const int n_words = (n_features + 31) / 32, chance = (int)(256 * (int64_t)count / n_features);
    for (int word = 0; word < n_words; word += 2) {
        uint64_t bits = chance == 256 ? ~(uint64_t)0 : 0;
        for (int digit = 0; digit < 8 && chance < 256; digit++)
            bits = chance >> digit & 1 ? bits | gf_random(&state) : bits & gf_random(&state);
        chosen[word] = (uint32_t)bits;
        chosen[word + 1] = (uint32_t)(bits >> 32);
    }
    if (n_features & 31) chosen[n_words - 1] &= (1u << (n_features & 31)) - 1;
    int found = 0;
    for (int word = 0; word < n_words; word++) found += gf_count_bits(chosen[word]);
    while (found != count) {
        int feature = gf_random_below(&state, n_features), is_set = chosen[feature >> 5] >> (feature & 31) & 1;
        int change = (found < count) - is_set;
        chosen[feature >> 5] ^= (uint32_t)(change != 0) << (feature & 31);
        found += change;
    }
    for (int word = 0; word < n_words; word += 2) {
        uint64_t bits = chosen[word] | (uint64_t)(word + 1 < n_words ? chosen[word + 1] : 0) << 32;
        for (; bits; bits &= bits - 1) *features++ = 32 * word + __builtin_ctzll(bits);
    }
    *shared_state = state;
}

/* The place of the highest gain, with ties drawn at random, or -1 if no feature can split the node. */
GF_CLONES static int gf_draw_best(uint64_t *state, const float *gains, int count) {
    /* Floats of at least zero order as their bits do, and compilers vectorise only the integer maximum. */
    int32_t best = -1, bits;
    for (int i = 0; i < count; i++) {
        memcpy(&bits, gains + i, sizeof bits);
        best = bits > best ? bits : best;
    }
    if (best < 0) return -1;
    float highest;
    memcpy(&highest, &best, sizeof best);
    int n_tied = 0, place = 0;
    for (int i = 0; i < count; i++) n_tied += gains[i] == highest;
    int to_skip = gf_random_below(state, n_tied);
    for (; place + 32 <= count; place += 32) {
        int in_block = 0;
        for (int i = 0; i < 32; i++) in_block += gains[place + i] == highest;
        if (in_block > to_skip) break;
        to_skip -= in_block;
    }
    while ((to_skip -= gains[place] == highest) >= 0) place++;
    return place;
}

#endif
