// Vectors of LANES floats. All that differs between processors is in this file.
#pragma once
#include <math.h>
#include <stdint.h>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// SUMS is how many running sums fit in the registers, beside the values that feed them.
#define FOUR(i, a, b, c, d) i + a, i + b, i + c, i + d
#if defined(__AVX512DQ__)
enum { LANES = 16, SUMS = 24 };
#define X86(op) _mm512_##op##_ps
#define FOURS(step, i, ...) FOUR(i, __VA_ARGS__), FOUR(i + step, __VA_ARGS__), \
    FOUR(i + 2 * step, __VA_ARGS__), FOUR(i + 3 * step, __VA_ARGS__)
#elif defined(__AVX2__) && defined(__FMA__)
enum { LANES = 8, SUMS = 12 };
#define X86(op) _mm256_##op##_ps
#define FOURS(step, i, ...) FOUR(i, __VA_ARGS__), FOUR(i + step, __VA_ARGS__)
#else
#if defined(__aarch64__)
enum { LANES = 4, SUMS = 24 };
#else
enum { LANES = 4, SUMS = 12 };
#endif
#define FOURS(step, i, ...) FOUR(i, __VA_ARGS__)
#endif
#define IN_FOURS(a, b, ...) SHUFFLE(a, b, FOURS(4, 0, __VA_ARGS__))
#define EVERY_OTHER_FOUR(first) FOURS(8, first, 0, 1, 2, 3)

typedef float vec __attribute__((vector_size(4 * LANES), may_alias));
typedef int32_t ivec __attribute__((vector_size(4 * LANES), may_alias));

// Sizes are constants once a function is inlined, so its loops unroll into registers.
#if defined(ROLLED) // for sanitizers, which take many minutes to compile the unrolled code
#define INLINE static inline
#define UNROLLED
#define SOME_UNROLLED
#elif defined(__clang__)
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("clang loop unroll(full)")
#define SOME_UNROLLED
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 24")
#define SOME_UNROLLED _Pragma("GCC unroll 4")
#endif

#if defined(__clang__)
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (ivec){__VA_ARGS__})
#endif

#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define VECS(floats) (((floats) + LANES - 1) / LANES)
#define LN2 0.69314718056f
#define LOG2E 1.44269504089f

INLINE vec splat(float x) { return x - (vec){0}; }
INLINE vec choose(ivec mask, vec a, vec b) { return (vec)((mask & (ivec)a) | (~mask & (ivec)b)); }

#if defined(X86)
INLINE vec vfma(vec a, vec b, vec c) { return X86(fmadd)(a, b, c); }
INLINE vec vmax(vec a, vec b) { return X86(max)(a, b); }
INLINE vec vsqrt(vec a) { return X86(sqrt)(a); }
#elif defined(__aarch64__)
INLINE vec vfma(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
INLINE vec vmax(vec a, vec b) { return vmaxq_f32(a, b); }
INLINE vec vsqrt(vec a) { return vsqrtq_f32(a); }
#else
INLINE vec vfma(vec a, vec b, vec c) { return a * b + c; }
INLINE vec vmax(vec a, vec b) { return choose(a > b, a, b); }
INLINE vec vsqrt(vec a) { return (vec){sqrtf(a[0]), sqrtf(a[1]), sqrtf(a[2]), sqrtf(a[3])}; }
#endif

INLINE float sum_lanes(vec a) {
    float sum = 0;
    for (int i = 0; i < LANES; i++) sum += a[i];
    return sum;
}

// Each group of four lanes is transposed in place, by cheap shuffles. Then whole groups move.
INLINE void transpose(vec v[LANES]) {
    UNROLLED for (int i = 0; i < LANES; i += 4) {
        vec a = IN_FOURS(v[i], v[i + 1], 0, LANES, 1, LANES + 1);
        vec b = IN_FOURS(v[i], v[i + 1], 2, LANES + 2, 3, LANES + 3);
        vec c = IN_FOURS(v[i + 2], v[i + 3], 0, LANES, 1, LANES + 1);
        vec d = IN_FOURS(v[i + 2], v[i + 3], 2, LANES + 2, 3, LANES + 3);
        v[i] = IN_FOURS(a, c, 0, 1, LANES, LANES + 1);
        v[i + 1] = IN_FOURS(a, c, 2, 3, LANES + 2, LANES + 3);
        v[i + 2] = IN_FOURS(b, d, 0, 1, LANES, LANES + 1);
        v[i + 3] = IN_FOURS(b, d, 2, 3, LANES + 2, LANES + 3);
    }
    UNROLLED for (int apart = 4; apart < LANES; apart *= 2)
        UNROLLED for (int i = 0; i < LANES; i++)
            if (!(i & apart)) {
                vec a = v[i], b = v[i | apart];
                v[i] = SHUFFLE(a, b, EVERY_OTHER_FOUR(0));
                v[i | apart] = SHUFFLE(a, b, EVERY_OTHER_FOUR(4));
            }
}

// 2^r on [-1/2, 1/2], to 2e-7: a minimax polynomial.
INLINE vec exp2_near_zero(vec r) {
    vec p = vfma(splat(1.326472721e-3f), r, splat(9.671512812e-3f));
    p = vfma(p, r, splat(5.550733745e-2f));
    p = vfma(p, r, splat(2.402224208e-1f));
    p = vfma(p, r, splat(6.931469776e-1f));
    return vfma(p, r, splat(1));
}

// 2^x for x <= 0. It is exactly 0 far below, and NaN stays NaN.
INLINE vec vexp2(vec x) {
#if defined(__AVX512DQ__)
    vec r = _mm512_reduce_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
    return _mm512_scalef_ps(exp2_near_zero(r), x - r);
#else
    typedef uint32_t uvec __attribute__((vector_size(4 * LANES)));
    const float shift = 12582912.0f + 127; // 1.5 * 2^23 pushes the fraction out of a float
    x = vmax(splat(-127), x);              // an exponent whose bits are those of 0
    vec whole = x + shift;
    return exp2_near_zero(x - (whole - shift)) * (vec)((uvec)whole << 23);
#endif
}

// ln x for x >= 1, as e ln 2 + 2 atanh((m - 1) / (m + 1)), where x = m 2^e and m is near 1.
INLINE vec vlog(vec x) {
    ivec e = ((ivec)x - 0x3f3504f3) >> 23; // the bits of sqrt(1/2)
    vec m = (vec)((ivec)x - e * (1 << 23));
    vec s = (m - 1) / (m + 1), t = s * s;
    vec atanh = s * (1 + t * (1.f / 3 + t * (1.f / 5 + t * (1.f / 7 + t * (1.f / 9)))));
    return choose(x == x, __builtin_convertvector(e, vec) * LN2 + 2 * atanh, x);
}

// GELU(u) = u Phi(u). The tail of Phi is Abramowitz and Stegun's 7.1.26, good to 1e-7.
INLINE void gelu(vec u, vec *value, vec *slope) {
    vec bell = vexp2(u * u * (-0.5f * LOG2E));
    vec t = 1 / vfma(vmax(u, -u), splat(0.3275911f * 0.70710678f), splat(1));
    vec p = splat(0.5f * 1.061405429f);
    p = vfma(p, t, splat(0.5f * -1.453152027f));
    p = vfma(p, t, splat(0.5f * 1.421413741f));
    p = vfma(p, t, splat(0.5f * -0.284496736f));
    p = vfma(p, t, splat(0.5f * 0.254829592f));
    vec tail = p * t * bell, Phi = choose(u < 0, tail, 1 - tail);
    *value = u * Phi;
    *slope = vfma(u * 0.39894228f, bell, Phi);
}

// Denormals are very slow, and softmax makes many. Returns the mode to restore.
#if defined(__x86_64__)
INLINE void set_float_mode(uint64_t mode) { _mm_setcsr(mode); }
INLINE uint64_t flush_denormals(void) {
    uint64_t mode = _mm_getcsr();
    set_float_mode(mode | 0x8040);
    return mode;
}
#elif defined(__aarch64__)
INLINE void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
INLINE uint64_t flush_denormals(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    set_float_mode(mode | 1 << 24);
    return mode;
}
#else
INLINE void set_float_mode(uint64_t mode) { (void)mode; }
INLINE uint64_t flush_denormals(void) { return 0; }
#endif
