"""Pool one analysis over the seeds, or the training records over the runs."""

from commoncause import storage
from commoncause.pooling import label_contexts, pool, training_record
from commoncause.runs import read_run
from job import job

with job() as (snakemake, config):
    if snakemake.params.which == "training":
        pooled = pool(training_record(read_run(path)) for path in snakemake.input.parts)
    else:
        pooled = pool(storage.read(path) for path in snakemake.input.parts)
    checkpoint = snakemake.wildcards.get("checkpoint", config.checkpoint)
    settings = config.model_dump(mode="json") | {"checkpoint": checkpoint}
    storage.write(label_contexts(pooled, config.process), snakemake.output[0], settings)
