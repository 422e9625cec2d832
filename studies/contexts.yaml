# Do more contexts help? Short sequences at a constant rate, with p spread from 0.55 to 0.95.
# Each list starts with the paper's three, so that those are the ones held out.

study: contexts
checkpoint: blind
held_out: [0, 1, 2]

training:
  learning_rate: 0.05
  decay_share: 0
  weight_decay: 0.03

sweep:
  process.contexts:
    three: [0.7, 0.8, 0.9]
    nine: [0.7, 0.8, 0.9, 0.55, 0.6, 0.65, 0.75, 0.85, 0.95]
    seventeen:
      [0.7, 0.8, 0.9, 0.55, 0.575, 0.6, 0.625, 0.65, 0.675, 0.725, 0.75, 0.775, 0.825,
       0.85, 0.875, 0.925, 0.95]
    thirty-two:
      [0.7, 0.8, 0.9, 0.55, 0.563, 0.576, 0.589, 0.602, 0.615, 0.627, 0.64, 0.653, 0.666,
       0.679, 0.692, 0.718, 0.731, 0.744, 0.756, 0.769, 0.782, 0.808, 0.821, 0.834, 0.847,
       0.86, 0.873, 0.885, 0.911, 0.924, 0.937, 0.95]
