// The fused engine's entry points. layout.h is the place to start reading.
//
// Arrays are [sequence][position]. engine.py has checked their shapes and every index in them,
// that no hidden position is scored, and that for a gradient the last position is not.
#include "loss.h"
#include "model.h"
#include "tape.h"

typedef struct {
    const Weights *weights;
    const int16_t *tokens;
    const uint8_t *hidden, *scored;
} Problem;

int lanes(void) { return LANES; }
long weight_floats(void) { return sizeof(Weights) / sizeof(float); }

#define EACH_GROUP(sequence) \
    for (int sequence = first; sequence < end; sequence += s->group.across ? LANES : 1)

// Runs one group forward, unless nothing in it is scored. Returns its offset in the arrays.
static long run(const Problem *problem, Workspace *s, int sequence, int end) {
    const long offset = (long)sequence * s->group.length;
    arrange(&s->group, end - sequence, problem->hidden + offset, problem->scored + offset);
    if (s->group.scored.tiles) forward(problem->weights, problem->tokens + offset, s);
    return offset;
}

// The summed loss of sequences [first, end), and its gradient.
double gradient(const Problem *problem, Workspace *s, int first, int end, Weights *out) {
    const uint64_t mode = flush_denormals();
    const Tiling *scored = &s->group.scored;
    double total = 0;
    memset(out, 0, sizeof *out + LEARNED * s->group.length * sizeof(ResidualRow));
    EACH_GROUP(sequence) {
        const int16_t *tokens = problem->tokens + run(problem, s, sequence, end);
        if (!scored->tiles) continue;
        vec loss = splat(0);
        EACH_FEW(t, count, scored->tiles) {
            Readout r;
            ivec next[COLUMNS];
            for (int k = 0; k < count; k++)
                for (int i = 0; i < LANES; i++) next[k][i] = tokens[scored->lanes[t + k].place[i] + 1];
            readout(problem->weights, count, s->h + t, &r);
            for (int k = 0; k < count; k++)
                loss += loss_and_gradient(r.logits[k], next[k], scored->lanes[t + k].live);
            readout_backward(problem->weights, out, count, &r, s->h + t);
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
    EACH_GROUP(sequence) {
        const long offset = run(problem, s, sequence, end);
        EACH_FEW(t, count, s->group.scored.tiles) {
            Readout r;
            readout(problem->weights, count, s->h + t, &r);
            for (int k = 0; k < count; k++) {
                const Lanes *lanes = &s->group.scored.lanes[t + k];
                ivec state;
                for (int i = 0; i < LANES; i++) state[i] = states[offset + lanes->place[i]];
                const vec loss = cross_entropy(r.logits[k], state, table);
                for (int i = 0; i < LANES; i++)
                    if (lanes->live[i]) out[offset + lanes->place[i]] = loss[i];
            }
        }
    }
    set_float_mode(mode);
}
