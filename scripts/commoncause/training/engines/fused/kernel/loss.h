// The read-out: final norm, logits, and cross-entropy to a target distribution.
#pragma once
#include "linear.h"
#include "norm.h"

typedef struct {
    Norm norm;
    vec logit[VOCABULARY], probability[VOCABULARY];
    vec log_total; // the log-probability of a token is its logit minus this
} Readout;

static void readout(const Weights *w, const Residual h, Readout *r) {
    if (FINAL_NORM == NORM_NONE) memcpy(r->norm.x, h, sizeof(Residual));
    else norm(R, h, &r->norm);
    affine(R, VOCABULARY, &w->unembed, r->norm.x, r->logit);
    vec top = r->logit[0], total = splat(0);
    for (int v = 1; v < VOCABULARY; v++) top = vmax(top, r->logit[v]);
    for (int v = 0; v < VOCABULARY; v++)
        total += r->probability[v] = vexp2((r->logit[v] - top) * LOG2E);
    vec per_total = 1 / total;
    for (int v = 0; v < VOCABULARY; v++) r->probability[v] *= per_total;
    r->log_total = top + vlog(total);
}

// Against a distribution for each lane: row `state` of `table`.
static vec cross_entropy(const Readout *r, ivec state, const float *table) {
    vec loss = splat(0);
    for (int v = 0; v < VOCABULARY; v++) {
        vec target;
        UNROLLED for (int i = 0; i < LANES; i++) target[i] = table[(long)state[i] * VOCABULARY + v];
        loss = vfma(target, r->log_total - r->logit[v], loss);
    }
    return loss;
}

// Against the token `next` in each lane, times `weight`. Returns the loss, and writes dh.
static vec loss_backward(const Weights *w, Weights *dw, const Readout *r, ivec next, vec weight,
                         Residual dh) {
    vec dlogit[VOCABULARY], dx[R], chosen = splat(0);
    for (int v = 0; v < VOCABULARY; v++) {
        chosen = choose(next == v, r->logit[v], chosen);
        dlogit[v] = weight * choose(next == v, r->probability[v] - 1, r->probability[v]);
    }
    affine_backward(R, VOCABULARY, &w->unembed, &dw->unembed, r->norm.x, dlogit, dx);
    for (int f = 0; f < R; f++) dh[f] = FINAL_NORM == NORM_NONE ? dx[f] : splat(0);
    if (FINAL_NORM != NORM_NONE) norm_backward(R, &r->norm, dx, dh);
    return weight * (r->log_total - chosen);
}
