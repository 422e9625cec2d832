"""Gather what the explorer needs of some seeds' models."""

import torch

from commoncause import storage
from commoncause.analysis.landmarks import with_weights
from commoncause.report.explorer.selection import CHECKPOINTS
from commoncause.runs import read_run
from job import job

with job() as (snakemake, config):
    runs = [read_run(path) for path in snakemake.input.models]
    torch.set_num_threads(snakemake.threads)
    torch.set_flush_denormal(True)  # sparse attention underflows, and denormals are slow
    dataset = with_weights(runs, CHECKPOINTS, storage.read(snakemake.input.probe)["tokens"].values)
    storage.write(dataset, snakemake.output[0], config.model_dump(mode="json"))
