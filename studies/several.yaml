# How many of nine contexts can be held out at once? Short sequences, at a constant rate.
# In every cell each context is held out equally often, so the cells compare like with like.

study: several
checkpoint: blind

process:
  contexts: [0.7, 0.8, 0.9, 0.55, 0.6, 0.65, 0.75, 0.85, 0.95]

training:
  learning_rate: 0.05
  decay_share: 0
  weight_decay: 0.03

sweep:
  held_out:
    one: all
    three: [[3, 0, 7], [4, 6, 2], [5, 1, 8]]
    six: [[4, 6, 2, 5, 1, 8], [3, 0, 7, 5, 1, 8], [3, 0, 7, 4, 6, 2]]
    nine: [[0, 1, 2, 3, 4, 5, 6, 7, 8]]
