"""Fills the report's template. Every value is escaped, and every image is embedded."""

import base64
import json
import struct
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import xarray as xr
from markupsafe import Markup

from commoncause.config.recipe import spelt
from commoncause.config.schema import Config
from commoncause.config.sweep import recipes
from commoncause.core.provenance import commit
from commoncause.questions import showing
from commoncause.questions.paper import protocol
from commoncause.questions.paper.scorecard.verdicts import VERDICTS
from commoncause.questions.registry import Entry
from commoncause.results import wording

FEW_SEEDS = 10  # below this, a percentile bootstrap is clearly too narrow


class Shown(NamedTuple):
    """An entry of the page. One that is left out has no numbers, and a table has no image."""

    entry: Entry
    numbers: xr.Dataset | None = None
    png: bytes | None = None
    left_out: str | None = None  # why


class CellLink(NamedTuple):
    label: str
    page: str  # its address from this page


def render(
    config: Config,
    shown: Sequence[Shown],
    machines: Sequence[str],
    warnings: Sequence[str],
    explorer: Markup | None = None,
    cells: Sequence[CellLink] = (),
) -> str:
    """`machines` has each model's attribute of that name."""
    numbers = {x.entry.name: x.numbers for x in shown if x.numbers is not None}
    listed = numbers.keys() - {"scorecard", "models"}  # those two are not shown as plain tables
    tables = (x.entry for x in shown if not x.entry.drawn and x.entry.name in listed)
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
        config_text=json.dumps(_brief(config), indent=2, ensure_ascii=False),
        recipes=list(recipes(config)),
        any_net=any(x.process.unlike_paper for x in recipes(config).values()),
        departures=protocol.departures(config),
        factored=any(x.model.embeddings == "factored" for x in recipes(config).values()),
        few_seeds=len(config.seeds) < FEW_SEEDS,
        warnings=warnings,
        entries={x.entry.name: x.entry for x in shown},
        figures={
            x.entry.name: _figure(x.entry, numbers[x.entry.name], x.png) for x in shown if x.png
        },
        tables={entry.name: showing.table(entry, numbers[entry.name]) for entry in tables},
        left_out={x.entry.name: x.left_out for x in shown if x.left_out},
        readable={
            x.entry.name: showing.readable(x.entry, x.numbers)
            for x in shown
            if x.numbers is not None and x.entry.question and "readable" in x.entry.defines
        },
        cells=cells,
        explorer=explorer,
        models=len(machines),
        machines=_machines(machines),
        commit=commit(),
        paper="scorecard" in numbers,
        **(_verdicts(numbers["scorecard"]) if "scorecard" in numbers else {}),
    )


def _brief(config: Config) -> Any:
    """With each net by its name. Its tables can run to megabytes, and every model has them."""
    text = config.model_dump_json()
    return json.loads(text, object_hook=lambda x: spelt(x) if "variables" in x else x)


def _verdicts(scorecard: xr.Dataset) -> dict[str, Any]:
    rows = scorecard.to_dataframe().reset_index()
    return {
        "claims": rows.assign(has_interval=rows["low"].notna()).to_dict("records"),
        "verdicts": {verdict: int((rows["verdict"] == verdict).sum()) for verdict in VERDICTS},
        "no_evidence": int(rows["no_evidence"].sum()),
    }


def _figure(entry: Entry, numbers: xr.Dataset, png: bytes) -> dict[str, Any]:
    return {
        "caption": showing.caption(entry, numbers),
        "png": base64.b64encode(png).decode(),
        "size": struct.unpack(">II", png[16:24]),  # so that links land right before decoding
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
