"""The numbers with which a report opens: what its models do at the hidden inference."""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import xarray as xr

from commoncause.config.schema import Config
from commoncause.results.bootstrap import interval
from commoncause.results.study import Study, held_out, supervised


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def known(self) -> bool:
        return not np.isnan(self.value)

    @property
    def has_interval(self) -> bool:
        return not np.isnan(self.low)


class Answers(NamedTuple):
    """Of some models, after the given variables. Means, but for the last."""

    example: Estimate  # in the example's context alone
    weight: Estimate  # of the evidence, where Bayes's is 1
    kl: Estimate
    kl_median: Estimate


class Example(NamedTuple):
    context: str
    evidence: list[str]
    answer: str
    bayes: float
    prior: float


class Result(NamedTuple):
    """One cell's."""

    label: str
    config: Config
    contexts: list[str]
    example: Example
    held_out: Answers
    supervised: Answers
    untrained: Answers  # in the held-out contexts, if there are any
    blind: Answers | None  # beside `selected` alone

    @property
    def hides(self) -> bool:
        return any(self.config.held_out_sets)


def result(config: Config, headline: xr.Dataset, label: str = "") -> Result:
    """`headline` is that analysis, pooled."""
    boot, hidden = Study(config, {"headline": headline}).boot, headline["held_out"].any("model")
    if config.process.unlike_paper:
        weight, kl = headline["slope"], headline["kl_given"]
    else:  # as in the scorecard
        weight = headline["log_odds"].isel(agreeing=-1, drop=True) / config.process.children
        kl = headline["kl_parent"]
    # The least noisy of the held-out contexts is the nearest to the net as it was written.
    context = int((headline["p"] + hidden).values.argmax())
    example = headline["example"].where(headline["context"] == context)

    def answers(checkpoint: str, taught: bool) -> Answers:
        role = supervised if taught else held_out
        parts = [role(x.sel(checkpoint=checkpoint, drop=True)) for x in (example, weight, kl)]
        statistics = [*map(boot.mean, parts), boot.median(parts[-1].mean("context"))]
        return Answers(*(Estimate(*interval(x).values) for x in statistics))

    case = headline.isel(model=0, checkpoint=0, context=context)
    return Result(
        label,
        config,
        contexts=headline["label"].values.tolist(),
        example=Example(
            case["label"].item(),
            case["example_evidence"].item().split("\n"),
            *(case[f"example_{x}"].item() for x in ("answer", "bayes", "prior")),
        ),
        held_out=answers(config.checkpoint, taught=False),
        supervised=answers(config.checkpoint, taught=True),
        untrained=answers("step0", taught=not hidden.any()),
        blind=answers("blind", taught=False) if config.checkpoint == "selected" else None,
    )


def ranked(results: Sequence[Result], role: str, measure: str) -> dict[str, float]:
    """The cells that have this estimate, by label, from the least value up."""
    found = {x.label: attrgetter(f"{role}.{measure}")(x) for x in results}
    known = sorted((x for x in found if found[x].known), key=lambda x: found[x].value)
    return {label: found[label].value for label in known}


def span(values: Iterable[float], write: Callable[[float], str]) -> str:
    """Such as "0.1 to 0.7", or one number where the ends read the same."""
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(map(write, (ordered[0], ordered[-1]))))


def percent(share: float) -> str:
    return f"{round(100 * share):,}%".replace("-", "−")
