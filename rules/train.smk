# One training job for each model that does not exist yet.
#
# A finished model is an input to the workflow, not an output: no rule matches it. So no edit,
# checkout, --forceall or mark of an incomplete job can make Snakemake delete hours of training.
# Models are written atomically, so one that exists is whole. To retrain one, delete it.

from commoncause.training import cost

FRESHNESS = f"{STUDY}/data/freshness.json"
FINISHED = {run for run in RUNS if CONFIG.pretrained or Path(model_file(run)).exists()}
RESUME = f"results/models/{RECIPE}/.resume"
STALE = []

if workflow.is_main_process and FINISHED:
    from commoncause import freshness, shipped

    try:
        paths = [Path(model_file(run)) for run in RUNS if run in FINISHED]
        if CONFIG.pretrained:
            shipped.verify(paths)
        STALE = freshness.check_models(CONFIG, paths)
    except UserError as error:
        sys.exit(f"Model error: {error}")
    for warning in STALE:
        logger.warning(f"Warning: {warning}")


rule models:
    input:
        [model_file(run) for run in RUNS],
    localrule: True


rule train:
    input:
        VALIDATION,
    output:
        f"results/models/{RECIPE}/{{run}}.nc",
    log:
        f"results/models/{RECIPE}/logs/{{run}}.log",
    wildcard_constraints:
        run="|".join(re.escape(run) for run in RUNS if run not in FINISHED) or "(?!)",
    priority: lambda wildcards: len(RUNS) - RUNS.index(wildcards.run)
    conda:
        ENV
    threads: CONFIG.threads
    resources:
        mem_mb=growing(cost.megabytes(CONFIG)),
        runtime=growing(cost.minutes(CONFIG)),
        gpu=int(CONFIG.device == "cuda"),
    params:
        resume=lambda wildcards: f"{RESUME}/{wildcards.run}.npz",
    script:
        "../scripts/train.py"


rule freshness:
    output:
        FRESHNESS,
    log:
        f"{LOGS}/freshness.log",
    localrule: True
    conda:
        ENV
    params:
        warnings=STALE,
    script:
        "../scripts/freshness.py"


onsuccess:
    for run in RUNS:
        if Path(f"results/models/{RECIPE}/{run}.nc").exists():
            for path in Path(RESUME).glob(f"*{run}.npz*"):
                path.unlink(missing_ok=True)
