"""Every stage after training, in one process and on random weights."""

from importlib import import_module

import numpy as np
import xarray as xr

from commoncause import storage
from commoncause.analysis.models import analyse_runs
from commoncause.catalogue import ANALYSES, FIGURES, FURTHER, left_out
from commoncause.config.reading import merge, resolve
from commoncause.model.parameters import Parameters
from commoncause.pooling import label_contexts, pool, training_record
from commoncause.process.nets import Process
from commoncause.process.sets import probe_set
from commoncause.study import Study
from commoncause.training.record import Checkpoint, Run

SMALL = {
    "seeds": [1, 2],
    "held_out": [0],
    "process": {"contexts": [0.7, 0.9], "triplets": 3},
    "probe": {"sequences": 20},
    "bootstrap": {"resamples": 100},
}
EVERY_QUESTION = ["paper", "controls", "formation", "mechanism"]


def random_run(config, held_out, seed):
    parameters = Parameters(config.model, config.process.vocabulary)
    steps = {"selected": 20, "blind": 10, "last": 30, "step0": 0}
    checkpoints = {
        name: Checkpoint(step, parameters.initial(100 * seed + step), np.ones(3))
        for name, step in steps.items()
    }
    curve = np.array([[s, 1, 1, 1 / s, 2 / s if held_out else np.nan] for s in (10, 20, 30)])
    return Run(config, held_out, seed, checkpoints, curve, [{"engine": "none", "from_step": 0}])


def small_study(folder, run=random_run, **overlay):
    """Each dataset goes through a file, as it does in the workflow."""
    config = resolve(merge(SMALL, overlay))
    probe = probe_set(Process(config.process), config.probe)
    runs = [[run(config, each, seed) for each in config.held_out_sets] for seed in config.seeds]
    pooled = {"training": pool(training_record(each) for seed in runs for each in seed)}
    for name in ANALYSES + (FURTHER if len(config.questions) > 1 else ()):
        pooled[name] = pool(analyse_runs(name, each, config.checkpoint, probe) for each in runs)
    pooled = {key: _stored(label_contexts(x, config.process), folder) for key, x in pooled.items()}
    return Study(config, pooled | {"probe": xr.Dataset({"tokens": (("row", "position"), probe)})})


def numbers(study, name, folder):
    found = import_module(f"commoncause.summaries.{name}").summarise(study)
    return _stored(found.assign_attrs(checkpoint=study.config.checkpoint), folder)


def figure_numbers(study, folder):
    """Each figure sees only the data that the catalogue says it needs."""
    return {
        name: numbers(Study(study.config, {x: study.pooled[x] for x in entry.needs}), name, folder)
        for name, entry in FIGURES.items()
        if entry.question in study.config.questions and name not in left_out(study.config)
    }


def _stored(dataset, folder):
    storage.write(dataset, folder / "scratch.nc", {})
    return storage.read(folder / "scratch.nc")
