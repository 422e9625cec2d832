"""Write report.html."""

import json
from pathlib import Path

import pandas as pd

from commoncause import storage
from commoncause.files import atomic
from commoncause.report.explorer import section
from commoncause.report.page import Drawn, render
from job import job

with job() as (snakemake, config):
    given = snakemake.input
    page = render(
        config,
        scorecard=storage.read(given.scorecard),
        figures={
            Path(png).stem: Drawn(storage.read(numbers), Path(png).read_bytes())
            for png, numbers in zip(given.images, given.numbers, strict=True)
        },
        tables={Path(x).stem: pd.read_csv(x, dtype=str, na_filter=False) for x in given.tables},
        training=storage.read(given.training),
        warnings=json.loads(Path(given.freshness).read_text(encoding="utf-8"))["warnings"],
        explorer=section.render(config, [storage.read(path) for path in given.explorer]),
    )
    with atomic(snakemake.output[0]) as scratch:
        scratch.write_text(page, encoding="utf-8")
