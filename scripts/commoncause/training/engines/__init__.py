"""The engines: each gives a gradient and a cross-entropy, for one flat vector of weights."""
