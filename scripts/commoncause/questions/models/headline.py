"""The few measures that any model has, at the analysed checkpoint alone."""

import xarray as xr

from commoncause.analysis import asking
from commoncause.analysis.asking import Asker
from commoncause.core.arrays import Array
from commoncause.model.transformer import Transformer
from commoncause.questions.inferences import after_sets
from commoncause.questions.mechanism import measures
from commoncause.training.record import Run

shown = False
glossary = measures.glossary | after_sets.HEADLINES


def analyse(model: Transformer, probe: Array) -> xr.Dataset:
    """The paper's fork has more of them."""
    if not model.process.config.unlike_paper:
        return measures.analyse(model, probe)
    found = asking.by_context(model, probe, _held_out)
    return found.assign(kl_supervised=after_sets.supervised_kl(model, probe))


def _held_out(asker: Asker) -> xr.Dataset:
    (answer,) = asker.ask([asker.cases(asker.process.given)])
    return xr.Dataset(after_sets.held_out_measures(asker.process, answer))


def checkpoints(run: Run, chosen: str) -> list[str]:
    return [chosen]
