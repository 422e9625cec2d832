# The numbers of each figure and table, and then the figure or table itself.


rule figure_numbers:
    input:
        RULES.inputs("figure_numbers"),
    output:
        OUTPUT["figure_numbers"],
    log:
        "results/{folder}/logs/figures/{numbers}_{checkpoint}.log",
    conda:
        ENV
    resources:
        **RULES.resources("figure_numbers"),
    script:
        "../scripts/summarise.py"


rule figure:
    input:
        RULES.inputs("figure"),
    output:
        report(
            OUTPUT["figure"],
            caption="captions/figure.rst",
            category=lambda w: PLAN.registry[w.name].section,
            # With a second label, Snakemake's page crashes on a category of two figures.
            labels=lambda w: {"name": f"{w.name}: {PLAN.registry[w.name].title}"},
        ),
        PLAN.images(OUTPUT["figure"])[1:],
        paths.TABLE,
    log:
        "results/{folder}/logs/figures/{name}.log",
    conda:
        ENV
    resources:
        **RULES.resources("figure"),
    params:
        title=lambda w: PLAN.registry[w.name].title,
        checkpoint=CONFIG.checkpoint,
    script:
        "../scripts/draw.py"


rule table:
    input:
        RULES.inputs("table"),
    output:
        report(
            OUTPUT["table"],
            caption="captions/table.rst",
            category="Tables",
            labels=lambda w: {"name": w.table},
        ),
    log:
        "results/{folder}/logs/tables/{table}.log",
    conda:
        ENV
    resources:
        **RULES.resources("table"),
    params:
        title=lambda w: PLAN.registry[PLAN.tables[w.table][0]].title,
    script:
        "../scripts/table.py"


rule scorecard_copy:
    input:
        RULES.inputs("scorecard_copy"),
    output:
        report(OUTPUT["scorecard_copy"], caption="captions/scorecard.rst", category="Scorecard"),
    log:
        "results/{folder}/logs/tables/scorecard.log",
    conda:
        ENV
    resources:
        **RULES.resources("scorecard_copy"),
    params:
        checkpoint=CONFIG.checkpoint,
    script:
        "../scripts/table.py"
