# Does the gain keep counting to three and four children? Short sequences, at a constant rate.
# Only the largest count is ever held out: in one context, or in all, so that it is never seen.

study: children
checkpoint: blind

training:
  learning_rate: 0.05
  decay_share: 0
  weight_decay: 0.03

sweep:
  process.children: [2, 3, 4]
  held_out:
    one context: all
    every context: [[0, 1, 2]]
