// The fused engine's entry points. layout.h is the place to start reading.
//
// Arrays are [sequence][position]. engine.py has checked their shapes and every index in them,
// that no hidden position is scored, and that for a gradient the last position is not.
#include "loss.h"
#include "model.h"

typedef struct {
    const Weights *weights;
    ResidualRow *positions; // added to the embeddings
    const int16_t *tokens;
    const uint8_t *hidden, *scored;
} Problem;

int lanes(void) { return LANES; }
long weight_floats(void) { return sizeof(Weights) / sizeof(float); }

// Runs one sequence forward, unless nothing in it is scored. Returns its offset in the arrays.
static long run(const Problem *problem, Workspace *s, int sequence) {
    const long offset = (long)sequence * s->length;
    arrange(s, problem->hidden + offset, problem->scored + offset);
    if (s->scored.tiles) forward(problem->weights, problem->positions, problem->tokens + offset, s);
    return offset;
}

static long position_of(const Workspace *s, int t, int lane) {
    return s->position[s->scored.at[t][lane]];
}

// The summed loss of sequences [first, end), and its gradient.
double gradient(const Problem *problem, Workspace *s, int first, int end, Gradient *out) {
    const uint64_t mode = flush_denormals();
    double total = 0;
    memset(out, 0, sizeof *out + LEARNED * s->length * sizeof(ResidualRow));
    for (int sequence = first; sequence < end; sequence++) {
        const int16_t *tokens = problem->tokens + run(problem, s, sequence);
        if (!s->scored.tiles) continue;
        vec loss = splat(0);
        for (int t = 0; t < s->scored.tiles; t++) {
            Readout r;
            ivec next;
            for (int i = 0; i < LANES; i++) next[i] = tokens[position_of(s, t, i) + 1];
            readout(problem->weights, s->h[t], &r);
            const vec weight = live_lanes(&s->scored, t);
            loss += loss_backward(problem->weights, &out->weights, &r, next, weight, s->h[t]);
        }
        backward(problem->weights, out, s);
        total += sum_lanes(loss);
    }
    set_float_mode(mode);
    return total;
}

// At each scored position, the cross-entropy to row `state` of `table`.
void evaluate(const Problem *problem, Workspace *s, int first, int end,
              const int32_t *states, const float *table, float *out) {
    const uint64_t mode = flush_denormals();
    for (int sequence = first; sequence < end; sequence++) {
        const long offset = run(problem, s, sequence);
        for (int t = 0; t < s->scored.tiles; t++) {
            Readout r;
            ivec state;
            for (int i = 0; i < LANES; i++) state[i] = states[offset + position_of(s, t, i)];
            readout(problem->weights, s->h[t], &r);
            const vec loss = cross_entropy(&r, state, table);
            for (int i = 0; i < LANES; i++) out[offset + position_of(s, t, i)] = loss[i];
        }
    }
    set_float_mode(mode);
}
