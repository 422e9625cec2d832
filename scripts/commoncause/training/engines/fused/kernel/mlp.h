// The MLP with its norm, added to the residual.
#pragma once
#include "linear.h"
#include "norm.h"

typedef struct {
    Norm norm;
    vec value[MLP_WIDTH], slope[MLP_WIDTH]; // of each unit's GELU
} Mlp;

static void mlp(const LayerWeights *w, Mlp *m, Residual h) {
    vec u[MLP_WIDTH], f[R];
    norm(D, h, &m->norm);
    affine(D, MLP_WIDTH, &w->mlp_in, m->norm.x, u);
    UNROLLED for (int i = 0; i < MLP_WIDTH; i++) gelu(u[i], &m->value[i], &m->slope[i]);
    affine(MLP_WIDTH, R, &w->mlp_out, m->value, f);
    add(R, f, h);
}

// Takes dh after the MLP to dh before it.
static void mlp_backward(const LayerWeights *w, LayerWeights *dw, const Mlp *m, Residual dh) {
    vec du[MLP_WIDTH], dx[D];
    affine_backward(MLP_WIDTH, R, &w->mlp_out, &dw->mlp_out, m->value, dh, du);
    UNROLLED for (int i = 0; i < MLP_WIDTH; i++) du[i] *= m->slope[i];
    affine_backward(D, MLP_WIDTH, &w->mlp_in, &dw->mlp_in, m->norm.x, du, dx);
    norm_backward(D, &m->norm, dx, dh);
}
