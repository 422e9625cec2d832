# The ceiling for the held-out rows: one recipe, with one context held out and with none.

study: ceiling
checkpoint: selected

training:
  learning_rate: 0.05
  decay_share: 0
  weight_decay: 0.03

sweep:
  held_out:
    one context: all
    nothing: [[]]
