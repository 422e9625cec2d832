"""Write one table, or one scorecard, as CSV."""

from commoncause import storage, tables
from commoncause.files import atomic
from job import job

with job() as (snakemake, config):
    table = getattr(tables, snakemake.params.table)(config, storage.read(snakemake.input.numbers))
    with atomic(snakemake.output[0]) as scratch:
        table.to_csv(scratch, index=False, lineterminator="\n")
