# Lay this over generalise.yaml: the repair, on the seeds that had no part in choosing its settings.

study: repaired
questions: [repair]
pretrained: pretrained/generalise
seeds: [1002, 1003, 1004, 1005]
