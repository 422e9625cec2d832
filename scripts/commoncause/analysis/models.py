"""One analysis over several runs, each beside its untrained control."""

from collections.abc import Callable, Sequence

import numpy as np
import xarray as xr

from commoncause.config.recipe import run_name
from commoncause.model.transformer import Transformer
from commoncause.process.nets import Array
from commoncause.training.record import Run

Analysis = Callable[[Transformer, Array], xr.Dataset]


def analyse_runs(
    analyse: Analysis, runs: Sequence[Run], checkpoint: str, probe: Array
) -> xr.Dataset:
    """The analysis's variables, with the added dimensions `model` and `stage`."""
    stages = {"trained": checkpoint, "untrained": "step0"}
    grid = [[analyse(run.model(name), probe) for run in runs] for name in stages.values()]
    stacked = xr.combine_nested(
        grid, ["stage", "model"], data_vars="all", coords="minimal", compat="override", join="exact"
    )
    held_out = [np.isin(stacked["context"], run.held_out) for run in runs]
    return stacked.assign_coords(
        stage=list(stages),
        model=[run_name(run.held_out, run.seed) for run in runs],
        seed=("model", [run.seed for run in runs]),
        held_out=(("model", "context"), held_out),
    ).assign_attrs(checkpoint=checkpoint)
