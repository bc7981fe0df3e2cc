/* Random Fourier features of a few samples at once. Each sample has a lane of its own, and no lane affects another. */
#ifndef GF_FOURIER_FEATURES_H
#define GF_FOURIER_FEATURES_H

#include <stddef.h>
#include <string.h>

#include "dispatch.h"

enum { GF_WIDTH = 4096, GF_LANES = 16 };

typedef float gf_eight __attribute__((vector_size(32), aligned(4)));
/* Half of the samples are the real parts of one Fourier transform, and half the imaginary parts. */
typedef struct { gf_eight real, imaginary; } gf_lanes;

GF_INLINE gf_lanes gf_rotated(const gf_lanes *value, const float *root) {
    return (gf_lanes){value->real * root[0] - value->imaginary * root[1],
                      value->real * root[1] + value->imaginary * root[0]};
}

/* Two stages of a fast Fourier transform, on `length` values. `roots` are the complex exp(-2 pi i k / GF_WIDTH). */
GF_INLINE void gf_butterflies(gf_lanes *values, ptrdiff_t length, ptrdiff_t quarter, const float *roots) {
    const ptrdiff_t stride = GF_WIDTH / 2 / quarter;
    for (ptrdiff_t start = 0; start < length; start += 4 * quarter)
        for (ptrdiff_t k = 0; k < quarter; k++) {
            gf_lanes *at = values + start + k;
            const gf_lanes b = gf_rotated(at + quarter, roots + 2 * k * stride);
            const gf_lanes c = gf_rotated(at + 2 * quarter, roots + k * stride);
            const gf_lanes d = gf_rotated(at + 3 * quarter, roots + 3 * k * stride);
            const gf_lanes sum = {at->real + b.real, at->imaginary + b.imaginary};
            const gf_lanes gap = {at->real - b.real, at->imaginary - b.imaginary};
            const gf_lanes even = {c.real + d.real, c.imaginary + d.imaginary};
            const gf_lanes odd = {c.imaginary - d.imaginary, d.real - c.real};
            at->real = sum.real + even.real, at->imaginary = sum.imaginary + even.imaginary;
            at += quarter;
            at->real = gap.real + odd.real, at->imaginary = gap.imaginary + odd.imaginary;
            at += quarter;
            at->real = sum.real - even.real, at->imaginary = sum.imaginary - even.imaginary;
            at += quarter;
            at->real = gap.real - odd.real, at->imaginary = gap.imaginary - odd.imaginary;
        }
}

/* The orthonormal cosine transform (DCT-II) of the values times the signs, by one Fourier transform (Makhoul 1980). */
GF_CLONES static void gf_turn(const gf_lanes *values, const float *signs, const int32_t *order, const float *roots,
                              const float *phases, gf_lanes *restrict out) {
    enum { CACHED = 256 };
    for (ptrdiff_t start = 0; start < GF_WIDTH; start += CACHED) {
        for (ptrdiff_t k = start; k < start + CACHED; k++) {
            out[k].real = values[order[k]].real * signs[order[k]];
            out[k].imaginary = values[order[k]].imaginary * signs[order[k]];
        }
        for (ptrdiff_t part = 1; part < CACHED; part *= 4) gf_butterflies(out + start, CACHED, part, roots);
    }
    for (ptrdiff_t part = CACHED; part < GF_WIDTH; part *= 4) gf_butterflies(out, GF_WIDTH, part, roots);
    /* The transform of a real sequence is symmetric, which tells the two halves of the samples apart. */
    for (ptrdiff_t k = 0; k <= GF_WIDTH / 2; k++) {
        gf_lanes *own = out + k, *other = out + (GF_WIDTH - k) % GF_WIDTH;
        const gf_eight first_real = own->real + other->real, first_imaginary = own->imaginary - other->imaginary;
        const gf_eight second_real = own->imaginary + other->imaginary, second_imaginary = other->real - own->real;
        const float cosine = phases[2 * k], sine = phases[2 * k + 1];
        other->real = first_real * sine - first_imaginary * cosine;
        other->imaginary = second_real * sine - second_imaginary * cosine;
        own->real = first_real * cosine + first_imaginary * sine;
        own->imaginary = second_real * cosine + second_imaginary * sine;
    }
}

/* cos(angle) - height, and after all of those sin(angle) - height * angle. */
GF_CLONES static void gf_remainders(const float *restrict angles, const float *restrict heights, float *restrict out) {
    /* Adding this rounds to a whole number, and leaves that in the lowest bits. */
    const float rounder = 12582912.0f;
    for (ptrdiff_t at = 0; at < GF_WIDTH * GF_LANES; at += GF_LANES)
        for (int lane = 0; lane < GF_LANES; lane++) {
            const float angle = angles[at + lane], shifted = angle * 0.31830989f + rounder, turns = shifted - rounder;
            uint32_t bits;
            float sign;
            memcpy(&bits, &shifted, 4);
            bits = bits << 31 | 0x3F800000;
            memcpy(&sign, &bits, 4);
            /* Pi is in two parts, so that the first product is exact. Only absurd angles need the bounds. */
            float x = angle - turns * 3.140625f - turns * 9.6765359e-4f;
            x = x < 2 ? x : 2, x = x > -2 ? x : -2;
            const float square = x * x;
            float cosine = 1.0f / 479001600, sine = -1.0f / 39916800;
            cosine = cosine * square - 1.0f / 3628800, sine = sine * square + 1.0f / 362880;
            cosine = cosine * square + 1.0f / 40320, sine = sine * square - 1.0f / 5040;
            cosine = cosine * square - 1.0f / 720, sine = sine * square + 1.0f / 120;
            cosine = cosine * square + 1.0f / 24, sine = sine * square - 1.0f / 6;
            cosine = (cosine * square - 0.5f) * square + 1, sine = sine * square * x + x;
            out[at + lane] = sign * cosine - heights[lane];
            out[GF_WIDTH * GF_LANES + at + lane] = sign * sine - heights[lane] * angle;
        }
}

/* Adds each lane's features times the weights to its sum. */
GF_CLONES static void gf_weigh(const float *restrict features, const float *restrict weights, double *restrict sums) {
    enum { RUN = 32 };
    for (ptrdiff_t start = 0; start < 2 * GF_WIDTH; start += RUN) {
        gf_eight part[2] = {{0}};
        for (ptrdiff_t k = start; k < start + RUN; k++)
            GF_UNROLLED(half, 2) part[half] += ((const gf_eight *)features)[2 * k + half] * weights[k];
        for (int lane = 0; lane < GF_LANES; lane++) sums[lane] += part[lane / 8][lane % 8];
    }
}

#endif
