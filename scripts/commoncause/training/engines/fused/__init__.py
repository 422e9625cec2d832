"""The fused engine: a SIMD forward and backward pass in C, compiled on first use."""
