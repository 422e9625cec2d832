"""The data: Bayes nets, their tokens, the sampler, the masks and the exact posterior."""
