// LayerNorm of a residual that is centred already, without gain or bias: x = h / sigma.
#pragma once
#include "layout.h"

typedef struct {
    Tile x;
    vec per_sigma;
} Norm;

// Four partial sums, so that each addition need not wait for the one before.
INLINE vec dot(const Tile a, const Tile b) {
    vec sum[4] = {0};
    UNROLLED for (int f = 0; f < D; f++) sum[f % 4] = vfma(a[f], b[f], sum[f % 4]);
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

INLINE void norm(const Tile h, Norm *n) {
    vec per_sigma = n->per_sigma = 1 / vsqrt(dot(h, h) * (1.0f / WIDTH) + EPSILON);
    UNROLLED for (int f = 0; f < D; f++) n->x[f] = h[f] * per_sigma;
}

// Adds to dh.
INLINE void norm_backward(const Norm *n, const Tile dx, Tile dh) {
    vec along = dot(n->x, dx) * (-1.0f / WIDTH), per_sigma = n->per_sigma;
    UNROLLED for (int f = 0; f < D; f++)
        dh[f] = vfma(vfma(along, n->x[f], dx[f]), per_sigma, dh[f]);
}
