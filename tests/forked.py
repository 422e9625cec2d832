"""The workflow's own jobs, each in a fork of this process, where they need import nothing.

It schedules as Snakemake does for us: a job runs if it is not current, or if one before it ran.
"""

import os
import resource
import runpy
import signal
from collections import Counter
from importlib import import_module
from itertools import count
from pathlib import Path
from types import SimpleNamespace

from commoncause.config.reading import resolve
from commoncause.core.installation import PACKAGE, ROOT
from commoncause.core.sources import imports, parse
from commoncause.workflow import paths, targets, warm
from commoncause.workflow.digests import Digests
from commoncause.workflow.plan import Plan

for module in (*warm.RUNNING, *warm.DRAWING, "netCDF4", "commoncause.report.page"):
    import_module(module)


class Failed(Exception):
    """Holds the job's log."""


def pending(settings, target=None):
    """The steps that a run would take, in order."""
    plan, digests, runs, steps = Plan(resolve(settings)), Digests(), {}, []

    def visit(path):
        if path not in runs and (step := plan.step(path)):
            before = [visit(each) for inputs in step.inputs.values() for each in inputs]
            runs[path] = any(before) or not digests.current(step)
            steps.extend([step] * runs[path])
        return runs.get(path, False)

    for path in targets.files(plan, target) if target else targets.everything(plan):
        visit(path)
    return steps


def run(settings, target=None, fault=lambda step: None):
    """How many jobs of each rule ran. `fault` is called in each job, before its script."""
    for path in PACKAGE.rglob("*.py"):
        imports(parse(path))  # here, and not again in each fork
    steps = pending(settings, target)
    for step in steps:
        job(settings, step.script, step.path, lambda step=step: fault(step))
    if not target and targets.leftovers(Plan(resolve(settings))):
        job(settings, "tidy.py", paths.REMOVED.format(study=settings["study"]))
    return Counter(step.rule for step in steps)


def job(settings, script, output, prepare=lambda: None):
    log = Path("job.log")
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    log.write_text("")
    if not (child := os.fork()):
        status = 1
        try:
            given = {"config": settings, "log": [log], "output": [output], "threads": 1}
            snakemake = SimpleNamespace(rule=script, **given)
            prepare()
            runpy.run_path(str(ROOT / "scripts" / script), {"snakemake": snakemake}, "__main__")
            status = 0
        finally:
            os._exit(status)
    if os.waitpid(child, 0)[1]:
        raise Failed(log.read_text())


def fill_disk(room):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))


def die_at(moment):
    """kill -9, just before or after one of the renames that put outputs and digests in place."""
    moments, replace = count(), os.replace

    def tick():
        if next(moments) == moment:
            os.kill(os.getpid(), signal.SIGKILL)

    os.replace = lambda *arguments: (tick(), replace(*arguments), tick())
