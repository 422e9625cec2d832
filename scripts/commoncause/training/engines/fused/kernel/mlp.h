// The MLP with its norm, added to the residual.
#pragma once
#include "linear.h"
#include "norm.h"

typedef struct {
    Norm norm;
    vec value[MLP_WIDTH], slope[MLP_WIDTH]; // of each unit's GELU
} Mlp;

// GELU(u) = u Phi(u). The tail of Phi is Abramowitz and Stegun's 7.1.26, good to 1e-7.
INLINE void gelu(vec u, vec *value, vec *slope) {
    vec bell = vexp2(u * u * (-0.5f * LOG2E));
    vec t = 1 / vfma(vmax(u, -u), splat(0.3275911f * 0.70710678f), splat(1));
    vec p = splat(0.5f * 1.061405429f);
    p = vfma(p, t, splat(0.5f * -1.453152027f));
    p = vfma(p, t, splat(0.5f * 1.421413741f));
    p = vfma(p, t, splat(0.5f * -0.284496736f));
    p = vfma(p, t, splat(0.5f * 0.254829592f));
    vec tail = p * t * bell, Phi = choose(u < 0, tail, 1 - tail);
    *value = u * Phi;
    *slope = vfma(u * 0.39894228f, bell, Phi);
}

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
