# The paths, sizes and helpers that the stages after training share.

from commoncause.catalogue import ANALYSES, FIGURES, left_out

ANALYSIS = f"{STUDY}/analysis"
BY_SEED = f"{ANALYSIS}/seeds/{RECIPE}/{{checkpoint}}/{{analysis}}_seed{{seed}}.nc"
TRAINING = f"{ANALYSIS}/training.nc"
LEFT_OUT = left_out(CONFIG)
DRAWN = [name for name in FIGURES if name not in LEFT_OUT]

# What the resources grow with.
PROBE_LENGTH = CONFIG.probe_triplets * (CONFIG.process.children + 2)
CONTEXT_TOKENS = CONFIG.probe.sequences * PROBE_LENGTH
ACTIVATIONS = CONFIG.model.layers * CONFIG.model.width
CELLS = len(RUNS) * len(CONFIG.process.contexts)
POOLED_MB = CELLS * (CONFIG.probe.sequences + CONFIG.model.width**2 + 500) / 2e3
POOLED_MB += len(RUNS) * CONFIG.training.steps / CONFIG.validation.every / 2e3
SEED_MB = 700 + CONTEXT_TOKENS * ACTIVATIONS / 2e4  # of a job that runs one seed's models
SEED_MB += CONFIG.probe.sequences * CONFIG.process.vocabulary * CONFIG.process.children**3 / 2e3
SEED_MB += PROBE_LENGTH**2 * CONFIG.model.heads * CONFIG.model.layers / 1e4
SEED_MINUTES = 5 + CELLS / len(CONFIG.seeds) * CONTEXT_TOKENS * ACTIVATIONS * PROBE_LENGTH / 1e9


wildcard_constraints:
    analysis="|".join(ANALYSES),
    figure="|".join(FIGURES),


def pooled_file(name, checkpoint):
    return {"probe": PROBE, "training": TRAINING}.get(name, f"{ANALYSIS}/{name}_{checkpoint}.nc")


def figure_files(name):
    if name in LEFT_OUT:
        logger.warning(f"{name} is left out: {LEFT_OUT[name]}.")
        return []
    return [f"{STUDY}/figures/{name}.{suffix}" for suffix in ("pdf", "png")]
