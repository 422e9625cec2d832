"""The parts of the manual that are computed from findings/, so that no result is typed.

A page marks one as `<!-- figure controls sigma -->`, and ends it with `<!-- end -->`.
"""

import re
import textwrap
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import pandas as pd
import xarray as xr

from commoncause import grid, storage, wording
from commoncause.catalogue import FIGURES
from commoncause.layout import ROOT
from commoncause.pooling import CHECKPOINTS
from commoncause.protocol import PAPER
from commoncause.scorecard.verdicts import VERDICTS

FINDINGS = ROOT / "findings"
PAGES = [ROOT / "README.md", ROOT / "docs" / "replication.md", ROOT / "docs" / "findings.md"]
MARKED = re.compile(r"^(<!-- (?!end)(.+?) -->\n).*?^(?=<!-- end -->)", re.DOTALL | re.MULTILINE)


def refreshed(page: str) -> str:
    def fill(match: re.Match[str]) -> str:
        name, *arguments = match[2].split()
        return f"{match[1]}\n{PARTS[name](*arguments)}\n\n"

    return MARKED.sub(fill, page)


def image_of(numbers: Path) -> Path:
    return ROOT / "docs" / "images" / f"{numbers.parent.name}_{numbers.stem}.png"


def figure(study: str, name: str) -> str:
    numbers = storage.read(path := FINDINGS / study / f"{name}.nc")
    seeds = wording.counted(len(storage.stored_config(numbers)["seeds"]), "seed")
    of_all = name in ("selection", "formation")  # these compare checkpoints
    at = "" if of_all else f", at the `{numbers.attrs['checkpoint']}` checkpoint"
    caption = import_module(f"commoncause.figures.{name}").caption(numbers)
    parts = [
        f"![{FIGURES[name].title}](images/{image_of(path).name})",
        _wrapped(f"*From {seeds}{at}.* {caption}"),
    ]
    return "\n\n".join([*parts, _table(grid.readable(numbers))] if name == "sweep" else parts)


def headline() -> str:
    card = _scorecard("selected")
    seeds, count = storage.stored_config(card)["seeds"], _tally(card)
    return _wrapped(
        f"On {3 * len(seeds)} of the protocol's {3 * len(PAPER.seeds)} models, "
        f"**{count['reproduced']} of the {card.sizes['claim']} claims reproduce, "
        f"{count['differs']} differ and {count['unclear']} are unclear**. Untrained models also "
        f"pass {count['no evidence']} of those that reproduce."
    )


def tallies() -> str:
    rows = [{"checkpoint": f"`{x}`"} | _tally(_scorecard(x)) for x in CHECKPOINTS]
    return _table(pd.DataFrame(rows).drop(columns=wording.NOT_ESTIMATED))


def scorecards() -> str:
    cards = {f"`{x}`": _scorecard(x).to_dataframe() for x in CHECKPOINTS}
    first = cards["`selected`"]
    columns = {"claim": "`" + first.index + "`", "paper": first["paper"], "test": first["test"]}
    return _table(
        pd.DataFrame(columns | {x: card.apply(_cell, axis=1) for x, card in cards.items()})
    )


def _cell(row: pd.Series) -> str:
    text = wording.estimate(xr.DataArray(row[["value", "low", "high"]].to_numpy(float)))
    marked = {"differs": f"**{text} differs**", "unclear": f"{text} *unclear*"}
    return marked.get(row["verdict"], text) + " †" * bool(row["no_evidence"])


def _scorecard(checkpoint: str) -> xr.Dataset:
    return storage.read(FINDINGS / "pretrained" / f"scorecard_{checkpoint}.nc")


def _tally(card: xr.Dataset) -> dict[str, int]:
    counts = {verdict: int((card["verdict"] == verdict).sum()) for verdict in VERDICTS}
    return counts | {"no evidence": int(card["no_evidence"].sum())}


def _table(frame: pd.DataFrame) -> str:
    rows = [frame.columns, ["---"] * frame.shape[1], *frame.astype(str).values]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _wrapped(text: str) -> str:
    return textwrap.fill(text, 115, break_on_hyphens=False)


PARTS: dict[str, Callable[..., str]] = {
    part.__name__: part for part in (figure, headline, tallies, scorecards)
}
