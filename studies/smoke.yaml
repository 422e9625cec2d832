# Every stage in a minute or a few, to check an installation. Its models are barely trained.

study: smoke
seeds: [1, 2]
held_out: [0, 2]

training:
  steps: 300
  batch_size: 128

validation:
  sequences: 48

probe:
  sequences: 60

bootstrap:
  resamples: 200
