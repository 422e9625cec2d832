// The memory layout.
//
// The kernel runs the folded model of fold.py: the residual has D = WIDTH - 1 features, a norm has
// no mean, gain or bias, and a position's normed residual is both its key and its value. Only a
// final norm that does not centre needs the residual's mean, which is then one more feature, the
// last of R. Every layer writes to it, and none reads it.
//
// One sequence goes forward and then backward, so that its activations stay in cache. They are
// held in two forms:
//
//   a tile   vec[features]        a vector holds one feature of LANES positions. Linear maps, norms
//                                 and softmax then work on whole vectors, and never across lanes.
//   a row    vec[VECS(features)]  one position's features, padded with zeros. Sums over positions
//                                 (the gradients of weights and keys) are made in rows.
//
// Hidden positions are dropped before anything else, so no mask but the causal one remains. The
// last layer runs only the queries that are scored. A Tiling says which positions fill the lanes.
//
// The compiler is given WIDTH, MLP_WIDTH, HEADS, LAYERS, VOCABULARY and EPSILON; FINAL_NORM and
// POSITIONS from the names below; and SLOPES, each head's for ALiBi.
#pragma once
#include <string.h>

#include "vector.h"

enum { NORM_LAYER, NORM_RMS, NORM_NONE };
enum { POSITIONS_SINUSOIDAL, POSITIONS_LEARNED, POSITIONS_ALIBI, POSITIONS_NONE };
enum { LEARNED = POSITIONS == POSITIONS_LEARNED, ALIBI = POSITIONS == POSITIONS_ALIBI };

enum { D = WIDTH - 1, R = FINAL_NORM == NORM_LAYER ? D : WIDTH };
typedef vec Row[VECS(D)], ResidualRow[VECS(R)];
typedef vec Tile[D], Residual[R];

// y = W x + b. W has a row for each output. b is the same in every lane, and its gradient is left
// spread over the lanes. fold.py packs the same structs.
#define AFFINE(in, out) struct { vec W[out][VECS(in)], b[out]; }

typedef struct {
    AFFINE(D, D) query[HEADS];
    AFFINE(D, R) value[HEADS];
    AFFINE(D, MLP_WIDTH) mlp_in;
    AFFINE(MLP_WIDTH, R) mlp_out;
} LayerWeights;

typedef struct {
    ResidualRow embed[VOCABULARY];
    LayerWeights layer[LAYERS];
    AFFINE(R, VOCABULARY) unembed;
} Weights;

typedef struct {
    Weights weights;
    ResidualRow positions[]; // one for each in a sequence, if they are learned
} Gradient;

// Lane i of tile t holds row at[t][i]; rows ascend. The first `spare` lanes repeat the first row
// and get no gradient: spare lanes cost least in the first tile, which has the fewest keys.
typedef struct {
    int tiles, spare;
    ivec *at;
} Tiling;

#define EACH_TILE(t, tiling) for (int t = 0; t < (tiling)->tiles; t++)

// The caller has written `count` row numbers at the start of `at`.
static void pad_tiling(Tiling *tiling, int count) {
    int32_t *at = (int32_t *)tiling->at;
    tiling->tiles = VECS(count);
    tiling->spare = tiling->tiles * LANES - count;
    memmove(at + tiling->spare, at, count * sizeof *at);
    for (int i = 1; i < tiling->spare; i++) at[i] = at[0];
}

// A tile's own LANES rows, in lane order.
INLINE void tile_to_rows(int features, const vec *tile, vec *rows) {
    for (int c = 0; c < VECS(features); c++) {
        vec v[LANES];
        UNROLLED for (int i = 0; i < LANES; i++)
            v[i] = c * LANES + i < features ? tile[c * LANES + i] : splat(0);
        transpose(v);
        UNROLLED for (int i = 0; i < LANES; i++) rows[i * VECS(features) + c] = v[i];
    }
}

INLINE void gather(int features, const Tiling *tiling, int t, const vec *rows, vec *tile) {
    const int32_t *at = (const int32_t *)&tiling->at[t];
    for (int c = 0; c < VECS(features); c++) {
        vec v[LANES];
        UNROLLED for (int i = 0; i < LANES; i++) v[i] = rows[at[i] * VECS(features) + c];
        transpose(v);
        UNROLLED for (int i = 0; i < LANES; i++)
            if (c * LANES + i < features) tile[c * LANES + i] = v[i];
    }
}

// Not inlined: a copy at each call would crowd the instruction cache.
static void gather_keys(const Tiling *tiling, int t, Row *rows, Tile tile) {
    gather(D, tiling, t, (const vec *)rows, tile);
}

static void gather_residual(const Tiling *tiling, int t, ResidualRow *rows, Residual h) {
    gather(R, tiling, t, (const vec *)rows, h);
}

// The reverse of `gather`.
enum Scatter { SET, ADD };
INLINE void scatter(int features, const Tiling *tiling, int t, const vec *tile, void *to,
                    enum Scatter how) {
    const int32_t *at = (const int32_t *)&tiling->at[t], spare = t ? 0 : tiling->spare;
    const int n = VECS(features);
    vec own[LANES * VECS(R)], *rows = to;
    tile_to_rows(features, tile, own);
    UNROLLED for (int i = 0; i < LANES; i++)
        for (int c = 0; i >= spare && c < n; c++)
            if (how == ADD) rows[at[i] * n + c] += own[i * n + c];
            else rows[at[i] * n + c] = own[i * n + c];
}

// 1 in the lanes of tile t that are not spare, else 0.
INLINE vec live_lanes(const Tiling *tiling, int t) {
    vec live = splat(1);
    for (int i = 0; t == 0 && i < tiling->spare; i++) live[i] = 0;
    return live;
}
