# Lay this over open-points.yaml: the one setting that gave the paper's order of writers, on fresh seeds.

study: scaled
seeds: [150, 200, 300, 400, 500, 600]
sweep: null

model:
  embedding_scale: 4
