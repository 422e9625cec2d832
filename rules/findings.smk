# The figures of the shipped studies, redrawn from their shipped numbers. It needs no model.


rule redraw:
    input:
        RULES.inputs("redraw"),
    output:
        PLAN.images(OUTPUT["redraw"]),
    log:
        "results/findings/{shipped}/{name}.log",
    localrule: True
    conda:
        ENV
    script:
        "../scripts/draw.py"
