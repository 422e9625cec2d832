"""The parts of the manual that are computed from findings/, so that no result is typed.

A page marks one as `<!-- figure controls sigma -->`, and ends it with `<!-- end -->`.
"""

import re
import textwrap
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import xarray as xr

from commoncause.config.schema import CHECKPOINTS, BootstrapConfig
from commoncause.core import storage
from commoncause.core.installation import ROOT
from commoncause.questions import showing
from commoncause.questions.mechanism import cell_tables
from commoncause.questions.paper.scorecard.verdicts import VERDICTS
from commoncause.questions.registry import built_in
from commoncause.results import cells, wording

FINDINGS = ROOT / "findings"
PAGES = [ROOT / "README.md", ROOT / "docs" / "replication.md", ROOT / "docs" / "findings.md"]
MARKED = re.compile(r"^(<!-- (?!end)(.+?) -->\n).*?^(?=<!-- end -->)", re.DOTALL | re.MULTILINE)
RECORDS = {  # the model, what it is told, and the overlays that repeat it
    "paper": ("the paper's protocol", "nothing", "controls"),
    "generalise": ("the paper's model, 63 contexts", "nothing", "generalise"),
    "repaired": (
        "the same, then taught its own answer",
        "that order is arbitrary",
        "generalise repaired",
    ),
    "factored": ("factored embeddings, 19 contexts", "each token's role", "factored"),
}
NETS = ("collider", "chain", "latent", "tree")
NET_MEASURES = {
    "kl_supervised": "supervised KL",
    "kl_given": "held-out KL",
    "slope": "slope",
    "slope_indirect": "slope, indirectly",
    "leak_elsewhere": "screened-off shift, where trained",
    "away_elsewhere": "explaining away, where trained",
    "away_given": "explaining away, held out",
    "unexplained": "probe's error",
    "unexplained_shuffled": "shuffled",
    "unexplained_given": "at the held-out position",
    "steered": "steered",
    "steered_random": "at random",
}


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
    caption = showing.caption(built_in()[name], numbers)
    parts = [
        f"![{built_in()[name].title}](images/{image_of(path).name})",
        _wrapped(f"*From {seeds}{at}.* {caption}"),
    ]
    tables = {"sweep": cell_tables.readable, "beliefs": _beliefs}
    return "\n\n".join([*parts, _table(tables[name](numbers))] if name in tables else parts)


def _beliefs(numbers: xr.Dataset) -> pd.DataFrame:
    """At the ends of the figure's lines."""
    rows = []
    for name, cell in cells.each(numbers):
        for role in cell["role"].values:
            here = cell.sel(role=role).dropna("agreeing", how="all", subset=["G"])
            if here.sizes["agreeing"]:
                kl = here["kl_supervised" if role == "supervised" else "kl_held_out"]
                found = {
                    "belief, all agree": here["belief"].isel(agreeing=-1),
                    "G": here["G"].isel(agreeing=-1),
                    "log-odds / λ": here["log_odds"].isel(agreeing=-1),
                    "probe's error, last block": here["probe_error"].isel(depth=-1),
                    "KL just past the training length": kl.sel(length=1.5),
                }
                texts = {title: wording.estimate(x) for title, x in found.items()}
                rows.append({"cell": name, "role": role} | texts)
    return pd.DataFrame(rows)


def margins(study: str) -> str:
    numbers = storage.read(FINDINGS / study / "sweep.nc")
    config = BootstrapConfig(**storage.stored_config(numbers)["bootstrap"])
    return _table(cell_tables.margins(numbers, config))


def selection() -> str:
    numbers = storage.read(FINDINGS / "controls" / "selection.nc").sel(role="held-out")
    titles = {
        "kl_median": "held-out KL, median",
        "kl_mean": "mean",
        "kl_over_selected": "over the model's own `selected`, geometric mean",
        "log_odds_mean": "two-child log-odds / λ",
    }
    rows = [
        {"checkpoint": f"`{x}`"}
        | {title: wording.estimate(numbers[name], checkpoint=x) for name, title in titles.items()}
        for x in CHECKPOINTS
    ]
    return _table(pd.DataFrame(rows))


def image(study: str, name: str) -> str:
    return f"![{built_in()[name].title}](images/{image_of(FINDINGS / study / name).name})"


def table(study: str, name: str) -> str:
    return _table(showing.readable(built_in()[name], _numbers(study, name)))


def records() -> str:
    """At the last checkpoint, as means."""
    paper = _numbers("controls", "selection").sel(role="held-out", checkpoint="last")
    found = {"paper": (paper["kl_mean"], paper["log_odds_mean"])}
    for study in ("generalise", "factored"):
        numbers = _numbers(study, "sweep").sel(role="held-out")
        found[study] = (numbers["kl_parent_mean"], 2 * numbers["log_odds_share_mean"])
    repaired = _numbers("repaired", "repair").sel(role="held-out", refit="own tokens, own answer")
    found["repaired"] = (repaired["kl_mean"], repaired["log_odds_mean"])
    columns = [
        "model",
        "is told",
        "held-out KL, nats",
        "two children, in λ",
        "`./run.sh --configfile`",
    ]
    rows = [
        (*x[:2], *map(wording.estimate, found[name]), f"`{x[2]}`") for name, x in RECORDS.items()
    ]
    return _table(pd.DataFrame(rows, columns=columns))


def contested() -> str:
    """The frozen protocol, then each open point."""
    card, entry = _scorecard("selected"), built_in()["contested"]
    frozen, others = (
        showing.readable(entry, _numbers(x, "contested")) for x in ("answers", "open-points")
    )
    claims = list(frozen.columns[2:])
    bounds = card[["value", "low", "high"]].to_dataarray("bound")
    first = [
        ["the paper", "", "0.689", "over 0", "over 0"],
        ["the 45", "selected", *(wording.estimate(bounds, claim=x) for x in claims)],
    ]
    frozen = frozen[frozen["checkpoint"] == "step3000"].assign(models="the 45")
    others["models"] = others["models"].str.removeprefix("setting: ")
    return _table(pd.concat([pd.DataFrame(first, columns=frozen.columns), frozen, others]))


def lengths() -> str:
    numbers = _numbers("positions", "beliefs")
    titles = {1: "supervised KL, inside", 1.5: "just past", 4: "at 3.5 to 4 lengths"}
    rows = [
        {"positions": f"`{cell['model.positions'].item()}`"}
        | {title: wording.estimate(cell["kl_supervised"], length=x) for x, title in titles.items()}
        | {"held-out KL there": wording.estimate(cell["kl_held_out"], length=4)}
        for _, cell in cells.each(numbers)
    ]
    return _table(pd.DataFrame(rows))


def nets(*measures: str) -> str:
    """Trained models, in held-out contexts. A net that has none of these measures is left out."""
    rows = []
    for study in NETS:
        numbers = _numbers(study, "comparison").sel(stage="trained", role="held-out")
        for _, cell in cells.each(numbers):
            found = {NET_MEASURES[x]: wording.estimate(cell[f"{x}_mean"]) for x in measures}
            if set(found.values()) != {wording.NOT_ESTIMATED}:
                rows.append({"net": study, "embeddings": cell["model.embeddings"].item()} | found)
    return _table(pd.DataFrame(rows).replace(wording.NOT_ESTIMATED, "–"))


def known() -> str:
    numbers = _numbers("answers", "indirect").sel(stage="trained", role="held-out")
    direct, indirect = (
        wording.estimate(2 * x) for x in numbers["slope_mean"].transpose("asked", ...)
    )
    return _wrapped(
        "**The models know the held-out answer, and cannot say it.** After two agreeing children "
        f"Bayes has log-odds of 2 λ. At their last step the 45 give {direct} when asked directly, "
        f"and {indirect} when asked through orders that they were taught."
    )


def _numbers(study: str, name: str) -> xr.Dataset:
    return storage.read(FINDINGS / study / f"{name}.nc")


def headline() -> str:
    card = _scorecard("selected")
    seeds, count = storage.stored_config(card)["seeds"], _tally(card)
    return _wrapped(
        f"On the {3 * len(seeds)} models of the paper's protocol, "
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
    part.__name__: part
    for part in (
        *(figure, image, table, margins, selection, records, contested, lengths, nets),
        *(known, headline, tallies, scorecards),
    )
}
