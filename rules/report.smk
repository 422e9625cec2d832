# The tables, the scorecard and the report.

from commoncause.catalogue import TABLES
from commoncause.layout import PACKAGE

TABLE_FILES = [f"{STUDY}/tables/{name}.csv" for name in TABLES]
SWEEP_TABLE = f"{STUDY}/tables/sweep.csv"
SCORECARD = f"{STUDY}/scorecard.csv"
ALL_SCORECARDS = [f"{STUDY}/tables/scorecard_{name}.csv" for name in ("selected", "blind", "last")]
EVERY_TABLE = [SCORECARD, *TABLE_FILES, *ALL_SCORECARDS, SWEEP_TABLE]
WANTED_TABLES = [SCORECARD, *TABLE_FILES] * PAPER + [SWEEP_TABLE] * ("sweep" in ASKED)
if not CONFIG.sweep:  # those made earlier are kept current too, so that none goes stale
    WANTED_TABLES += [path for path in EVERY_TABLE if Path(path).exists()]
elif workflow.is_main_process and Path(PROBE).exists():
    logger.warning(
        f"Warning: {STUDY}/ holds results from before it was a sweep, which are not updated. "
        "Delete that folder, or give the sweep another `study`."
    )
REPORT = f"{STUDY}/report.html"
PAGE_SOURCES = sorted(x for y in ("html", "css", "js") for x in PACKAGE.glob(f"report/**/*.{y}"))
SCORED = (*ANALYSES, "training")


rule table:
    input:
        source_files("table"),
        numbers=lambda w: (
            pooled_file("attention", CONFIG.checkpoint) if w.table == "table3" else TRAINING
        ),
    output:
        report(
            f"{STUDY}/tables/{{table}}.csv",
            caption="captions/table.rst",
            category="Training",
            labels=lambda w: {"name": f"{w.table}: {TABLES[w.table]}"},
        ),
    log:
        f"{LOGS}/tables/{{table}}.log",
    wildcard_constraints:
        table="|".join(TABLES),
    conda:
        ENV
    resources:
        mem_mb=growing(400 + POOLED_MB),
        runtime=growing(5),
    params:
        table="{table}",
        title=lambda w: TABLES[w.table],
        settings=settings(
            "process", "model", "training", "validation", "seeds", "held_out", "checkpoint"
        ),
    script:
        "../scripts/table.py"


rule scorecard_numbers:
    input:
        source_files("summarise", "commoncause.summaries.scorecard"),
        lambda w: one_recipe("the scorecard"),
        unpack(lambda w: {name: pooled_file(name, w.checkpoint) for name in SCORED}),
    output:
        pooled_file("scorecard", "{checkpoint}"),
    log:
        f"{LOGS}/tables/scorecard_numbers_{{checkpoint}}.log",
    conda:
        ENV
    resources:
        mem_mb=growing(500 + POOLED_MB + CONFIG.bootstrap.resamples * len(CONFIG.seeds) / 2e4),
        runtime=growing(NUMBERS_MINUTES),
    params:
        module="commoncause.summaries.scorecard",
        needs=SCORED,
        settings=settings("process", "model", "bootstrap"),
    script:
        "../scripts/summarise.py"


rule scorecard_table:
    input:
        source_files("table"),
        numbers=pooled_file("scorecard", "{checkpoint}"),
    output:
        f"{STUDY}/tables/scorecard_{{checkpoint}}.csv",
    log:
        f"{LOGS}/tables/scorecard_{{checkpoint}}.log",
    conda:
        ENV
    resources:
        mem_mb=growing(400),
        runtime=growing(5),
    params:
        table="scorecard",
    script:
        "../scripts/table.py"


use rule scorecard_table as sweep_table with:
    input:
        source_files("table"),
        numbers=pooled_file("sweep", CONFIG.checkpoint),
    output:
        SWEEP_TABLE,
    log:
        f"{LOGS}/tables/sweep.log",
    params:
        table="sweep",


rule scorecard_copy:
    input:
        f"{STUDY}/tables/scorecard_{CONFIG.checkpoint}.csv",
    output:
        report(SCORECARD, caption="captions/scorecard.rst", category="Scorecard"),
    log:
        f"{LOGS}/tables/scorecard.log",
    localrule: True
    conda:
        ENV
    params:
        settings=settings("checkpoint"),
    shell:
        "(cp {input:q} {output:q}.tmp && mv {output:q}.tmp {output:q}) 2>{log:q}"


rule scorecard:
    input:
        rules.models.input,
        SCORECARD,
    localrule: True


rule scorecards:
    input:
        rules.models.input,
        ALL_SCORECARDS,
    localrule: True


rule report:
    input:
        source_files("report", *(f"commoncause.figures.{name}" for name in DRAWN)),
        [memory.copy_of(path) for path in PAGE_SOURCES],
        images=expand(f"{STUDY}/figures/{{name}}.png", name=DRAWN),
        numbers=[pooled_file(name, CONFIG.checkpoint) for name in DRAWN],
        tables=TABLE_FILES if PAPER else [],
        scorecard=[pooled_file("scorecard", CONFIG.checkpoint)] if PAPER else [],
        explorer=EXPLORER_FILES if PAPER else [],
        models=MODELS,
        freshness=FRESHNESS,
    output:
        report(REPORT, caption="captions/report.rst", category="Scorecard"),
    log:
        f"{LOGS}/report.log",
    conda:
        ENV
    resources:
        mem_mb=growing(500 + POOLED_MB),
        runtime=growing(5),
    params:
        settings=settings(),
    script:
        "../scripts/report.py"
