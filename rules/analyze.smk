# The analyses: one job per analysis and batch of seeds, then one that pools a cell's models.


rule analyze:
    input:
        RULES.inputs("analyze"),
    output:
        OUTPUT["analyze"],
    log:
        "results/{study}/logs/analyze/{recipe}/{checkpoint}/{analysis}_seed{seeds}.log",
    conda:
        ENV
    resources:
        **RULES.resources("analyze"),
    script:
        "../scripts/analyze.py"


rule explore:
    input:
        RULES.inputs("explore"),
    output:
        OUTPUT["explore"],
    log:
        "results/{study}/logs/analyze/{recipe}/explorer_seed{explored}.log",
    conda:
        ENV
    resources:
        **RULES.resources("explore"),
    script:
        "../scripts/explore.py"


rule pool:
    input:
        RULES.inputs("pool"),
    output:
        OUTPUT["pool"],
    log:
        "results/{folder}/logs/pool/{analysis}_{checkpoint}.log",
    conda:
        ENV
    resources:
        **RULES.resources("pool"),
    script:
        "../scripts/pool.py"


rule pool_training:
    input:
        RULES.inputs("pool_training"),
    output:
        OUTPUT["pool_training"],
    log:
        "results/{folder}/logs/pool/training.log",
    conda:
        ENV
    resources:
        **RULES.resources("pool_training"),
    script:
        "../scripts/pool.py"
