# Each figure's numbers, the figure itself, and a target of its name.


rule figure_numbers:
    input:
        lambda w: source_files("summarise", f"commoncause.summaries.{w.figure}"),
        unpack(lambda w: {x: pooled_file(x, w.checkpoint) for x in FIGURES[w.figure].needs}),
    output:
        pooled_file("{figure}", "{checkpoint}"),
    log:
        f"{LOGS}/figures/{{figure}}_{{checkpoint}}.log",
    wildcard_constraints:
        figure=NOTHING if CONFIG.sweep else "|".join(FIGURES),
    conda:
        ENV
    resources:
        mem_mb=growing(NUMBERS_MB),
        runtime=growing(NUMBERS_MINUTES),
    params:
        module="commoncause.summaries.{figure}",
        needs=lambda w: FIGURES[w.figure].needs,
        settings=settings("process", "held_out", "bootstrap"),
    script:
        "../scripts/summarise.py"


rule figure:
    input:
        lambda w: source_files("draw", f"commoncause.figures.{w.figure}"),
        numbers=pooled_file("{figure}", CONFIG.checkpoint),
    output:
        f"{STUDY}/figures/{{figure}}.pdf",
        report(
            f"{STUDY}/figures/{{figure}}.png",
            caption="captions/figure.rst",
            category=lambda w: FIGURES[w.figure].section,
            # With a second label, Snakemake's page crashes on a category of two figures.
            labels=lambda w: {"name": f"{w.figure}: {FIGURES[w.figure].title}"},
        ),
    log:
        f"{LOGS}/figures/{{figure}}.log",
    conda:
        ENV
    resources:
        mem_mb=growing(500 + POOLED_MB),
        runtime=growing(5),
    params:
        title=lambda w: FIGURES[w.figure].title,
        settings=settings("checkpoint"),
    script:
        "../scripts/draw.py"


for name in sorted(FIGURES):

    rule:
        name:
            name
        input:
            rules.models.input,  # so that a deleted model is trained again
            lambda wildcards, name=name: figure_files(name),
        localrule: True


onstart:
    for name in LEFT_OUT:  # any such figure is of an earlier config
        for path in [
            *Path(STUDY).glob(f"figures/{name}.*"),
            *Path(ANALYSIS).glob(f"{name}_*.nc"),
        ]:
            path.unlink()
