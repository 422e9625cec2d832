# Snakemake applies this to every run, and over any other profile: keep it short.
keep-going: true        # a model that fails does not stop the others
rerun-incomplete: true  # outputs are written atomically, so redoing a killed job is always safe
scheduler: greedy       # the default needs a solver, whose program fails on Apple Silicon
# Not the caches, so that Snakemake starts even if it cannot write to the user's cache.
shared-fs-usage: [persistence, input-output, sources, storage-local-copies, software-deployment]
