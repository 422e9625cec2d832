// Matrix products, and the affine maps made of them.
#pragma once
#include "layout.h"

// The loop where nearly all the time goes: sum[m] += a[m][k] x[k], with the n sums in registers.
INLINE void accumulate(int n, vec *sum, const float *a, int a_m, int a_k,
                       const vec *x, int x_k, int K) {
    for (int k = 0; k < K; k++) {
        vec xk = x[k * x_k];
        UNROLLED for (int m = 0; m < n; m++) sum[m] = vfma(splat(a[m * a_m + k * a_k]), xk, sum[m]);
    }
}

INLINE void product_block(int n, vec *y, int y_m, const float *a, int a_m, int a_k,
                          const vec *x, int x_k, int K) {
    vec sum[SUMS];
    UNROLLED for (int m = 0; m < n; m++) sum[m] = y[m * y_m];
    accumulate(n, sum, a, a_m, a_k, x, x_k, K);
    UNROLLED for (int m = 0; m < n; m++) y[m * y_m] = sum[m];
}

// y[m] += a[m][k] x[k] for m < M, k < K. An argument such as a_k is the stride of a along k.
INLINE void product(int M, vec *y, int y_m, const void *a, int a_m, int a_k,
                    const vec *x, int x_k, int K) {
    // Blocks of even size: a small last one would wait on the latency of its few sums.
    const int blocks = (M + SUMS - 1) / SUMS, n = (M + blocks - 1) / blocks;
    const float *row = a;
    for (int b = 0; b < M / n; b++, y += n * y_m, row += n * a_m)
        product_block(n, y, y_m, row, a_m, a_k, x, x_k, K);
    if (M % n) product_block(M % n, y, y_m, row, a_m, a_k, x, x_k, K);
}

// y += W x + b, on tiles. `map` is an AFFINE(in, out).
INLINE void affine_add(int in, int out, const void *map, const vec *x, vec *y) {
    const float *b = (const float *)map + out * VECS(in) * LANES;
    for (int o = 0; o < out; o++) y[o] += b[o];
    product(out, y, 1, map, VECS(in) * LANES, 1, x, 1, in);
}

INLINE void clear(int n, vec *x) {
    UNROLLED for (int i = 0; i < n; i++) x[i] = splat(0);
}

INLINE void affine(int in, int out, const void *map, const vec *x, vec *y) {
    clear(out, y);
    affine_add(in, out, map, x, y);
}

// Adds to the map's gradient and to dx.
INLINE void affine_backward(int in, int out, const void *map, void *dmap,
                            const vec *x, const vec *dy, vec *dx) {
    enum { WIDEST = D > MLP_WIDTH ? D : MLP_WIDTH };
    vec rows[LANES * VECS(WIDEST)], *dW = dmap, *db = dW + out * VECS(in);
    tile_to_rows(in, x, rows);
    product(in, dx, 1, map, 1, VECS(in) * LANES, dy, 1, out);
    for (int c = 0; c < VECS(in); c++)
        product(out, dW + c, VECS(in), dy, LANES, 1, rows + c, VECS(in), LANES);
    for (int o = 0; o < out; o += LANES) db[o / LANES] += sum_each(dy + o, out - o);
}
