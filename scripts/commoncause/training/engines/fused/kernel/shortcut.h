// A shortcut for the gradient of the first layer's keys.
//
// A key there is x = (embedding + position) / sigma. If only the embedding learns, it gets
//
//     (dx - x <x, dx> / WIDTH) / sigma,   where dx = sum over queries of (ds q + p dsum).
//
// The first term is linear, so the keys of one token can add up their ds / sigma and p / sigma
// before the product with q and dsum: that is then made once per token, not once per key. And
// <x, dx> follows from numbers that attention has at hand. It pays where keys outnumber tokens.
#pragma once
#include "linear.h"
#include "norm.h"

typedef struct {
    int16_t *token;      // of each key
    float *per_sigma;    // of each key
    vec *along;          // <x, dx> of each key, spread over the lanes
    ResidualRow *dembed; // where the first term goes
} Shortcut;

typedef struct {
    vec ds[VOCABULARY], p[VOCABULARY];
} TokenSums;

INLINE int shortcut_pays(ivec at) { return !LEARNED && at[LANES - 1] > 2 * VOCABULARY; }

// Key j's part for a tile of queries. `score` is <x, q>; p <x, dsum> = (ds + p mean) / ln 2.
INLINE void shortcut_key(Shortcut cut, TokenSums *sums, int j, vec score, vec p, vec ds, vec mean) {
    const int token = cut.token[j];
    const vec per_sigma = splat(cut.per_sigma[j]);
    cut.along[j] = vfma(ds, score + LOG2E, vfma(p, mean * LOG2E, cut.along[j]));
    sums->ds[token] = vfma(ds, per_sigma, sums->ds[token]);
    sums->p[token] = vfma(p, per_sigma, sums->p[token]);
}

// After a tile's keys: adds the first term.
INLINE void shortcut_tile(Shortcut cut, const TokenSums *sums, Row *q, Row *dsum) {
    for (int c = 0; c < VECS(D); c++) {
        vec *y = cut.dembed[0] + c;
        product(VOCABULARY, y, y, VECS(R), sums->ds, LANES, 1, q[0] + c, VECS(D), LANES);
        product(VOCABULARY, y, y, VECS(R), sums->p, LANES, 1, dsum[0] + c, VECS(D), LANES);
    }
}

// After all the queries: adds the second term to dh, for the keys in one tile.
static void shortcut_finish(Shortcut cut, ivec at, const Norm *n, Residual dh) {
    vec v[LANES], along = splat(0);
    UNROLLED for (int i = 0; i < LANES; i++) v[i] = cut.along[at[i]];
    transpose(v);
    UNROLLED for (int i = 0; i < LANES; i++) along += v[i];
    along *= n->per_sigma * (-1.0f / WIDTH);
    UNROLLED for (int f = 0; f < D; f++) dh[f] = vfma(along, n->x[f], dh[f]);
}
