/* A lower bound of each candidate's errors, which spares nearly every tile the full scan.
 *
 * It works in float32, on only the samples that the chosen features call wrongly or narrowly, and counts an error only
 * where no rounding could undo it. So the search is the same with the screen as without. The folds must test every
 * sample once, in order.
 */
#ifndef GF_IFFS_SCREEN_H
#define GF_IFFS_SCREEN_H

#include <float.h>

#include "iffs_tiles.h"

/* One more feature seldom overturns log odds above this. */
#define NARROW_ODDS 1.0

/* Rounded copies, laid out as in Folds. */
typedef struct {
    float *tiles, *mean0, *mean1, *diagonal;
} Rounded;

/* A Base as the screen reads it. */
typedef struct {
    float **crosses;
    float *whitener; /* [fold][size][size + 1]: a row of the factor's inverse, and the difference */
    float *samples;  /* [screened][size + 2]: the log odds, the bound past which it is surely wrong, and the point */
    int32_t *rows;   /* [screened] */
    int32_t *ends;   /* [fold][class] */
    double *column;  /* [size], scratch */
} Plan;

static inline int32_t next_place(int32_t *count) { return __atomic_fetch_add(count, 1, __ATOMIC_RELAXED); }

GF_CLONES static void round_values(float *restrict out, const double *restrict values, ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i++) out[i] = (float)values[i];
}

static inline double length_of(const double *values, ptrdiff_t count) {
    double squares = 0;
    for (ptrdiff_t i = 0; i < count; i++) squares += values[i] * values[i];
    return sqrt(squares);
}

/* The screen takes the sign of odds * schur + slope * residual, with u as in scan_lanes. Every column's squares sum
 * to n, which bounds each of those terms, and so the rounding: the slack. */
static void plan_screen(const Folds *folds, const Base *base, Plan *plan) {
    double *column = plan->column;
    const ptrdiff_t k = base->size, n = folds->n_samples;
    const double rounding = (k + 4) * FLT_EPSILON;
    int32_t count = 0, largest_fold = 0;
    for (ptrdiff_t f = 0; f < folds->n_folds; f++)
        largest_fold = fmax(largest_fold, folds->bounds[2 * f + 2] - folds->bounds[2 * f]);
    for (ptrdiff_t f = 0; f < folds->n_folds; f++) {
        float *whitener = plan->whitener + f * k * (k + 1);
        double squares = 0;
        for (ptrdiff_t b = 0; b < k; b++) {
            for (ptrdiff_t a = 0; a < k; a++) column[a] = a == b;
            whiten(base->factor + f * k * k, k, k, column);
            for (ptrdiff_t a = 0; a < k; a++) squares += column[a] * column[a], whitener[a * (k + 1) + b] = column[a];
            whitener[b * (k + 1) + k] = base->difference[f * k + b];
        }
        const double most_variance = 1.01 * n / freedom(folds, f), difference = length_of(base->difference + f * k, k);
        const double most_mean = sqrt(n / fmin(folds->train_counts[2 * f], folds->train_counts[2 * f + 1]));
        const double cross_error = ((largest_fold + folds->n_folds + 16) * FLT_EPSILON + rounding) * most_variance;
        const double u_error = sqrt(squares * k) * cross_error, most_u = sqrt(most_variance) + u_error;
        const double schur_error = 2 * most_u * (u_error + rounding * most_u);
        const double most_slope = 2 * most_mean + most_u * difference;
        const double slope_error = difference * u_error + rounding * most_slope;
        for (int c = 0; c < 2; c++) {
            for (int32_t t = folds->bounds[2 * f + c]; t < folds->bounds[2 * f + c + 1]; t++) {
                const double sign = c ? 1 : -1, odds = base->decisions[t];
                if (k && !(sign * odds < NARROW_ODDS)) continue;
                const double point = length_of(base->points + t * k, k);
                const double most_residual = sqrt(n) + most_mean + point * most_u;
                const double residual_error = point * u_error + rounding * most_residual;
                const double slack = fabs(odds) * schur_error + most_residual * slope_error +
                                     (most_slope + slope_error) * residual_error;
                float *sample = plan->samples + count * (k + 2);
                sample[0] = odds;
                sample[1] = -2 * sign * slack;
                for (ptrdiff_t a = 0; a < k; a++) sample[2 + a] = base->points[t * k + a];
                plan->rows[count++] = t;
            }
            plan->ends[2 * f + c] = count;
        }
    }
}

#ifdef GF_AVX2
#define HALF(array, line) _mm256_loadu_ps((array) + (line) * LANES + 8 * h)
#define ALL(value) _mm256_set1_ps(value)
typedef int32_t RoundedCounts __attribute__((vector_size(32)));
enum { MOST_SCREENED = 32 };

/* cross_tile, rounded. Each fold's line first holds the sum over its test samples. */
GF_TARGET_AVX2 static void cross_rounded(const Folds *folds, const Rounded *rounded, ptrdiff_t tile, ptrdiff_t feature,
                                         float *cross) {
    const ptrdiff_t n = folds->n_samples, n_folds = folds->n_folds;
    const float *x = rounded->tiles + tile * n * LANES;
    const float *own = rounded->tiles + feature / LANES * n * LANES + feature % LANES;
    const ptrdiff_t own_line = feature / LANES * n_folds * LANES + feature % LANES;
    __m256 total[2] = {0};
    for (ptrdiff_t f = 0; f < n_folds; f++) {
        __m256 sum[2] = {0};
        for (ptrdiff_t i = folds->bounds[2 * f]; i < folds->bounds[2 * f + 2]; i++) {
            __builtin_prefetch(x + (n + i) * LANES, 0, 2);
            EACH_HALF sum[h] = _mm256_fmadd_ps(ALL(own[i * LANES]), HALF(x, i), sum[h]);
        }
        EACH_HALF {
            _mm256_storeu_ps(cross + (tile * n_folds + f) * LANES + 8 * h, sum[h]);
            total[h] += sum[h];
        }
    }
    for (ptrdiff_t f = 0; f < n_folds; f++) {
        const ptrdiff_t line = tile * n_folds + f;
        const float sum0 = folds->train_counts[2 * f] * rounded->mean0[own_line + f * LANES];
        const float sum1 = folds->train_counts[2 * f + 1] * rounded->mean1[own_line + f * LANES];
        const float factor = folds->keep / freedom(folds, f);
        EACH_HALF {
            const __m256 between = sum0 * HALF(rounded->mean0, line) + sum1 * HALF(rounded->mean1, line);
            _mm256_storeu_ps(cross + line * LANES + 8 * h, (total[h] - HALF(cross, line) - between) * factor);
        }
    }
}

GF_TARGET_AVX2 GF_INLINE void screen_lanes(const Folds *folds, const Rounded *rounded, const Plan *plan,
                                           ptrdiff_t tile, const ptrdiff_t k, int32_t *least_errors) {
    const float *x = rounded->tiles + tile * folds->n_samples * LANES, *sample = plan->samples;
    RoundedCounts errors[2] = {0};
    for (ptrdiff_t f = 0, screened = 0; f < folds->n_folds; f++) {
        if (screened == plan->ends[2 * f + 1]) continue;
        const ptrdiff_t line = tile * folds->n_folds + f;
        __m256 u[MOST_SCREENED][2], schur[2], slope[2], middle[2];
        EACH_HALF {
            schur[h] = HALF(rounded->diagonal, line);
            slope[h] = HALF(rounded->mean1, line) - HALF(rounded->mean0, line);
            middle[h] = 0.5f * (HALF(rounded->mean1, line) + HALF(rounded->mean0, line));
        }
        for (ptrdiff_t a = 0; a < k; a++) {
            const float *row = plan->whitener + (f * k + a) * (k + 1);
            EACH_HALF u[a][h] = row[0] * HALF(plan->crosses[0], line);
            for (ptrdiff_t b = 1; b <= a; b++)
                EACH_HALF u[a][h] = _mm256_fmadd_ps(ALL(row[b]), HALF(plan->crosses[b], line), u[a][h]);
            EACH_HALF {
                schur[h] = _mm256_fnmadd_ps(u[a][h], u[a][h], schur[h]);
                slope[h] = _mm256_fnmadd_ps(u[a][h], ALL(row[k]), slope[h]);
            }
        }
        EACH_HALF middle[h] *= slope[h];
        for (ptrdiff_t a = 0; a < k; a++) EACH_HALF u[a][h] *= slope[h];
#pragma GCC unroll 2
        for (int c = 0; c < 2; c++)
            for (; screened < plan->ends[2 * f + c]; screened++, sample += k + 2) {
                const float *values = x + plan->rows[screened] * LANES;
                __m256 odds[2];
                EACH_HALF odds[h] = _mm256_fmsub_ps(HALF(values, 0), slope[h], middle[h]);
                EACH_HALF odds[h] = _mm256_fmadd_ps(ALL(sample[0]), schur[h], odds[h]);
                for (ptrdiff_t a = 0; a < k; a++)
                    EACH_HALF odds[h] = _mm256_fnmadd_ps(ALL(sample[2 + a]), u[a][h], odds[h]);
                /* A true comparison is -1. */
                EACH_HALF errors[h] -= c ? odds[h] < sample[1] : odds[h] > sample[1];
            }
    }
    EACH_HALF _mm256_storeu_si256((__m256i *)least_errors + h, (__m256i)errors[h]);
}

/* Small sizes get loops of their own, which keep u in registers. A base too large to screen gives bounds of 0. */
GF_TARGET_AVX2 static void screen_tile(const Folds *folds, const Rounded *rounded, const Plan *plan, ptrdiff_t tile,
                                       ptrdiff_t size, int32_t *least_errors) {
    switch (size) {
    case 1: screen_lanes(folds, rounded, plan, tile, 1, least_errors); break;
    case 2: screen_lanes(folds, rounded, plan, tile, 2, least_errors); break;
    case 3: screen_lanes(folds, rounded, plan, tile, 3, least_errors); break;
    case 4: screen_lanes(folds, rounded, plan, tile, 4, least_errors); break;
    default:
        if (size <= MOST_SCREENED) screen_lanes(folds, rounded, plan, tile, size, least_errors);
        else for (int lane = 0; lane < LANES; lane++) least_errors[lane] = 0;
    }
}
#else
/* Never called: without AVX2 every tile is scanned in full. */
#define cross_rounded(folds, rounded, tile, feature, cross)
#define screen_tile(folds, rounded, plan, tile, size, least_errors)
#endif

#endif
