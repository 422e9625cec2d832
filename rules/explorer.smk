# The weights and landmarks that the report's explorer carries: one job per batch of seeds.

from commoncause.report.explorer.selection import explored_seeds

EXPLORED = f"{ANALYSIS}/seeds/{{recipe}}/explorer_seed{{seeds}}.nc"
EXPLORER_FILES = expand(EXPLORED, recipe=RECIPE, seeds=batches(explored_seeds(CONFIG)))


rule explore:
    input:
        source_files("explore"),
        models=batch_models,
        probe=PROBE,
    output:
        EXPLORED,
    log:
        f"{LOGS}/analyze/{{recipe}}/explorer_seed{{seeds}}.log",
    conda:
        ENV
    resources:
        mem_mb=growing(SEED_MB),
        runtime=growing(SEED_MINUTES),
    params:
        settings=settings("process", "model", "probe", "held_out"),
    script:
        "../scripts/explore.py"
