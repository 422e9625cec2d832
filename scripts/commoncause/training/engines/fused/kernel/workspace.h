// One thread's memory for one sequence at a time.
#pragma once
#include <stdlib.h>

#include "attention.h"
#include "mlp.h"

typedef struct { // what the backward pass needs of one tile of queries
    const vec *x; // the normed residual: the layer's own tile, or `gathered`
    Tile gathered;
    Head head[HEADS];
    Mlp mlp;
} Query;

typedef struct {
    Norm *norm;     // by tile of all rows
    Row *keys;      // the same values, by row
    Query *queries; // by tile of queries
    vec *s, *p;     // where the heads keep their scores and weights
} Layer;

typedef struct {
    int length, rows;  // positions in a sequence; those of them that are not hidden
    int32_t *position; // of each row
    float *where;      // the same, for ALiBi
    Tiling all, scored;
    Residual *h;       // the residual on the way forward, its gradient on the way back
    Tile *d;           // the gradient of a head's z, and then of its q
    ResidualRow *scratch;
    Row *dkeys;
    vec *ds;
    Shortcut cut;
    Layer layer[LAYERS];
    void *owned[13 + 4 * LAYERS];
    int owns, failed;
} Workspace;

static void *own(Workspace *s, size_t count, size_t size) {
    size_t bytes = (count * size + sizeof(vec) - 1) / sizeof(vec) * sizeof(vec);
    void *memory = s->owned[s->owns++] = aligned_alloc(sizeof(vec), bytes);
    if (memory) memset(memory, 0, bytes);
    else s->failed = 1;
    return memory;
}

void workspace_free(Workspace *s) {
    for (int i = 0; i < s->owns; i++) free(s->owned[i]);
    free(s);
}

// NULL if memory runs out.
Workspace *workspace_new(int length) {
    Workspace *s = calloc(1, sizeof *s);
    if (!s) return NULL;
    const size_t tiles = VECS(length), keys = length + KEYS;
    size_t weights = 0; // each tile back from the last sees at least LANES fewer keys
    for (size_t t = 0; t < tiles; t++) weights += HEADS * (keys - t * LANES);

    s->length = length;
    s->position = own(s, length, sizeof(int32_t));
    s->where = own(s, keys, sizeof(float));
    s->all.at = own(s, tiles, sizeof(ivec));
    s->scored.at = own(s, tiles, sizeof(ivec));
    s->h = own(s, tiles, sizeof(Residual));
    s->d = own(s, tiles, sizeof(Tile));
    s->scratch = own(s, keys, sizeof(ResidualRow));
    s->dkeys = own(s, keys, sizeof(Row));
    s->ds = own(s, keys, sizeof(vec));
    for (Layer *layer = s->layer; layer < s->layer + LAYERS; layer++) {
        layer->norm = own(s, tiles, sizeof(Norm));
        layer->keys = own(s, keys, sizeof(Row));
        layer->queries = own(s, tiles, sizeof(Query));
        layer->s = layer->p = own(s, weights, sizeof(vec));
    }
    s->layer[0].s = own(s, weights, sizeof(vec)); // only the shortcut needs the scores again
    s->cut.token = own(s, keys, sizeof(int16_t));
    s->cut.per_sigma = own(s, keys, sizeof(float));
    s->cut.along = own(s, keys, sizeof(vec));
    if (!s->failed) return s;
    workspace_free(s);
    return NULL;
}

// Drops a sequence's hidden positions, and tiles the rest.
static void arrange(Workspace *s, const uint8_t *hidden, const uint8_t *scored) {
    int rows = 0, queries = 0;
    for (int i = 0; i < s->length; i++) {
        s->position[rows] = i;
        if (ALIBI) s->where[rows] = i;
        ((int32_t *)s->all.at)[rows] = ((int32_t *)s->scored.at)[queries] = rows;
        queries += scored[i] && !hidden[i];
        rows += !hidden[i];
    }
    s->rows = rows;
    pad_tiling(&s->all, rows);
    pad_tiling(&s->scored, queries);
}

// Zeroed, as far as attention may reach.
static void *cleared(const Workspace *s, void *rows, size_t row_size) {
    return memset(rows, 0, (s->rows + KEYS) * row_size);
}

// For one head, and the queries in rows `at`.
INLINE Alibi alibi_for(const Workspace *s, int head, ivec at) {
    static const float slopes[HEADS] = {SLOPES};
    Alibi alibi = {s->where, splat(0), splat(slopes[head] * LOG2E)};
    for (int i = 0; ALIBI && i < LANES; i++) alibi.query[i] = s->where[at[i]];
    return alibi;
}

// Moves s->h from one tiling to another. Rows that `from` lacks become 0.
static void retile(Workspace *s, const Tiling *from, const Tiling *to) {
    ResidualRow *rows = from == &s->all ? s->scratch : cleared(s, s->scratch, sizeof *rows);
    EACH_TILE(t, from) scatter(R, from, t, s->h[t], rows, SET);
    EACH_TILE(t, to) gather_residual(to, t, rows, s->h[t]);
}
