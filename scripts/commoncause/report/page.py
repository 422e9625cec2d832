"""Fills the report's template. Every value is escaped, and every image is embedded."""

import base64
import json
import struct
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd
import xarray as xr
from markupsafe import Markup

from commoncause import grid, protocol, wording
from commoncause.catalogue import FIGURES, TABLES, left_out
from commoncause.config.schema import Config
from commoncause.config.sweep import recipes
from commoncause.provenance import commit
from commoncause.scorecard.verdicts import VERDICTS

FEW_SEEDS = 10  # below this, a percentile bootstrap is clearly too narrow


class Drawn(NamedTuple):
    numbers: xr.Dataset
    png: bytes


class Paper(NamedTuple):
    """What the page has beside figures, if the study's questions include the paper's."""

    scorecard: xr.Dataset
    tables: Mapping[str, pd.DataFrame]
    explorer: Markup | None = None


def render(
    config: Config,
    figures: Mapping[str, Drawn],
    machines: Sequence[str],
    warnings: Sequence[str],
    paper: Paper | None,
) -> str:
    """`machines` has each model's attribute of that name."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": wording.number, "counted": wording.counted}
    return environment.get_template("page.html").render(
        config=config,
        config_text=json.dumps(config.model_dump(mode="json"), indent=2, ensure_ascii=False),
        recipes=list(recipes(config)),
        departures=protocol.departures(config),
        few_seeds=len(config.seeds) < FEW_SEEDS,
        warnings=warnings,
        catalogue=FIGURES,
        figures={name: _figure(name, drawn) for name, drawn in figures.items()},
        left_out=left_out(config),
        grid=grid.readable(figures["sweep"].numbers) if "sweep" in figures else None,
        models=len(machines),
        machines=_machines(machines),
        commit=commit(),
        paper=paper is not None,
        **(_paper(paper) if paper else {}),
    )


def _paper(paper: Paper) -> dict[str, Any]:
    rows = paper.scorecard.to_dataframe().reset_index()
    return {
        "explorer": paper.explorer,
        "claims": rows.assign(has_interval=rows["low"].notna()).to_dict("records"),
        "verdicts": {verdict: int((rows["verdict"] == verdict).sum()) for verdict in VERDICTS},
        "no_evidence": int(rows["no_evidence"].sum()),
        "table_titles": TABLES,
        "tables": paper.tables,
    }


def _figure(name: str, drawn: Drawn) -> dict[str, Any]:
    return {
        "caption": import_module(f"commoncause.figures.{name}").caption(drawn.numbers),
        "png": base64.b64encode(drawn.png).decode(),
        "size": struct.unpack(">II", drawn.png[16:24]),  # so that links land right before decoding
    }


def _machines(machines: Sequence[str]) -> Counter[str]:
    """How many models each engine, processor and commit had a hand in."""
    return Counter(
        description
        for stretches in machines
        for description in dict.fromkeys(
            ", ".join(f"{key}: {value}" for key, value in each.items() if key != "from_step")
            for each in json.loads(stretches)
        )
    )
