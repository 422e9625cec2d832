# A sweep in a minute or a few, to check an installation. Its models are barely trained.

study: smoke-sweep
seeds: [1, 2]

training:
  steps: 100
  batch_size: 32

validation:
  sequences: 48

probe:
  sequences: 30

bootstrap:
  resamples: 200

sweep:
  process.children: [2, 3]
  held_out:
    first context: [0]
    nothing: [[]]
