# The checked config, and the paths and helpers that the stages share.

import os
import re
import shlex
import sys
from pathlib import Path

ROOT = Path(workflow.snakefile).resolve().parents[1]
# Here and in every job, the library beside this workflow comes before any installed one.
sys.path.insert(0, str(ROOT / "scripts"))
os.environ.update(PYTHONPATH=os.pathsep.join(filter(None, [sys.path[0], os.getenv("PYTHONPATH")])))
# Snakemake puts this path in shell commands as it is, so a space in it would fail every job.
if re.search(r"[^\w/.+-]", sys.executable) and Path(sys.executable).exists():
    sys.executable = shlex.quote(sys.executable)

from commoncause import dependencies, locks, memory
from commoncause.config import reading, sweep
from commoncause.config.recipe import recipe_hash, run_name
from commoncause.errors import UserError

try:
    if workflow.is_main_process:
        reading.check_arguments(sys.argv[1:])
    for path in workflow.configfiles:
        reading.read_file(path)  # Snakemake has read it, but lets a repeated key pass
    CONFIG = reading.resolve(config)
    if workflow.is_main_process:
        for key in sweep.overridden(CONFIG, workflow.config_settings.config):
            raise UserError(f"{key} is swept; for one value, write 'sweep={{{key}: [value]}}'")
        for key in sweep.overridden(CONFIG, workflow.config_settings.overwrite_config):
            logger.warning(f"Warning: {key} is swept, so its single value is not used.")
except UserError as error:
    sys.exit(f"Config error: {error}")

RECIPE = recipe_hash(CONFIG)
RECIPES = sweep.recipes(CONFIG)  # by hash; a study with no sweep has RECIPE alone
STUDY = f"results/{CONFIG.study}"
LOGS = f"{STUDY}/logs"
ENV = str(ROOT / "envs" / "commoncause.yaml")
PRETRAINED = CONFIG.pretrained
if PRETRAINED and not Path(PRETRAINED).is_dir():  # then it names a folder that ships with us
    PRETRAINED = str(ROOT / PRETRAINED)
VALIDATION = "results/data/{recipe}/validation.nc"
PROBE = f"{STUDY}/data/probe.nc"
NOTHING = "(?!)"  # the wildcard constraint that no path meets
# Each model's recipe and name: seed by seed, so that any finished part of a study is balanced.
RUNS = [
    (recipe, run_name(held_out, seed))
    for seed in CONFIG.seeds
    for recipe, cell in RECIPES.items()
    for held_out in cell.held_out_sets
]

if workflow.is_main_process:
    if notice := locks.register(memory.FOLDER):
        logger.warning(notice)
    memory.copy_sources()
    memory.claim(Path(STUDY), workflow.output_settings.dryrun)


wildcard_constraints:
    seeds=r"[\d+]+",
    recipe="|".join(RECIPES),
    checkpoint="selected|blind|last",


def model_file(recipe, run):
    return f"{PRETRAINED}/{run}.nc" if PRETRAINED else f"results/models/{recipe}/{run}.nc"


def source_files(*modules):
    """The inputs that stand for a job's code, and for the study's record of its settings."""
    sources = map(memory.copy_of, dependencies.source_files(*modules))
    return [str(memory.token_file(Path(STUDY))), *sources]


def settings(*sections, of=CONFIG):
    """The config keys that a rule depends on, spelt one way, since params are compared by repr."""
    config = of.model_copy(update={"held_out": tuple(of.held_out_sets)})
    return config.model_dump(mode="json", include=set(sections) or None)


def growing(amount):
    """A resource that doubles at each retry. `amount` may be a function of the job's recipe."""

    def resource(wildcards, attempt):
        first = amount(RECIPES[wildcards.recipe]) if callable(amount) else amount
        return int(first + 1) * 2 ** (attempt - 1)

    return resource
