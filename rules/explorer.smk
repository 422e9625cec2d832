# The weights and landmarks that the report's explorer carries: one job per seed.

from commoncause.report.explorer.selection import explored_seeds

EXPLORED = f"{ANALYSIS}/seeds/{RECIPE}/explorer_seed{{seed}}.nc"
EXPLORER_FILES = [EXPLORED.format(seed=seed) for seed in explored_seeds(CONFIG)]


rule explore:
    input:
        source_files("explore"),
        models=lambda w: [model_file(run_name(each, w.seed)) for each in CONFIG.held_out_sets],
        probe=PROBE,
    output:
        EXPLORED,
    log:
        f"{LOGS}/analyze/explorer_seed{{seed}}.log",
    conda:
        ENV
    resources:
        mem_mb=growing(SEED_MB),
        runtime=growing(SEED_MINUTES),
    params:
        settings=settings("process", "model", "probe", "held_out"),
    script:
        "../scripts/explore.py"
