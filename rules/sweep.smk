# A sweep: each recipe's probe set, and the numbers of all the cells in one file.


use rule probe_data as recipe_probe_data with:
    output:
        RECIPE_PROBE,
    log:
        f"{LOGS}/probe_{{recipe}}.log",
    params:
        which="probe",
        settings=settings("probe"),


rule sweep_numbers:
    input:
        lambda w: source_files("sweep", f"commoncause.summaries.{w.figure}"),
        unpack(
            lambda w: {
                f"recipe_{recipe}": by_seed(recipe, "mechanism", w.checkpoint)
                for recipe in RECIPES
            }
        ),
    output:
        pooled_file("{figure}", "{checkpoint}"),
    log:
        f"{LOGS}/figures/{{figure}}_{{checkpoint}}.log",
    wildcard_constraints:
        figure="|".join(ASKED) if CONFIG.sweep else NOTHING,
    conda:
        ENV
    resources:
        mem_mb=growing(NUMBERS_MB),
        runtime=growing(NUMBERS_MINUTES),
    params:
        settings=settings("process", "seeds", "held_out", "bootstrap", "sweep"),
    script:
        "../scripts/sweep.py"
