/* Chooses vector instructions when the program runs, so that one build serves every processor.
 *
 * GF_CLONES       compiles a plain C loop twice and lets the loader pick.
 * GF_INDEPENDENT  says that the turns of a loop write no memory that another reads.
 * GF_AVX2         is defined where functions marked GF_TARGET_AVX2 may use intrinsics;
 *                 call those only if gf_has_avx2().
 */
#ifndef GF_DISPATCH_H
#define GF_DISPATCH_H

#include <stdint.h> /* defines __GLIBC__ where it applies */

#define GF_INLINE static inline __attribute__((always_inline))

#ifdef __clang__
#define GF_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define GF_INDEPENDENT _Pragma("GCC ivdep")
#endif

#if !defined(GF_PORTABLE) && defined(__x86_64__) && defined(__GNUC__)
#include <immintrin.h>
#define GF_AVX2 1
#define GF_TARGET_AVX2 __attribute__((target("avx2,fma,bmi,bmi2,popcnt")))
static inline int gf_has_avx2(void) {
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
}
#else
static inline int gf_has_avx2(void) { return 0; }
#endif

#if defined(GF_AVX2) && defined(__GLIBC__)
#define GF_CLONES __attribute__((target_clones("avx2", "default")))
#else
#define GF_CLONES
#endif

#endif
