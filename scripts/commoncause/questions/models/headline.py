"""The few measures that any model has, and with which a report opens."""

import xarray as xr

from commoncause.analysis import asking
from commoncause.analysis.asking import Asker
from commoncause.core.arrays import Array
from commoncause.model.transformer import Transformer
from commoncause.questions.inferences import after_sets
from commoncause.questions.mechanism import measures
from commoncause.questions.models import example
from commoncause.training.record import Run

shown = False
glossary = measures.glossary | after_sets.HEADLINES | example.glossary


def analyse(model: Transformer, probe: Array) -> xr.Dataset:
    """The paper's fork has more of them."""
    found = asking.by_context(model, probe, _held_out)
    if not model.process.config.unlike_paper:
        return measures.analyse(model, probe).merge(found[list(example.glossary)])
    return found.assign(kl_supervised=after_sets.supervised_kl(model, probe))


def analyse_others(model: Transformer, probe: Array) -> xr.Dataset:
    """Beside the analysed checkpoint, the report shows only the answers."""
    found = asking.by_context(model, probe, _held_out)
    if not model.process.config.unlike_paper:
        return measures.answers(model, probe).merge(found[list(example.glossary)])
    return found


def _held_out(asker: Asker) -> xr.Dataset:
    process, cases = asker.process, asker.cases(asker.process.given)
    (answer,) = asker.ask([cases])
    found = example.measure(process, asker.context, cases, answer)
    return found.assign(after_sets.held_out_measures(process, answer))


def checkpoints(run: Run, chosen: str) -> list[str]:
    """The analysed one comes first. `selected` saw the held-out answers, so `blind` joins it."""
    return [chosen, *["blind"] * (chosen == "selected"), "step0"]
