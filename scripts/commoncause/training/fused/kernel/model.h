// One sequence through the embedding and the layers, and back.
#pragma once
#include "workspace.h"

static const Tiling *queries_of(const Workspace *s, int layer) {
    return layer == LAYERS - 1 ? &s->scored : &s->all;
}

static void layer_forward(const LayerWeights *w, Workspace *s, int n) {
    Layer *layer = &s->layer[n];
    Row *keys = cleared(s, layer->keys);
    for (int t = 0; t < s->all.tiles; t++) {
        norm(s->h[t], &layer->norm[t]);
        scatter_add(&s->all, t, layer->norm[t].x, keys);
    }
    const Tiling *queries = queries_of(s, n);
    if (queries != &s->all) retile(s, &s->all, queries);

    vec *p = layer->p;
    for (int t = 0; t < queries->tiles; t++) {
        Query *query = &layer->queries[t];
        gather(queries, t, keys, query->x);
        for (int i = 0; i < HEADS; i++, p += keys_seen(queries->at[t])) {
            Head *head = &query->head[i];
            head->p = p;
            affine(D, D, &w->query[i], query->x, head->q);
            attend(queries->at[t], keys, head);
            Tile a;
            affine(D, D, &w->value[i], head->z, a);
            add(D, a, s->h[t]);
        }
        mlp(w, &query->mlp, s->h[t]);
    }
}

static void layer_backward(const LayerWeights *w, LayerWeights *dw, Workspace *s, int n) {
    Layer *layer = &s->layer[n];
    const Tiling *queries = queries_of(s, n);
    Row *dkeys = cleared(s, s->dkeys);
    for (int t = queries->tiles - 1; t >= 0; t--) { // the last tile is the freshest in cache
        const Query *query = &layer->queries[t];
        Tile dx, dz, dq;
        mlp_backward(w, dw, &query->mlp, s->h[t]);
        for (int i = 0; i < HEADS; i++) {
            const Head *head = &query->head[i];
            affine_backward(D, D, &w->value[i], &dw->value[i], head->z, s->h[t], dz);
            attend_backward(queries->at[t], layer->keys, head, dz, dq, dkeys, s->ds);
            affine_backward(D, D, &w->query[i], &dw->query[i], query->x, dq, dx);
            scatter_add(queries, t, dx, dkeys);
        }
    }
    if (queries != &s->all) retile(s, queries, &s->all);

    for (int t = 0; t < s->all.tiles; t++) {
        Tile dx;
        gather(&s->all, t, dkeys, dx);
        norm_backward(&layer->norm[t], dx, s->h[t]);
    }
    // Gathering has copied the first row's gradient into the spare lanes.
    const vec live = live_lanes(&s->all, 0);
    for (int f = 0; f < D; f++) s->h[0][f] *= live;
}

// Leaves the final residual of the scored positions in s->h.
static void forward(const Weights *w, Row *sinusoids, const int16_t *tokens, Workspace *s) {
    for (int row = 0; row < s->rows; row++) {
        const int i = s->position[row];
        for (int c = 0; c < VECS(D); c++) s->scratch[row][c] = w->embed[tokens[i]][c] + sinusoids[i][c];
    }
    for (int t = 0; t < s->all.tiles; t++) gather(&s->all, t, s->scratch, s->h[t]);
    for (int n = 0; n < LAYERS; n++) layer_forward(&w->layer[n], s, n);
}

// Starts from the final residual's gradient in s->h.
static void backward(const Weights *w, Weights *dw, const int16_t *tokens, Workspace *s) {
    for (int n = LAYERS - 1; n >= 0; n--) layer_backward(&w->layer[n], &dw->layer[n], s, n);
    Row *rows = cleared(s, s->scratch);
    for (int t = 0; t < s->all.tiles; t++) scatter_add(&s->all, t, s->h[t], rows);
    for (int row = 0; row < s->rows; row++)
        for (int c = 0; c < VECS(D); c++) dw->embed[tokens[s->position[row]]][c] += rows[row][c];
}
