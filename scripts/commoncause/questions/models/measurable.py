"""Whether the held-out evidence moves Bayes's answer far enough to measure. It needs no model."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np

from commoncause.config.process import ProcessConfig
from commoncause.config.schema import Config
from commoncause.process.baselines import MEASURABLE, Baselines, baselines
from commoncause.process.cases import cases_of
from commoncause.process.nets import Process
from commoncause.results import matching
from commoncause.results.wording import number

MOST_NAMED = 8  # variables that a sentence lists
CANDIDATES = 5  # the variables that tell most, among which a better pair is looked for
FAULTS = (  # by baseline
    "There is too little to measure. The evidence ({given}) moves Bayes's answer by at most "
    "{size} nats",
    "A failure to combine the evidence ({given}) would be too small to measure, though a success "
    "can still show. Its best subset comes within {size} nats of Bayes",
)


def warnings(cells: Iterable[Config]) -> list[str]:
    """One for each way in which these cells' held-out contexts have too little to measure."""
    return list(dict.fromkeys(text for cell in cells for text in _warnings(cell)))


def _warnings(config: Config) -> Iterator[str]:
    process, given = config.process, tuple(config.process.given)
    found = np.full((len(process.contexts), len(FAULTS)), np.nan)
    for context in {context for each in config.held_out_sets for context in each}:
        found[context] = _baselines(process, context, given)
    none, subset = (found <= MEASURABLE).T
    for baseline, faint in enumerate([none, subset & ~none]):
        if faint.any():
            context = int(np.where(faint, found[:, baseline], -1).argmax())  # the nearest miss
            names = ", ".join(given) if len(given) <= MOST_NAMED else f"{len(given)} variables"
            fault = FAULTS[baseline].format(given=names, size=number(found[context, baseline]))
            yield (
                f"{fault} in the held-out contexts ({matching.named(config, faint)}), and it takes "
                f"over {MEASURABLE} to stand out from a model's noise. "
                + _advice(process, context, baseline)
            )


def _advice(process: ProcessConfig, context: int, baseline: int) -> str:
    """What would raise that baseline in that context: another p, or other evidence."""
    levels = (0.7, 0.8, 0.9) if process.is_fork else (0.8, 0.9, 1)
    contexts = tuple(process.contexts[context].model_copy(update={"p": (p,)}) for p in levels)
    others, given = process.model_copy(update={"contexts": contexts}), tuple(process.given)
    by_p = {p: _baselines(others, c, given)[baseline] for c, p in enumerate(levels)}
    by_evidence = {
        ", ".join(x): _baselines(process, context, x)[baseline]
        for x in _evidence(process, context, baseline)
    }
    advice = []
    if by_p[p := max(by_p, key=by_p.__getitem__)] > MEASURABLE:
        advice.append(f"A context of p = {p} (process.contexts) would give {number(by_p[p])}.")
    else:
        tried = ", ".join(f"{number(size)} at p = {p}" for p, size in by_p.items())
        advice.append(f"Changing p does not help: it is {tried}.")
    if (most := max(by_evidence.values(), default=0)) > MEASURABLE:
        names = max(by_evidence, key=by_evidence.__getitem__)
        advice.append(f"Other evidence (process.hide_after: [{names}]) would give {number(most)}.")
    elif by_p[p] <= MEASURABLE:
        advice.append("Try a net whose variables depend more strongly on each other.")
    return " ".join(advice)


def _evidence(process: ProcessConfig, context: int, baseline: int) -> list[tuple[str, ...]]:
    """Single variables and pairs worth trying. Only a pair can be combined."""
    ranked = sorted(process.shown, key=lambda x: -_baselines(process, context, (x,)).no_evidence)
    best = [x for x in process.shown if x in ranked[:CANDIDATES]]
    sizes = range(1 + baseline, min(3, len(process.shown)))
    return [x for size in sizes for x in combinations(best, size)]


@cache
def _baselines(config: ProcessConfig, context: int, given: Sequence[str]) -> Baselines:
    process = _process(config)
    variables = [process.names.index(name) for name in given]
    return baselines(process, context, cases_of(process, context, variables))


_process = cache(Process)
