"""One analysis over several runs, each beside its untrained control."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module

import numpy as np
import xarray as xr

from commoncause.config.recipe import run_name
from commoncause.model.transformer import Transformer
from commoncause.process.nets import Array
from commoncause.training.record import Run

Analysis = Callable[[Transformer, Array], xr.Dataset]


def analyse_runs(
    analysis: str | Analysis, runs: Sequence[Run], checkpoint: str, probe: Array
) -> xr.Dataset:
    """The analysis's variables, with the added dimensions `model` and `stage`.

    A module that names its own `checkpoints` gets the dimension `checkpoint` in place of `stage`.
    """
    dim, weights = "stage", {"trained": checkpoint, "untrained": "step0"}
    if isinstance(analysis, str):
        module = import_module(f"commoncause.analysis.{analysis}")
        if hasattr(module, "checkpoints"):
            dim, weights = "checkpoint", {name: name for name in module.checkpoints(runs[0])}
        analyse = module.analyse
    else:
        analyse = analysis
    return _stacked(analyse, runs, dim, weights, probe).assign_attrs(checkpoint=checkpoint)


def _stacked(
    analyse: Analysis, runs: Sequence[Run], dim: str, weights: Mapping[str, str], probe: Array
) -> xr.Dataset:
    grid = [[analyse(run.model(name), probe) for run in runs] for name in weights.values()]
    stacked = xr.combine_nested(
        grid, [dim, "model"], data_vars="all", coords="minimal", compat="override", join="exact"
    )
    held_out = [np.isin(stacked["context"], run.held_out) for run in runs]
    return stacked.assign_coords({dim: list(weights)}).assign_coords(
        model=[run_name(run.held_out, run.seed) for run in runs],
        seed=("model", [run.seed for run in runs]),
        held_out=(("model", "context"), held_out),
    )
