// One sequence through the embedding and the layers, and back. Each stage takes all the tiles in
// turn, so that its weights stay in the first-level cache.
#pragma once
#include "workspace.h"

static const Tiling *queries_of(const Workspace *s, int layer) {
    return layer == LAYERS - 1 ? &s->scored : &s->all;
}

static void layer_forward(const Weights *weights, Workspace *s, int n) {
    const LayerWeights *w = &weights->layer[n];
    const Tiling *queries = queries_of(s, n);
    Layer *layer = &s->layer[n];
    Query *query = layer->queries;
    Row *keys = layer->keys;
    EACH_TILE(t, &s->all) {
        norm(D, s->h[t], &layer->norm[t]);
        scatter(D, &s->all, t, layer->norm[t].x, keys, SET);
    }
    if (queries != &s->all) retile(s, &s->all, queries);

    EACH_TILE(t, queries) {
        if (queries != &s->all) gather_keys(queries, t, keys, query[t].gathered);
        query[t].x = queries != &s->all ? query[t].gathered : layer->norm[t].x;
    }
    size_t used = 0;
    for (int i = 0; i < HEADS; i++) {
        EACH_TILE(t, queries) affine(D, D, &w->query[i], query[t].x, query[t].head[i].q);
        EACH_TILE(t, queries) {
            Head *head = &query[t].head[i];
            head->s = layer->s + used;
            head->p = layer->p + used;
            used += keys_seen(queries->at[t]);
            const Alibi alibi = alibi_for(s, i, queries->at[t]);
            attend(queries->at[t], keys, &alibi, head);
        }
        EACH_TILE(t, queries) {
            Residual a;
            affine(D, R, &w->value[i], query[t].head[i].z, a);
            add(R, a, s->h[t]);
        }
    }
    EACH_TILE(t, queries) mlp(w, &query[t].mlp, s->h[t]);
}

static void layer_backward(const Weights *weights, Weights *gradient, Workspace *s, int n) {
    const LayerWeights *w = &weights->layer[n];
    LayerWeights *dw = &gradient->layer[n];
    const Tiling *queries = queries_of(s, n);
    const Layer *layer = &s->layer[n];
    const Query *query = layer->queries;
    Row *dkeys = cleared(s, s->dkeys, sizeof *dkeys);
    Residual *dh = s->h;
    Tile dx, *d = s->d;

    EACH_TILE(t, queries) mlp_backward(w, dw, &query[t].mlp, dh[t]);
    for (int i = 0; i < HEADS; i++) {
        EACH_TILE(t, queries)
            affine_backward(D, R, &w->value[i], &dw->value[i], query[t].head[i].z, dh[t], d[t]);
        EACH_TILE(t, queries) {
            const ivec at = queries->at[t];
            const Shortcut *cut = n == 0 && shortcut_pays(at) ? &s->cut : NULL;
            const Alibi alibi = alibi_for(s, i, at);
            attend_backward(at, layer->keys, &alibi, &query[t].head[i], d[t], dkeys, s->ds, cut);
        }
        EACH_TILE(t, queries) {
            affine_backward(D, D, &w->query[i], &dw->query[i], query[t].x, d[t], dx);
            scatter(D, queries, t, dx, dkeys, ADD);
        }
    }
    if (queries != &s->all) retile(s, queries, &s->all);

    EACH_TILE(t, &s->all) {
        gather_keys(&s->all, t, dkeys, dx);
        norm_backward(D, &layer->norm[t], dx, dh[t]);
        if (n == 0 && !LEARNED) shortcut_finish(s->cut, s->all.at[t], &layer->norm[t], dh[t]);
    }
    // Gathering has copied the first row's gradient into the spare lanes.
    const vec live = live_lanes(&s->all, 0);
    for (int f = 0; f < R; f++) dh[0][f] *= live;
}

// Leaves the final residual of the scored positions in s->h.
static void forward(const Weights *w, ResidualRow *positions, const int16_t *tokens, Workspace *s) {
    for (int row = 0; row < s->rows; row++) {
        const int i = s->position[row], token = s->cut.token[row] = tokens[i];
        for (int c = 0; c < VECS(R); c++) s->scratch[row][c] = w->embed[token][c] + positions[i][c];
    }
    EACH_TILE(t, &s->all) gather_residual(&s->all, t, s->scratch, s->h[t]);
    for (int n = 0; n < LAYERS; n++) layer_forward(w, s, n);
}

// Starts from the final residual's gradient in s->h.
static void backward(const Weights *w, Gradient *gradient, Workspace *s) {
    Weights *dw = &gradient->weights;
    s->cut.dembed = dw->embed;
    memset(s->cut.along, 0, s->rows * sizeof(vec));
    EACH_TILE(t, &s->all)
        for (int i = 0; i < LANES; i++)
            s->cut.per_sigma[s->all.at[t][i]] = s->layer[0].norm[t].per_sigma[i];

    for (int n = LAYERS - 1; n >= 0; n--) layer_backward(w, dw, s, n);
    EACH_TILE(t, &s->all) scatter(R, &s->all, t, s->h[t], s->scratch, SET);
    for (int row = 0; row < s->rows; row++) {
        add(VECS(R), s->scratch[row], dw->embed[s->cut.token[row]]);
        if (LEARNED) add(VECS(R), s->scratch[row], gradient->positions[s->position[row]]);
    }
}
