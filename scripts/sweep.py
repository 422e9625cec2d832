"""Compute a figure's numbers for each cell of a sweep, and join them."""

from importlib import import_module

from commoncause import grid, storage
from commoncause.config.recipe import recipe_hash, run_names
from commoncause.config.sweep import cells
from commoncause.pooling import label_contexts, pool
from commoncause.study import Study
from job import job

with job() as (snakemake, config):
    config = config.model_copy(update={"checkpoint": snakemake.wildcards.checkpoint})
    summarise = import_module(f"commoncause.summaries.{snakemake.wildcards.figure}").summarise
    parts = []
    for cell in cells(config):
        pooled = pool(map(storage.read, snakemake.input[f"recipe_{recipe_hash(cell)}"]))
        pooled = label_contexts(pooled.sel(model=run_names(cell)), cell.process)
        parts.append(summarise(Study(cell, {"mechanism": pooled})))
    numbers = grid.join(parts, config.sweep).assign_attrs(checkpoint=config.checkpoint)
    storage.write(numbers, snakemake.output[0], config.model_dump(mode="json"))
