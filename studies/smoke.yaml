# Every stage in a minute or a few, to check an installation. Its models are barely trained.

study: smoke
checkpoint: selected
seeds: [1, 2]
held_out: [0, 2]

training:
  steps: 300
  batch_size: 128
  learning_rate: 0.05
  decay_share: 0
  weight_decay: 0.03

validation:
  sequences: 48

probe:
  sequences: 60

bootstrap:
  resamples: 200
