"""Write report.html."""

import json
from pathlib import Path

import pandas as pd

from commoncause import storage
from commoncause.files import atomic
from commoncause.report.explorer import section
from commoncause.report.page import Drawn, Paper, render
from job import job

with job() as (snakemake, config):
    given, paper = snakemake.input, None
    if "paper" in config.questions:
        paper = Paper(
            storage.read(given.scorecard[0]),
            {Path(x).stem: pd.read_csv(x, dtype=str, na_filter=False) for x in given.tables},
            section.render(config, [storage.read(path) for path in given.explorer]),
        )
    page = render(
        config,
        figures={
            Path(png).stem: Drawn(storage.read(numbers), Path(png).read_bytes())
            for png, numbers in zip(given.images, given.numbers, strict=True)
        },
        machines=[storage.read_attributes(path, "machines")[0] for path in given.models],
        warnings=json.loads(Path(given.freshness).read_text(encoding="utf-8"))["warnings"],
        paper=paper,
    )
    with atomic(snakemake.output[0]) as scratch:
        scratch.write_text(page, encoding="utf-8")
