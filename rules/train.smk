# One training job for each model that does not exist yet.
#
# A finished model is an input to the workflow, not an output: no rule matches it. So no edit,
# checkout, --forceall or mark of an incomplete job can make Snakemake delete hours of training.
# Models are written atomically, so one that exists is whole. To retrain one, delete it.

from commoncause.training import cost

FRESHNESS = f"{STUDY}/data/freshness.json"
MODELS = [model_file(*run) for run in RUNS]
RESUME = "results/models/{recipe}/.resume"
FINISHED, UNFINISHED = ({recipe: [] for recipe in RECIPES} for _ in range(2))
for (recipe, run), path in zip(RUNS, map(Path, MODELS)):
    if PRETRAINED or path.exists():
        FINISHED[recipe].append(path)
    else:
        UNFINISHED[recipe].append(re.escape(run))
# Whether a model is finished depends on two wildcards, so the first looks ahead at the second.
TRAINABLE = [rf"{x}(?=/(?:{'|'.join(runs)})\.nc)" for x, runs in UNFINISHED.items() if runs]
STALE = []

if workflow.is_main_process and any(FINISHED.values()):
    from commoncause import freshness, shipped

    try:
        for recipe, paths in FINISHED.items():
            if PRETRAINED:
                shipped.verify(paths)
            STALE += freshness.check_models(RECIPES[recipe], paths)
    except UserError as error:
        sys.exit(f"Model error: {error}")
    for warning in STALE:
        logger.warning(f"Warning: {warning}")


rule models:
    input:
        MODELS,
    localrule: True


rule train:
    input:
        VALIDATION,
    output:
        "results/models/{recipe}/{run}.nc",
    log:
        "results/models/{recipe}/logs/{run}.log",
    wildcard_constraints:
        recipe="|".join(TRAINABLE) or NOTHING,
    priority: lambda w: len(RUNS) - RUNS.index((w.recipe, w.run))
    conda:
        ENV
    threads: CONFIG.threads
    resources:
        mem_mb=growing(cost.megabytes),
        runtime=growing(cost.minutes),
        gpu=int(CONFIG.device == "cuda"),
    params:
        resume=f"{RESUME}/{{run}}.npz",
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
    for recipe, run in RUNS:
        if Path(f"results/models/{recipe}/{run}.nc").exists():
            for path in Path(RESUME.format(recipe=recipe)).glob(f"*{run}.npz*"):
                path.unlink(missing_ok=True)
