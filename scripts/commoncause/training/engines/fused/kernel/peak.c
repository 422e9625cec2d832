// The benchmark's yardstick: nothing but multiply-adds in registers.
#include "vector.h"

// Returns the floating-point operations done. `sink` keeps the compiler from skipping them.
double multiply_add(long rounds, float *sink) {
    enum { CHAINS = SUMS < 16 ? 12 : 16 }; // enough to hide the latency, and all in registers
    vec sum[CHAINS], a = splat(sink[0]), b = splat(sink[1]);
    UNROLLED for (int i = 0; i < CHAINS; i++) sum[i] = splat(sink[0] + i);
    for (long round = 0; round < rounds; round++) {
        UNROLLED for (int i = 0; i < CHAINS; i++) sum[i] = vfma(a, b, sum[i]);
    }
    UNROLLED for (int i = 0; i < CHAINS; i++) sink[0] += sum_lanes(sum[i]);
    return 2.0 * LANES * CHAINS * rounds;
}
