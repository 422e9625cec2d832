# With no final norm, what supplies the gain? The quick recipe.

study: norm
checkpoint: blind
seeds: [3001, 3002, 3003, 3004, 3005, 3006, 3007, 3008, 3009, 3010]
held_out: [1]

sweep:
  model.final_norm: [layer, none]
