// Affine maps, on a few tiles at a time, which share each weight's load.
#pragma once
#include "product.h"

// Runs over `total` tiles: `count` of them from t.
#define EACH_FEW(t, count, total) \
    for (int t = 0, count; count = LEAST(COLUMNS, (total) - t), count > 0; t += COLUMNS)

// y[tile][out] gets W[out][in] x[tile][in] + bias.
INLINE void map_tiles(int in, int out, int tiles, Matrix W, const vec *bias, const void *x, void *y,
                      enum How how) {
    const Matrix X = vectors(x, 1, in), Y = vectors(y, 1, out);
    if (tiles == COLUMNS) product(out, COLUMNS, in, Y, how, W, X, bias);
    else for (int t = 0; t < tiles; t++) product(out, 1, in, from(Y, 0, t), how, W, from(X, 0, t), bias);
}

// y gets W x + b. `map` is an AFFINE(in, out).
INLINE void affine(int in, int out, int tiles, const void *map, const void *x, void *y,
                   enum How how) {
    const vec *bias = (const vec *)map + out * VECS(in);
    map_tiles(in, out, tiles, floats(map, VECS(in) * LANES, 1), bias, x, y, how);
}

// Adds to the map's gradient, and writes dx.
INLINE void affine_backward(int in, int out, int tiles, const void *map, void *dmap, const void *x,
                            const void *dy, void *dx) {
    enum { WIDEST = R > MLP_WIDTH ? R : MLP_WIDTH };
    vec rows[COLUMNS][LANES * VECS(WIDEST)], *db = (vec *)dmap + out * VECS(in);
    for (int t = 0; t < tiles; t++) tile_to_rows(in, (const vec *)x + t * in, rows[t]);
    map_tiles(out, in, tiles, floats(map, 1, VECS(in) * LANES), NULL, dy, dx, SET);
    IN_BLOCKS(n, N, VECS(in), COLUMNS, IN_BLOCKS(m, M, out, SUMS / N, {
        vec sum[SUMS];
        EACH_SUM(i, M, j, N) sum[i * N + j] = splat(0);
        for (int t = 0; t < tiles; t++)
            accumulate(M, N, LANES, sum, floats((const vec *)dy + t * out + m, LANES, 1),
                       vectors(rows[t] + n, VECS(in), 1));
        put(M, N, sum, from(vectors(dmap, VECS(in), 1), m, n), ADD);
    }));
    const vec *d = dy;
    if (tiles == COLUMNS) {
        SOME_UNROLLED for (int m = 0; m < out; m++) {
            vec sum = db[m];
            UNROLLED for (int t = 0; t < COLUMNS; t++) sum += d[t * out + m];
            db[m] = sum;
        }
    } else {
        for (int t = 0; t < tiles; t++) for (int m = 0; m < out; m++) db[m] += d[t * out + m];
    }
}
