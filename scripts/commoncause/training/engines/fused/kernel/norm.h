// A norm without gain or bias: x = h / sigma. Over the D centred features it is LayerNorm, and
// over all WIDTH it is RMSNorm.
#pragma once
#include "layout.h"

typedef struct {
    vec x[R];
    vec per_sigma;
} Norm;

// Four partial sums, so that each addition need not wait for the one before.
INLINE vec dot(int features, const vec *a, const vec *b) {
    vec sum[4] = {0};
    UNROLLED for (int f = 0; f < features; f++) sum[f % 4] = vfma(a[f], b[f], sum[f % 4]);
    return (sum[0] + sum[1]) + (sum[2] + sum[3]);
}

INLINE void norm(int features, const vec *h, Norm *n) {
    vec per_sigma = n->per_sigma = 1 / vsqrt(dot(features, h, h) * (1.0f / WIDTH) + EPSILON);
    UNROLLED for (int f = 0; f < features; f++) n->x[f] = h[f] * per_sigma;
}

// Adds to dh.
INLINE void norm_backward(int features, const Norm *n, const vec *dx, vec *dh) {
    vec along = dot(features, n->x, dx) * (-1.0f / WIDTH), per_sigma = n->per_sigma;
    UNROLLED for (int f = 0; f < features; f++)
        dh[f] = vfma(vfma(along, n->x[f], dx[f]), per_sigma, dh[f]);
}
