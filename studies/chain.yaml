# Do the models screen off? A → B → C, with B and C hidden after A.
# The factored models are told which tokens play the same part.

study: chain
questions: [inferences, independence, indirect]
checkpoint: last
seeds: [4001, 4002, 4003, 4004, 4005, 4006, 4007, 4008, 4009, 4010]
held_out: [1]

process:
  net: chain
  hide_after: [A]
  contexts: [0.7, 0.8, 0.9, 0.65, 0.75, 0.85, 0.95, 0.65, 0.75]
  triplets: 4

training:
  steps: 3000
  batch_size: 192
  learning_rate: 0.03
  decay_share: 0.5
  weight_decay: 0.02

validation:
  sequences: 1200
  every: 250

sweep:
  model.embeddings: [free, factored]
