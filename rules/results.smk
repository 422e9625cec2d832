# The paths, sizes and helpers that the stages after training share.

from commoncause import sizes
from commoncause.catalogue import ANALYSES, FIGURES, FURTHER, asked, left_out

ANALYSIS = f"{STUDY}/analysis"
BY_SEED = f"{ANALYSIS}/seeds/{{recipe}}/{{checkpoint}}/{{analysis}}_seed{{seeds}}.nc"
RECIPE_PROBE = f"{STUDY}/data/{{recipe}}/probe.nc"
TRAINING = f"{ANALYSIS}/training.nc"
PAPER = "paper" in CONFIG.questions
ASKED = asked(CONFIG)
LEFT_OUT = left_out(CONFIG)
DRAWN = [name for name in ASKED if name not in LEFT_OUT]
# A figure that was once made as a target is kept current too, so that none goes stale.
MADE = [] if CONFIG.sweep else [x for x in FIGURES if Path(f"{STUDY}/figures/{x}.png").exists()]
KEPT = list(dict.fromkeys(ASKED + MADE))

# Importing torch costs as much as analysing a seed, so a larger study batches its seeds.
BATCH = 5 if CONFIG.sweep else min(5, -(-len(CONFIG.seeds) // 3))

POOLED_MB = sum(map(sizes.pooled_megabytes, RECIPES.values()))
NUMBERS_MB = 500 + POOLED_MB + max(map(sizes.bootstrap_megabytes, RECIPES.values()))
NUMBERS_MINUTES = 5 + sum(map(sizes.bootstrap_minutes, RECIPES.values()))
SEED_MB = max(map(sizes.seed_megabytes, RECIPES.values()))
SEED_MINUTES = 5 + BATCH * max(map(sizes.seed_minutes, RECIPES.values()))


wildcard_constraints:
    analysis="|".join(ANALYSES + FURTHER),
    figure="|".join(FIGURES),


def batches(seeds):
    return ["+".join(map(str, seeds[start:][:BATCH])) for start in range(0, len(seeds), BATCH)]


def batch_models(wildcards):
    seeds, held_out = wildcards.seeds.split("+"), RECIPES[wildcards.recipe].held_out_sets
    return [
        model_file(wildcards.recipe, run_name(each, seed)) for seed in seeds for each in held_out
    ]


def by_seed(recipe, analysis, checkpoint):
    seeds = batches(CONFIG.seeds)
    return expand(BY_SEED, recipe=recipe, analysis=analysis, checkpoint=checkpoint, seeds=seeds)


def pooled_file(name, checkpoint):
    return {"probe": PROBE, "training": TRAINING}.get(name, f"{ANALYSIS}/{name}_{checkpoint}.nc")


def one_recipe(what):
    """For whatever pools a single recipe's models: in a sweep it would show the first cell's."""
    if CONFIG.sweep:
        sys.exit(
            f"Config error: {what} needs one recipe, and this study is a sweep; its targets are "
            f"{' and '.join(ASKED)}. Run a cell as a study of its own: it shares the models."
        )
    return []


def figure_files(name):
    if name not in ASKED:
        one_recipe(name)
    if name in LEFT_OUT:
        logger.warning(f"{name} is left out: {LEFT_OUT[name]}.")
        return []
    return [f"{STUDY}/figures/{name}.{suffix}" for suffix in ("pdf", "png")]
