"""Draw one figure from its numbers."""

from importlib import import_module

from commoncause import storage
from commoncause.figures.style import save
from job import job

with job() as (snakemake, _):
    module = import_module(f"commoncause.figures.{snakemake.wildcards.figure}")
    save(module.draw(storage.read(snakemake.input.numbers)), snakemake.output)
