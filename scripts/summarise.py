"""Compute the numbers that one figure shows, or the scorecard's."""

from importlib import import_module

from commoncause import storage
from commoncause.study import Study
from job import job

with job() as (snakemake, config):
    config = config.model_copy(update={"checkpoint": snakemake.wildcards.checkpoint})
    pooled = {name: storage.read(snakemake.input[name]) for name in snakemake.params.needs}
    numbers = import_module(snakemake.params.module).summarise(Study(config, pooled))
    numbers.attrs |= {"checkpoint": config.checkpoint}
    storage.write(numbers, snakemake.output[0], config.model_dump(mode="json"))
