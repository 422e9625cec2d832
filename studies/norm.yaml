# With no final norm, what supplies the gain?
# The recipe is the smallest cell of map.yaml in which models average, as the paper's do.

study: norm
questions: [sources]
checkpoint: blind
seeds: [3001, 3002, 3003, 3004, 3005, 3006, 3007, 3008, 3009, 3010]
held_out: [1]

training:
  batch_size: 96
  learning_rate: 0.05
  decay_share: 0
  weight_decay: 0.01

sweep:
  model.final_norm: [layer, none]
