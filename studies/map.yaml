# Where does attention average and the LayerNorm amplify, and where does attention simply sum?
# Short sequences at a constant rate, with p = 0.8 held out: 27 cells of three seeds.

study: map
checkpoint: blind
held_out: [1]

training:
  learning_rate: 0.05
  decay_share: 0

sweep:
  training.batch_size: [24, 96, 384]
  training.weight_decay: [0.01, 0.03, 0.1]
  training.steps: [3000, 10000, 30000]
