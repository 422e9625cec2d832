# Lay this over factored.yaml: its control, with the paper's free embeddings and all else the same.

study: unfactored
questions: [mechanism]

model:
  embeddings: free
