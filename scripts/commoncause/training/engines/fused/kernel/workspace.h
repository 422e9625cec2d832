// One thread's memory for one group at a time.
#pragma once
#include <stdlib.h>

#include "attention.h"
#include "mlp.h"

typedef struct {
    Tile *x;        // the normed residual, by tile of all slots
    vec *per_sigma; // the same
    vec *keys;      // x by slot: across, that is x itself
    Tile *asking;   // x by tile of queries: before the last layer, that is x itself
    Head head[HEADS];
    Mlp *mlp;
} Layer;

typedef struct {
    Group group;
    ivec *token;          // by tile of all slots
    Residual *h;          // the residual on the way forward, its gradient on the way back
    Tile *d;              // the gradient of a head's z, and then of its q
    vec *dkeys, *scratch; // by slot
    vec *ds;
    Shortcut cut;
    Layer layer[LAYERS];
    void *owned[13 + LAYERS * (5 + 5 * HEADS)];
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
    static const float slopes[HEADS] = {SLOPES};
    Workspace *s = calloc(1, sizeof *s);
    if (!s) return NULL;
    const int across = length <= LONGEST_ACROSS;
    const size_t slots = length + MOST_KEYS;
    const size_t tiles = across ? slots : (size_t)VECS(length) + ALONG_TILES;
    const size_t key_size = slot_size(across, D) * sizeof(vec);
    size_t weights = 0; // each tile back from the last sees fewer keys, but for those of its block
    for (size_t t = 0; t < tiles; t++) weights += slots + (MOST_TILES - t) * (across ? 1 : LANES);

    s->group = (Group){.length = length, .across = across};
    s->group.position = own(s, 3 * slots, sizeof(int32_t));
    s->group.mask = own(s, slots, sizeof(vec));
    s->group.all.lanes = own(s, tiles, sizeof(Lanes));
    s->group.scored.lanes = own(s, tiles, sizeof(Lanes));
    s->token = own(s, tiles, sizeof(ivec));
    s->h = own(s, tiles, sizeof(Residual));
    s->d = own(s, tiles, sizeof(Tile));
    s->dkeys = own(s, slots, key_size);
    s->scratch = own(s, slots, slot_size(across, R) * sizeof(vec));
    s->ds = own(s, slots, MOST_TILES * sizeof(vec));
    s->cut.token = own(s, slots, sizeof(int32_t));
    s->cut.per_sigma = own(s, slots, sizeof(float));
    s->cut.radial = own(s, slots, sizeof(vec));
    for (int n = 0; n < LAYERS; n++) {
        Layer *layer = &s->layer[n];
        layer->x = own(s, tiles, sizeof(Tile));
        layer->per_sigma = own(s, tiles, sizeof(vec));
        layer->keys = across ? (vec *)layer->x : own(s, slots, key_size);
        layer->asking = n < LAYERS - 1 ? layer->x : own(s, tiles, sizeof(Tile));
        layer->mlp = own(s, tiles / COLUMNS + 1, sizeof(Mlp));
        for (int i = 0; i < HEADS; i++) {
            Head *head = &layer->head[i];
            head->q = own(s, tiles, sizeof(Tile));
            head->z = own(s, tiles, sizeof(Tile));
            head->per_total = own(s, tiles, sizeof(vec));
            head->s = head->p = own(s, weights, sizeof(vec));
            if (n == 0 && !across) head->s = own(s, weights, sizeof(vec)); // for the shortcut
            head->slope = slopes[i] * LOG2E;
        }
    }
    if (!s->failed) return s;
    workspace_free(s);
    return NULL;
}
