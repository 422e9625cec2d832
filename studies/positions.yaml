# Which positions let a model work at four times its training length? The quick recipe.

study: positions
checkpoint: blind
seeds: [3001, 3002, 3003, 3004, 3005, 3006, 3007, 3008, 3009, 3010]
held_out: [1]

sweep:
  model.positions: [sinusoidal, learned, alibi, none]
