"""The workflow's analyses, figures and scorecard, in memory."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from commoncause import storage
from commoncause.analysis import models
from commoncause.analysis.models import Analysis
from commoncause.api.models import check_keys
from commoncause.catalogue import ANALYSES, FIGURES, FURTHER, left_out
from commoncause.config.reading import resolve
from commoncause.config.recipe import recipe_hash, run_name
from commoncause.config.schema import Config, Recipe
from commoncause.errors import UserError
from commoncause.model.transformer import Transformer
from commoncause.pooling import label_contexts, pool, training_record
from commoncause.process.nets import Array, Process
from commoncause.process.sets import probe_set
from commoncause.runs import read_run
from commoncause.study import Study
from commoncause.training.record import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Runs = Run | str | Path | Iterable[Run | str | Path]


def analyse(analysis: str | Analysis, model: Transformer, **settings: Any) -> xr.Dataset:
    """One analysis of one model, by context. `probe={...}` changes the probe set."""
    if not isinstance(model, Transformer):
        raise UserError("analyse takes one model, as load_model gives; for runs use analyse_runs")
    dataset = _function(analysis)(model, probe_for(model, settings))
    if "context" not in dataset.dims:
        return dataset
    held_out = np.isin(dataset["context"], model.held_out)
    return label_contexts(dataset, model.process.config).assign_coords(
        held_out=("context", held_out)
    )


def analyse_runs(
    analysis: str | Analysis, runs: Runs, checkpoint: str = "selected", **settings: Any
) -> xr.Dataset:
    """As the workflow's <analysis>_<checkpoint>.nc: by `stage` (trained, untrained) and `model`."""
    check_keys(settings, ["probe"])
    _function(analysis)
    return _pooled(analysis, *_study_of(runs, settings), checkpoint)


def summarise(name: str, runs: Runs, checkpoint: str = "selected", **settings: Any) -> xr.Dataset:
    """A figure's numbers, or the `scorecard`. The settings are `probe` and `bootstrap`."""
    check_keys(settings, ["probe", "bootstrap"])
    _check_name("figure", name, [*sorted(FIGURES), "scorecard"])
    loaded, config = _study_of(runs, settings | {"checkpoint": checkpoint})
    if name in left_out(config):
        raise UserError(f"{name} is not defined for these models: {left_out(config)[name]}")

    def needed(part: str) -> xr.Dataset:
        if part == "training":
            return label_contexts(pool(map(training_record, loaded)), config.process)
        if part == "probe":
            tokens = probe_set(Process(config.process), config.probe)
            return xr.Dataset({"tokens": (("sequence", "position"), tokens)})
        return _pooled(part, loaded, config, checkpoint)

    needs = FIGURES[name].needs if name in FIGURES else (*ANALYSES, "training")
    study = Study(config, {part: needed(part) for part in needs})
    numbers = import_module(f"commoncause.summaries.{name}").summarise(study)
    return numbers.assign_attrs(checkpoint=checkpoint)


def draw(name: str, numbers: xr.Dataset) -> "Figure":
    """A figure from its numbers: what `summarise` gives, or the workflow's file of that figure."""
    _check_name("figure", name, sorted(FIGURES))
    try:
        return import_module(f"commoncause.figures.{name}").draw(numbers)
    except KeyError as error:
        raise UserError(
            f"these are not the numbers of {name}; get them from summarise({name!r}, runs)"
        ) from error


def load_dataset(path: str | Path) -> xr.Dataset:
    """Any NetCDF file that the workflow wrote, whole and in memory."""
    return storage.read(path)


def probe_for(model: Transformer, settings: Mapping[str, Any]) -> Array:
    check_keys(settings, ["probe"])
    shape = {"process": model.process.config, "model": model.config, "training": {"batch_size": 1}}
    return probe_set(model.process, resolve({**shape, **settings}).probe)


def _study_of(runs: Runs, settings: Mapping[str, Any]) -> tuple[list[Run], Config]:
    """The runs in the workflow's order, and the config of a study that has them."""
    given = [runs] if isinstance(runs, Run | str | Path | Transformer) else list(runs)
    if not given or not all(isinstance(run, Run | str | Path) for run in given):
        raise UserError("give one or more runs, or their files; for a single model use analyse")
    loaded = [run if isinstance(run, Run) else read_run(run) for run in given]
    loaded.sort(key=lambda run: (run.seed, run.held_out))
    if len(recipes := sorted({recipe_hash(run.recipe) for run in loaded})) > 1:
        raise UserError(f"runs of different recipes ({', '.join(recipes)}) cannot be pooled")
    names = [run_name(run.held_out, run.seed) for run in loaded]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(f"the run {twice[0]} is given twice; list each one once")
    study = {key: getattr(loaded[0].recipe, key) for key in Recipe.model_fields} | {
        "seeds": list({run.seed for run in loaded}),
        "held_out": list({run.held_out for run in loaded}),
    }
    return loaded, resolve({**study, **settings})


def _pooled(
    analysis: str | Analysis, runs: list[Run], config: Config, checkpoint: str
) -> xr.Dataset:
    probe = probe_set(Process(config.process), config.probe)
    return label_contexts(models.analyse_runs(analysis, runs, checkpoint, probe), config.process)


def _function(analysis: str | Analysis) -> Analysis:
    if callable(analysis):
        return analysis
    _check_name("analysis", analysis, ANALYSES + FURTHER)
    return import_module(f"commoncause.analysis.{analysis}").analyse


def _check_name(kind: str, name: str, names: Iterable[str]) -> None:
    if name not in names:
        raise UserError(f"no {kind} {name!r}; choose from {', '.join(names)}")
