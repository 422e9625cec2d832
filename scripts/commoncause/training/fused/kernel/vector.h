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
#if defined(__AVX512F__)
enum { LANES = 16, SUMS = 16 };
#define X86(op) _mm512_##op##_ps
#define ZIP(i) i, i + 16, i + 1, i + 17, i + 2, i + 18, i + 3, i + 19, \
    i + 4, i + 20, i + 5, i + 21, i + 6, i + 22, i + 7, i + 23
#elif defined(__AVX2__) && defined(__FMA__)
enum { LANES = 8, SUMS = 8 };
#define X86(op) _mm256_##op##_ps
#define ZIP(i) i, i + 8, i + 1, i + 9, i + 2, i + 10, i + 3, i + 11
#else
enum { LANES = 4, SUMS = 16 };
#define ZIP(i) i, i + 4, i + 1, i + 5
#endif

typedef float vec __attribute__((vector_size(4 * LANES), may_alias));
typedef int32_t ivec __attribute__((vector_size(4 * LANES), may_alias));

// Sizes are constants once a function is inlined, so its loops unroll into registers.
#define INLINE static inline __attribute__((always_inline))
#ifdef __clang__
#define UNROLLED _Pragma("clang loop unroll(full)")
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define UNROLLED _Pragma("GCC unroll 16")
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (ivec){__VA_ARGS__})
#endif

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

// Lane i of the result is the sum of the lanes of x[i], for i < n.
INLINE vec sum_each(const vec *x, int n) {
    vec v[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) v[i] = i < n ? x[i] : splat(0);
    UNROLLED for (int round = 1; round < LANES; round *= 2) {
        const int half = LANES / 2 / round;
        UNROLLED for (int i = 0; i < LANES / 2; i++)
            if (i < half)
                v[i] = SHUFFLE(v[i], v[i + half], ZIP(0)) + SHUFFLE(v[i], v[i + half], ZIP(LANES / 2));
    }
    return v[0];
}

// Interleaving the first half of the vectors with the second, log2(LANES) times, transposes them.
INLINE void transpose(vec v[LANES]) {
    UNROLLED for (int round = 1; round < LANES; round *= 2) {
        vec zipped[LANES];
        UNROLLED for (int i = 0; i < LANES / 2; i++) {
            zipped[2 * i] = SHUFFLE(v[i], v[i + LANES / 2], ZIP(0));
            zipped[2 * i + 1] = SHUFFLE(v[i], v[i + LANES / 2], ZIP(LANES / 2));
        }
        UNROLLED for (int i = 0; i < LANES; i++) v[i] = zipped[i];
    }
}

// 2^x for x <= 0, to 2e-7: a minimax polynomial on [-1/2, 1/2], times a power of two.
INLINE vec vexp2(vec x) {
    const float round = 12582912.0f + 127; // 1.5 * 2^23 pushes the fraction out of a float
#if !defined(__AVX512F__)
    x = vmax(splat(-127), x); // whose power of two has the bits of 0
#else
    x = vmax(splat(-200), x);
#endif
    vec shifted = x + round, whole = shifted - round, r = x - whole;
    vec p = splat(1.326472721e-3f);
    p = vfma(p, r, splat(9.671512812e-3f));
    p = vfma(p, r, splat(5.550733745e-2f));
    p = vfma(p, r, splat(2.402224208e-1f));
    p = vfma(p, r, splat(6.931469776e-1f));
    p = vfma(p, r, splat(1));
#if defined(__AVX512F__)
    return _mm512_scalef_ps(p, whole);
#else
    typedef uint32_t uvec __attribute__((vector_size(4 * LANES)));
    return p * (vec)((uvec)shifted << 23);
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
