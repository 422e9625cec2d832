# Processes in which a plain average of the evidence cannot be right. Short sequences, at a constant rate.

study: uneven
checkpoint: blind

training:
  learning_rate: 0.05
  decay_share: 0
  weight_decay: 0.03

sweep:
  process.contexts:
    even: [0.7, 0.8, 0.9]
    unequal children: [[0.6, 0.8], [0.7, 0.9], [0.8, 0.95]]
    unfair parent: [{p: 0.7, prior: 0.7}, {p: 0.8, prior: 0.7}, {p: 0.9, prior: 0.7}]
