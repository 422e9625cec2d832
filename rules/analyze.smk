# The analyses: one job per analysis and batch of seeds, then one that pools the seeds.


rule analyze:
    input:
        lambda w: source_files("analyze", f"commoncause.analysis.{w.analysis}"),
        models=batch_models,
        probe=RECIPE_PROBE if CONFIG.sweep else PROBE,
    output:
        BY_SEED,
    log:
        f"{LOGS}/analyze/{{recipe}}/{{checkpoint}}/{{analysis}}_seed{{seeds}}.log",
    conda:
        ENV
    resources:
        mem_mb=growing(SEED_MB),
        runtime=growing(SEED_MINUTES),
    params:
        settings=lambda w: settings("process", "model", "probe", "held_out", of=RECIPES[w.recipe]),
    script:
        "../scripts/analyze.py"


rule pool:
    input:
        source_files("pool"),
        lambda w: one_recipe(f"the analysis {w.analysis}"),
        parts=lambda w: by_seed(RECIPE, w.analysis, w.checkpoint),
    output:
        pooled_file("{analysis}", "{checkpoint}"),
    log:
        f"{LOGS}/pool/{{analysis}}_{{checkpoint}}.log",
    conda:
        ENV
    resources:
        mem_mb=growing(500 + POOLED_MB),
        runtime=growing(5 + len(RUNS) / 500),
    params:
        which="analysis",
        settings=settings("process", "seeds", "held_out"),
    script:
        "../scripts/pool.py"


rule pool_training:
    input:
        source_files("pool"),
        lambda w: one_recipe("training.nc"),
        parts=MODELS,
    output:
        TRAINING,
    log:
        f"{LOGS}/pool/training.log",
    conda:
        ENV
    resources:
        mem_mb=growing(500 + POOLED_MB),
        runtime=growing(5 + len(RUNS) / 500),
    params:
        which="training",
        settings=settings("process", "seeds", "held_out"),
    script:
        "../scripts/pool.py"
