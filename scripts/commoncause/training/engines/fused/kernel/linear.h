// Matrix products, and the affine maps made of them.
#pragma once
#include <stddef.h>

#include "layout.h"

INLINE void add(int n, const vec *x, vec *y) {
    UNROLLED for (int i = 0; i < n; i++) y[i] += x[i];
}

// The loop where nearly all the time goes: sum[m] += a[m][k] x[k], with the n sums in registers.
INLINE void accumulate(int n, vec *sum, const float *a, int a_m, int a_k,
                       const vec *x, int x_k, int K) {
    SOME_UNROLLED for (int k = 0; k < K; k++) {
        vec xk = x[k * x_k];
        UNROLLED for (int m = 0; m < n; m++) sum[m] = vfma(splat(a[m * a_m + k * a_k]), xk, sum[m]);
    }
}

INLINE void product_block(int n, vec *y, const vec *start, int y_m,
                          const float *a, int a_m, int a_k, const vec *x, int x_k, int K) {
    vec sum[SUMS];
    UNROLLED for (int m = 0; m < n; m++) sum[m] = start ? start[m * y_m] : splat(0);
    accumulate(n, sum, a, a_m, a_k, x, x_k, K);
    UNROLLED for (int m = 0; m < n; m++) y[m * y_m] = sum[m];
}

// y[m] = start[m] + a[m][k] x[k] for m < M, k < K; `start` may be y itself, or NULL for zeros.
// An argument such as a_k is the stride of a along k.
INLINE void product(int M, vec *y, const vec *start, int y_m,
                    const void *a, int a_m, int a_k, const vec *x, int x_k, int K) {
    // Blocks of even size: a small last one would wait on the latency of its few sums.
    const int blocks = (M + SUMS - 1) / SUMS, n = (M + blocks - 1) / blocks, rest = M % n;
#define BLOCK(size, m) product_block(size, y + (m) * y_m, start ? start + (m) * y_m : NULL, y_m, \
                                     (const float *)a + (m) * a_m, a_m, a_k, x, x_k, K)
    for (int m = 0; m < M - rest; m += n) BLOCK(n, m);
    if (rest) BLOCK(rest, M - rest);
#undef BLOCK
}

// y = W x + b, on tiles. `map` is an AFFINE(in, out).
INLINE void affine(int in, int out, const void *map, const vec *x, vec *y) {
    product(out, y, (const vec *)map + out * VECS(in), 1, map, VECS(in) * LANES, 1, x, 1, in);
}

// Adds to the map's gradient, and writes dx.
INLINE void affine_backward(int in, int out, const void *map, void *dmap,
                            const vec *x, const vec *dy, vec *dx) {
    enum { WIDEST = R > MLP_WIDTH ? R : MLP_WIDTH };
    vec rows[LANES * VECS(WIDEST)], *dW = dmap, *db = dW + out * VECS(in);
    tile_to_rows(in, x, rows);
    product(in, dx, NULL, 1, map, 1, VECS(in) * LANES, dy, 1, out);
    for (int c = 0; c < VECS(in); c++)
        product(out, dW + c, dW + c, VECS(in), dy, LANES, 1, rows + c, VECS(in), LANES);
    add(out, dy, db);
}
