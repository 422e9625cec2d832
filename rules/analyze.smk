# The analyses: one job per (analysis, seed), then one that pools the seeds.


rule analyze:
    input:
        lambda w: source_files("analyze", f"commoncause.analysis.{w.analysis}"),
        models=lambda w: [model_file(run_name(each, w.seed)) for each in CONFIG.held_out_sets],
        probe=PROBE,
    output:
        BY_SEED,
    log:
        f"{LOGS}/analyze/{{checkpoint}}/{{analysis}}_seed{{seed}}.log",
    conda:
        ENV
    resources:
        mem_mb=growing(SEED_MB),
        runtime=growing(SEED_MINUTES),
    params:
        settings=settings("process", "model", "probe", "held_out"),
    script:
        "../scripts/analyze.py"


rule pool:
    input:
        source_files("pool"),
        parts=expand(BY_SEED, seed=CONFIG.seeds, allow_missing=True),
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
        parts=[model_file(run) for run in RUNS],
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
