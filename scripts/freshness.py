"""Keep the warnings about stale models for the report."""

import json

from commoncause.files import atomic
from job import job

with job() as (snakemake, config), atomic(snakemake.output[0]) as scratch:
    scratch.write_text(json.dumps({"warnings": snakemake.params.warnings}))
