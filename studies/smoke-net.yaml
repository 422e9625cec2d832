# The questions for any net in a minute or a few, to check an installation. Its models are barely trained.

study: smoke-net
checkpoint: selected
seeds: [1, 2]
held_out: [0]

process:
  net:
    Weather: {states: [sun, cloud, rain], table: [0.5, 0.3, 0.2]}
    Holiday: {states: [yes, no], table: [0.3, 0.7]}
    Crowd:
      states: [none, some, full]
      parents: [Weather, Holiday]
      table: [[0, 0.2, 0.8], [0.2, 0.6, 0.2], [0.1, 0.6, 0.3], [0.5, 0.4, 0.1], [0.7, 0.3, 0], [1, 0, 0]]
    Umbrella: {states: [yes, no], parents: [Weather], table: [[0.1, 0.9], [0.4, 0.6], [0.9, 0.1]]}
  contexts: [0.8, 1]
  latent: [Weather]
  hide_after: [Holiday, Crowd]
  triplets: 4

training:
  steps: 300
  batch_size: 64
  learning_rate: 0.05
  decay_share: 0
  weight_decay: 0.03

validation:
  sequences: 48

probe:
  sequences: 30

bootstrap:
  resamples: 200
