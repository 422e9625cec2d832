# The fixed sets of sequences.


rule validation_data:
    input:
        RULES.inputs("validation_data"),
    output:
        OUTPUT["validation_data"],
    log:
        "results/data/{recipe}/validation.log",
    conda:
        ENV
    resources:
        **RULES.resources("validation_data"),
    script:
        "../scripts/sample.py"


rule probe_data:
    input:
        RULES.inputs("probe_data"),
    output:
        OUTPUT["probe_data"],
    log:
        "results/{data}/probe.log",
    conda:
        ENV
    resources:
        **RULES.resources("probe_data"),
    script:
        "../scripts/sample.py"
