"""Ask whether today's code would give the same models, and keep the warnings."""

import json
from pathlib import Path

from commoncause.core.files import atomic
from commoncause.training.audit import check_models
from commoncause.workflow.job import log, planned_job

with planned_job() as (plan, step), atomic(step.path) as scratch:
    warnings = [
        warning
        for recipe, paths in step.inputs.items()
        for warning in check_models(plan.recipes[recipe], list(map(Path, paths)))
    ]
    for warning in warnings:
        log.warning("Warning: %s", warning)
    scratch.write_text(json.dumps({"warnings": warnings}))
