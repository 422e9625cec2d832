# How many of nine contexts can be held out at once? The quick recipe.
# Each entry holds out p = 0.8 and those nearest to it.

study: several
checkpoint: blind

process:
  contexts: [0.7, 0.8, 0.9, 0.55, 0.6, 0.65, 0.75, 0.85, 0.95]

sweep:
  held_out:
    one: [[1]]
    three: [[1, 6, 7]]
    five: [[0, 1, 2, 6, 7]]
    seven: [[0, 1, 2, 5, 6, 7, 8]]
