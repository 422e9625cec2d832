# The fixed sets of sequences.


rule validation_data:
    input:
        [memory.copy_of(path) for path in dependencies.source_files("sample")],
    output:
        VALIDATION,
    log:
        "results/data/{recipe}/validation.log",
    conda:
        ENV
    resources:
        mem_mb=growing(lambda cell: 500 + cell.validation.sequences * cell.process.length / 2e4),
        runtime=growing(5),
    params:
        which="validation",
    script:
        "../scripts/sample.py"


rule probe_data:
    input:
        source_files("sample"),
    output:
        PROBE,
    log:
        f"{LOGS}/probe.log",
    conda:
        ENV
    resources:
        mem_mb=growing(500 + CONFIG.probe.sequences * CONFIG.process.vocabulary / 1e3),
        runtime=growing(5),
    params:
        which="probe",
        settings=settings("process", "probe"),
    script:
        "../scripts/sample.py"
