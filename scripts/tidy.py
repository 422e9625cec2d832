"""Remove what an earlier config left in the study's folder, and list it."""

from contextlib import suppress
from pathlib import Path

from commoncause.workflow import digests, targets
from commoncause.workflow.job import job, log
from commoncause.workflow.plan import Plan

with job() as (snakemake, config):
    study, leftovers = Path("results", config.study), targets.leftovers(Plan(config))
    for path in leftovers:
        path.unlink()
    for path, digest in list(digests.recorded(study)):
        if not path.exists():
            digest.unlink()
    for path in leftovers:
        for folder in path.parents[: -len(study.parts) - 1]:
            with suppress(OSError):  # it is not empty
                folder.rmdir()
    Path(snakemake.output[0]).write_text("".join(f"{x}\n" for x in leftovers), encoding="utf-8")
    log.info("Removed %d files of an earlier config: see %s", len(leftovers), snakemake.output[0])
