from snakemake.utils import min_version

min_version("9.20")


configfile: workflow.current_basedir.join("config.yaml").get_path_or_uri(secret_free=True)


include: "rules/common.smk"
include: "rules/data.smk"
include: "rules/train.smk"
include: "rules/benchmark.smk"
include: "rules/results.smk"
include: "rules/analyze.smk"
include: "rules/figures.smk"
include: "rules/sweep.smk"
include: "rules/explorer.smk"
include: "rules/report.smk"
include: "rules/findings.smk"


rule all:
    default_target: True
    input:
        rules.models.input,  # so that a deleted model is trained again
        REPORT,
        WANTED_TABLES,
        lambda wildcards: [file for name in KEPT for file in figure_files(name)],
