// The kernel as a program, for builds that Python cannot load: sanitized ones, and Arm's.
// Every array is allocated at its exact size, so that the sanitizers see any overrun.
#include <stdio.h>

#include "kernel.c"

static void *take(size_t bytes) {
    void *array;
    if (posix_memalign(&array, 64, bytes) || fread(array, 1, bytes, stdin) != bytes) exit(2);
    return array;
}

int main(int argc, char **argv) {
    if (argc == 1) return printf("%d", lanes()) < 0;
    const int sequences = atoi(argv[1]), length = atoi(argv[2]), n = sequences * length;
    const size_t gradient_bytes = sizeof(Gradient) + LEARNED * length * sizeof(ResidualRow);
    Weights *weights = take(sizeof(Weights));
    Gradient *dw = take(gradient_bytes);
    ResidualRow *positions = take(length * sizeof(ResidualRow));
    int16_t *tokens = take(2 * n);
    uint8_t *hidden = take(n), *scored = take(n);
    int32_t *states = take(4 * n);
    float *table = take(4 * VOCABULARY * VOCABULARY), *out = take(4 * n);

    const Problem problem = {weights, positions, tokens, hidden, scored};
    Workspace *s = workspace_new(length);
    const float loss = gradient(&problem, s, 0, sequences, dw);
    evaluate(&problem, s, 0, sequences, states, table, out);
    fwrite(&loss, 4, 1, stdout);
    fwrite(out, 4, n, stdout);
    fwrite(dw, gradient_bytes, 1, stdout);
    workspace_free(s);
    return 0;
}
