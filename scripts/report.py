"""Write report.html."""

from commoncause.workflow import warm

warm.hand_over(*warm.DRAWING)

import json
from pathlib import Path

from commoncause.config.recipe import run_names
from commoncause.core import storage
from commoncause.core.files import atomic
from commoncause.report.explorer import section
from commoncause.report.page import CellLink, Shown, render
from commoncause.workflow.job import planned_job

with planned_job() as (plan, step):
    given, folder, shown, explorer = step.inputs, step.wildcards["folder"], [], None
    for entry in step.entries:
        if entry.name in given:
            numbers, *images = given[entry.name]
            shown.append(
                Shown(entry, storage.read(numbers), Path(*images).read_bytes() if images else None)
            )
        else:
            shown.append(Shown(entry, left_out=plan.left_out(folder, entry)))
    if "explorer" in given:
        parts = map(storage.read, given["explorer"])
        explorer = section.render(
            step.config, [x.isel(model=x["model"].isin(run_names(step.config))) for x in parts]
        )
    page = render(
        step.config,
        shown,
        machines=[storage.read_attributes(path, "machines")[0] for path in given["train"]],
        warnings=json.loads(Path(given["freshness"][0]).read_text(encoding="utf-8"))["warnings"],
        explorer=explorer,
        cells=[CellLink(*each) for each in plan.cell_pages(folder)],
    )
    with atomic(step.path) as scratch:
        scratch.write_text(page, encoding="utf-8")
