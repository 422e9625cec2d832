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
from commoncause.config import reading
from commoncause.config.recipe import recipe_hash, run_name, run_names
from commoncause.errors import UserError

try:
    if workflow.is_main_process:
        reading.check_arguments(sys.argv[1:])
    for path in workflow.configfiles:
        reading.read_file(path)  # Snakemake has read it, but lets a repeated key pass
    CONFIG = reading.resolve(config)
except UserError as error:
    sys.exit(f"Config error: {error}")

RECIPE = recipe_hash(CONFIG)
STUDY = f"results/{CONFIG.study}"
LOGS = f"{STUDY}/logs"
ENV = str(ROOT / "envs" / "commoncause.yaml")
MODELS = CONFIG.pretrained or f"results/models/{RECIPE}"
if CONFIG.pretrained and not Path(MODELS).is_dir():  # then it names a folder that ships with us
    MODELS = str(ROOT / MODELS)
VALIDATION = f"results/data/{RECIPE}/validation.nc"
PROBE = f"{STUDY}/data/probe.nc"
RUNS = run_names(CONFIG)

if workflow.is_main_process:
    if notice := locks.register(memory.FOLDER):
        logger.warning(notice)
    memory.copy_sources()
    memory.claim(Path(STUDY), workflow.output_settings.dryrun)


wildcard_constraints:
    seed=r"\d+",
    checkpoint="selected|blind|last",


def model_file(run):
    return f"{MODELS}/{run}.nc"


def source_files(*modules):
    """The inputs that stand for a job's code, and for the study's record of its settings."""
    sources = map(memory.copy_of, dependencies.source_files(*modules))
    return [str(memory.token_file(Path(STUDY))), *sources]


def settings(*sections):
    """The config keys that a rule depends on, spelt one way, since params are compared by repr."""
    config = CONFIG.model_copy(update={"held_out": tuple(CONFIG.held_out_sets)})
    return config.model_dump(mode="json", include=set(sections) or None)


def growing(amount):
    """A resource that doubles at each retry."""
    return lambda wildcards, attempt: int(amount + 1) * 2 ** (attempt - 1)
