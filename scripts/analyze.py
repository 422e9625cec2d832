"""Run one analysis on some seeds' models and their untrained controls."""

import gc

from job import job

with job() as (snakemake, config):
    gc.disable()  # collecting torch's objects, at import and exit, is a quarter of a short job
    import torch

    from commoncause import storage
    from commoncause.analysis.models import analyse_runs
    from commoncause.runs import read_run

    gc.freeze()
    gc.enable()
    runs = [read_run(path) for path in snakemake.input.models]
    torch.set_num_threads(snakemake.threads)
    torch.set_flush_denormal(True)  # sparse attention underflows, and denormals are slow
    # Once glibc has freed a block this large, it reuses memory in place of mapping each activation.
    torch.empty(30 * 2**20, dtype=torch.uint8)

    checkpoint = snakemake.wildcards.checkpoint
    dataset = analyse_runs(
        snakemake.wildcards.analysis,
        runs,
        checkpoint,
        storage.read(snakemake.input.probe)["tokens"].values,
    )
    settings = config.model_dump(mode="json") | {"checkpoint": checkpoint}
    storage.write(dataset, snakemake.output[0], settings)
