# One training job for each model that does not exist yet.
#
# A finished model is an input to the workflow, not an output: no rule matches it. So no edit,
# checkout, --forceall or mark of an incomplete job can make Snakemake delete hours of training.
# Models are written atomically, so one that exists is whole. To retrain one, delete it.

from commoncause.training.cost import step_flop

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


def training_minutes():
    """At a third of the speeds in docs/performance.md, or less. A retry resumes."""
    flop_per_second = 5e9 if CONFIG.engine == "torch" else 3e10
    return 10 + CONFIG.training.steps * step_flop(CONFIG) / flop_per_second / 60


def training_megabytes():
    sequences = CONFIG.validation.sequences + CONFIG.training.batch_size
    attention = CONFIG.model.layers * CONFIG.model.heads * CONFIG.process.length**2
    return 1000 + (80 * sequences * CONFIG.process.length + 8 * attention * CONFIG.threads) / 1e6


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
        mem_mb=growing(training_megabytes()),
        runtime=growing(training_minutes()),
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
