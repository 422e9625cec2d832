# The report, and last the removal of what an earlier config left behind.


rule page:
    input:
        RULES.inputs("page"),
    output:
        report(OUTPUT["page"], caption="captions/report.rst", category="Scorecard"),
    log:
        "results/{folder}/logs/report.log",
    conda:
        ENV
    resources:
        **RULES.resources("page"),
    script:
        "../scripts/report.py"


rule tidy:
    input:
        RULES.everything,
    output:
        paths.REMOVED,
    log:
        "results/{study}/logs/tidy.log",
    localrule: True
    conda:
        ENV
    script:
        "../scripts/tidy.py"
