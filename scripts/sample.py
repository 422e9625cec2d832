"""Draw the validation set or the probe set."""

import xarray as xr

from commoncause import storage
from commoncause.process.nets import Process
from commoncause.process.sets import probe_set, validation_set
from job import job

with job() as (snakemake, config):
    process = Process(config.process)
    if snakemake.params.which == "probe":
        tokens = probe_set(process, config.probe)
    else:
        tokens = validation_set(process, config.validation)
    dataset = xr.Dataset({"tokens": (("sequence", "position"), tokens)})
    storage.write(dataset, snakemake.output[0], config.model_dump(mode="json"))
