// One head of causal attention, for one tile of queries. Scores are in bits: softmax uses 2^s.
#pragma once
#include "linear.h"
#include "norm.h"

// Keys are taken KEYS at a time. Arrays by key have room to round up; the excess gets weight 0.
enum { KEYS = 8, KEY_FLOATS = VECS(D) * LANES, FIRST = D < SUMS ? D : SUMS };

typedef struct {
    Tile q, z;     // the query, and the weighted mean of the keys
    vec per_total; // 1 / the sum of p
    vec *p;        // each key's weight, before that division
} Head;

INLINE int keys_seen(ivec at) { return (at[LANES - 1] + KEYS) / KEYS * KEYS; }

// s[j] = start + <x, key j>, for KEYS keys.
INLINE void dot_keys(vec s[KEYS], vec start, const Tile x, Row *keys) {
    UNROLLED for (int j = 0; j < KEYS; j++) s[j] = start;
    UNROLLED for (int f = 0; f < D; f++)
        accumulate(KEYS, s, (const float *)keys + f, KEY_FLOATS, 1, x + f, 1, 1);
}

// From head->q to head->z. The query in lane i sees the keys up to at[i].
static void attend(ivec at, Row *keys, Head *head) {
    const int n = keys_seen(at), seen_by_all = at[0];
    vec *p = head->p, top = splat(-INFINITY);
    Tile q;
    UNROLLED for (int f = 0; f < D; f++) q[f] = head->q[f];
    for (int j = 0; j < n; j += KEYS) {
        vec s[KEYS];
        dot_keys(s, splat(0), q, keys + j);
        if (j + KEYS - 1 > seen_by_all) {
            UNROLLED for (int k = 0; k < KEYS; k++) s[k] = choose(at >= j + k, s[k], splat(-INFINITY));
        }
        UNROLLED for (int k = 0; k < KEYS; k++) p[j + k] = s[k];
        UNROLLED for (int k = 0; k < KEYS / 2; k++) top = vmax(top, vmax(s[k], s[k + KEYS / 2]));
    }

    const int m = at[LANES - 1] + 1;
    vec total = splat(0);
    for (int j = 0; j < n; j++) total += p[j] = vexp2(p[j] - top);
    Tile z;
    clear(D, z);
    product(D, z, 1, keys, 1, KEY_FLOATS, p, 1, m);
    vec per_total = head->per_total = 1 / total;
    for (int f = 0; f < D; f++) head->z[f] = z[f] * per_total;
}

// From dz to dq, adding to dkeys. `ds` is scratch, for the gradient of each key's score.
static void attend_backward(ivec at, Row *keys, const Head *head, const Tile dz,
                            Tile dq, Row *dkeys, vec *ds) {
    const int n = keys_seen(at);
    const vec *p = head->p;
    Tile dp, bits; // dz per unit of p, and the same times ln 2
    UNROLLED for (int f = 0; f < D; f++) bits[f] = (dp[f] = dz[f] * head->per_total) * LN2;
    const vec mean = dot(bits, head->z);
    for (int j = 0; j < n; j += KEYS) {
        vec s[KEYS];
        dot_keys(s, -mean, bits, keys + j);
        UNROLLED for (int k = 0; k < KEYS; k++) ds[j + k] = p[j + k] * s[k];
    }
    clear(D, dq);
    product(D, dq, 1, keys, 1, KEY_FLOATS, ds, 1, at[LANES - 1] + 1);

    // A key's gradient has a part from its scores and a part from its use as a value.
    Row q_rows[LANES], dp_rows[LANES];
    tile_to_rows(D, head->q, q_rows[0]);
    tile_to_rows(D, dp, dp_rows[0]);
    for (int c = 0; c < VECS(D); c++) {
        vec x[LANES];
        UNROLLED for (int i = 0; i < LANES; i++) x[i] = q_rows[i][c];
        for (int j = 0; j < n; j += KEYS) {
            vec s[KEYS];
            UNROLLED for (int k = 0; k < KEYS; k++) s[k] = dkeys[j + k][c];
            UNROLLED for (int i = 0; i < LANES; i++)
                accumulate(KEYS, s, (const float *)(ds + j) + i, LANES, 1, x + i, 1, 1);
            UNROLLED for (int i = 0; i < LANES; i++)
                accumulate(KEYS, s, (const float *)(p + j) + i, LANES, 1, &dp_rows[i][c], 1, 1);
            UNROLLED for (int k = 0; k < KEYS; k++) dkeys[j + k][c] = s[k];
        }
    }
}
