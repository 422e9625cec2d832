// One head of causal attention, for one tile of queries. Scores are in bits: softmax uses 2^s.
#pragma once
#include "shortcut.h"

// Keys are taken KEYS at a time. Arrays by key have room to round up; the excess gets weight 0.
enum { KEYS = 8, KEY_FLOATS = VECS(D) * LANES };

typedef struct {
    Tile q, z;     // the query, and the weighted mean of the keys
    vec per_total; // 1 / the sum of p
    vec *s, *p;    // each key's score, and its weight before that division; may be one array
} Head;

// What ALiBi adds to a score. Distances are in positions, not rows: hidden ones count.
typedef struct {
    const float *key; // the position of each row
    vec query, slope; // that of each lane; bits lost for each position between
} Alibi;

INLINE vec alibi_bias(Alibi a, int j) {
    if (!ALIBI) return splat(0);
    return (splat(a.key[j]) - a.query) * a.slope;
}

#define MASKED -1e30f // finite, so that 0 times it is 0

// The query in lane i sees the keys up to at[i].
INLINE int keys_seen(ivec at) { return (at[LANES - 1] + KEYS) / KEYS * KEYS; }

// s[j] += a[j][k] x[k], for KEYS keys. Where x fits in the registers, unrolling keeps it there.
INLINE void accumulate_keys(vec s[KEYS], const void *a, int a_j, const vec *x, int x_k, int K) {
    if (K <= SUMS && SUMS - KEYS > 0) {
        UNROLLED for (int k = 0; k < K; k++)
            accumulate(KEYS, s, (const float *)a + k, a_j, 1, x + k * x_k, x_k, 1);
    } else {
        accumulate(KEYS, s, a, a_j, 1, x, x_k, K);
    }
}

// From head->q to head->z.
static void attend(ivec at, Row *keys, const Alibi *given, Head *head) {
    const Alibi alibi = ALIBI ? *given : (Alibi){0}; // a copy, which no store can alias
    const int n = keys_seen(at);
    vec *score = head->s, *p = head->p, top = splat(-INFINITY), total = splat(0);
    Tile q, z;
    UNROLLED for (int f = 0; f < D; f++) q[f] = head->q[f];
    for (int j = 0; j < n; j += KEYS) {
        vec s[KEYS];
        UNROLLED for (int k = 0; k < KEYS; k++) s[k] = alibi_bias(alibi, j + k);
        accumulate_keys(s, keys + j, KEY_FLOATS, q, 1, D);
        if (j + KEYS - 1 > at[0]) {
            UNROLLED for (int k = 0; k < KEYS; k++)
                s[k] = choose(at >= j + k, s[k], splat(MASKED));
        }
        UNROLLED for (int k = 0; k < KEYS; k++) score[j + k] = s[k];
        UNROLLED for (int k = 0; k < KEYS; k += 2) top = vmax(top, vmax(s[k], s[k + 1]));
    }
    for (int j = 0; j < n; j += KEYS) {
        vec e[KEYS];
        UNROLLED for (int k = 0; k < KEYS; k++) e[k] = vexp2(score[j + k] - top);
        UNROLLED for (int k = 0; k < KEYS; k++) total += p[j + k] = e[k];
    }
    product(D, z, NULL, 1, keys, 1, KEY_FLOATS, p, 1, at[LANES - 1] + 1);
    const vec per_total = head->per_total = 1 / total;
    UNROLLED for (int f = 0; f < D; f++) head->z[f] = z[f] * per_total;
}

// Takes d from dz to dq, and adds to dkeys or takes the shortcut, if `cut` is not NULL.
// `ds` is scratch, for the gradient of each key's score.
static void attend_backward(ivec at, Row *keys, const Alibi *given, const Head *head, Tile d,
                            Row *dkeys, vec *ds, const Shortcut *cut) {
    const Alibi alibi = ALIBI ? *given : (Alibi){0};
    const int n = keys_seen(at);
    const vec *score = head->s, *p = head->p;
    const Shortcut own = cut ? *cut : (Shortcut){0}; // a copy, which no store can alias
    TokenSums sums;
    if (cut) {
        memset(&sums, 0, sizeof sums);
        ds = head->s; // each score is read once, and one array fewer must fit in the cache
    }
    Tile dsum, dbits; // the gradient of the keys' weighted sum, and the same times ln 2
    UNROLLED for (int f = 0; f < D; f++) dbits[f] = (dsum[f] = d[f] * head->per_total) * LN2;
    const vec mean = dot(D, dbits, head->z);
    for (int j = 0; j < n; j += KEYS) {
        vec s[KEYS];
        UNROLLED for (int k = 0; k < KEYS; k++) s[k] = -mean;
        accumulate_keys(s, keys + j, KEY_FLOATS, dbits, 1, D);
        UNROLLED for (int k = 0; k < KEYS; k++) s[k] *= p[j + k];
        if (cut) {
            UNROLLED for (int k = 0; k < KEYS; k++) {
                const vec xq = score[j + k] - alibi_bias(alibi, j + k);
                shortcut_key(own, &sums, j + k, xq, p[j + k], s[k], mean);
            }
        }
        UNROLLED for (int k = 0; k < KEYS; k++) ds[j + k] = s[k];
    }
    product(D, d, NULL, 1, keys, 1, KEY_FLOATS, ds, 1, at[LANES - 1] + 1);

    // A key's gradient has a part from its scores and a part from its use as a value.
    Row q_rows[LANES], dsum_rows[LANES];
    tile_to_rows(D, head->q, q_rows[0]);
    tile_to_rows(D, dsum, dsum_rows[0]);
    if (cut) shortcut_tile(own, &sums, q_rows, dsum_rows);
    for (int c = 0; !cut && c < VECS(D); c++)
        for (int j = 0; j < n; j += KEYS) {
            vec s[KEYS];
            UNROLLED for (int k = 0; k < KEYS; k++) s[k] = dkeys[j + k][c];
            accumulate_keys(s, ds + j, LANES, q_rows[0] + c, VECS(D), LANES);
            accumulate_keys(s, p + j, LANES, dsum_rows[0] + c, VECS(D), LANES);
            UNROLLED for (int k = 0; k < KEYS; k++) dkeys[j + k][c] = s[k];
        }
}
