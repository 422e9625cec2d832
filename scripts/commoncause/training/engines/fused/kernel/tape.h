// Runs a tape of tape.py: small matrix products, out += a b, within one array.
#pragma once
#include <string.h>

#include "vector.h"

typedef struct {
    int32_t at, down, right; // the first entry's index, and the strides
} Operand;

typedef struct {
    int32_t rows, columns, inner;
    Operand out, a, b;
} Product;

// The first n lanes, from floats that stand `stride` apart.
INLINE vec load_lanes(const float *at, int stride, int n) {
    vec v = splat(0);
    if (stride == 1 && n == LANES) memcpy(&v, at, sizeof v);
    else for (int i = 0; i < n; i++) v[i] = at[i * stride];
    return v;
}

INLINE void add_lanes(float *at, int stride, int n, vec v) {
    if (stride == 1 && n == LANES) {
        v += load_lanes(at, 1, LANES);
        memcpy(at, &v, sizeof v);
    } else {
        for (int i = 0; i < n; i++) at[i * stride] += v[i];
    }
}

void run_tape(float *memory, const Product *tape, int count) {
    enum { ROWS = 4, INNER = 64 }; // at a time
    for (const Product *p = tape; p < tape + count; p++)
        for (int k0 = 0; k0 < p->inner; k0 += INNER)
            for (int j = 0; j < p->columns; j += LANES) {
                const int K = LEAST(INNER, p->inner - k0), n = LEAST(LANES, p->columns - j);
                const Operand a = p->a, b = p->b, out = p->out;
                vec x[INNER];
                for (int k = 0; k < K; k++)
                    x[k] = load_lanes(memory + b.at + (k0 + k) * b.down + j * b.right, b.right, n);
                for (int i = 0; i < p->rows; i += ROWS) {
                    float *y = memory + out.at + i * out.down + j * out.right;
                    const float *row[ROWS];
                    vec sum[ROWS] = {0};
                    UNROLLED for (int m = 0; m < ROWS; m++)
                        row[m] = memory + a.at + LEAST(i + m, p->rows - 1) * a.down + k0 * a.right;
                    for (int k = 0; k < K; k++)
                        UNROLLED for (int m = 0; m < ROWS; m++)
                            sum[m] = vfma(splat(row[m][k * a.right]), x[k], sum[m]);
                    UNROLLED for (int m = 0; m < ROWS; m++)
                        if (i + m < p->rows) add_lanes(y + m * out.down, out.right, n, sum[m]);
                }
            }
}
