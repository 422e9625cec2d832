"""A study's pooled analyses with their bootstrap, and the quantities that combine models."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from commoncause.config.schema import Config
from commoncause.statistics import Bootstrap


@dataclass(frozen=True)
class Study:
    """`study["gain"]` is that analysis at one stage. `training` and `probe` have no stages."""

    config: Config
    pooled: Mapping[str, xr.Dataset]
    stage: str = "trained"

    def __getitem__(self, name: str) -> xr.Dataset:
        dataset = self.pooled[name]
        return dataset.sel(stage=self.stage, drop=True) if "stage" in dataset.dims else dataset

    @cached_property
    def boot(self) -> Bootstrap:
        seeds = next(each["seed"] for each in self.pooled.values() if "seed" in each.coords)
        return Bootstrap(seeds.values, self.config.bootstrap)


def held_out(x: xr.DataArray) -> xr.DataArray:
    return x.where(x["held_out"])


def supervised(x: xr.DataArray) -> xr.DataArray:
    return x.where(~x["held_out"])


def deficit(x: xr.DataArray) -> xr.DataArray:
    """For each model, the mean in its held-out contexts less the mean in its supervised ones."""
    return held_out(x).mean("context") - supervised(x).mean("context")


def foreign_plane_drop(gain: xr.Dataset) -> xr.DataArray:
    """D within the same context's plane of another model, averaged over all models of other seeds.

    Models of one seed start from the same weights, so their planes are not foreign to each other.
    The drop is linear in the projector, so one mean projector stands for all the others.
    """
    projector = gain["plane_projector"].transpose("model", ...)
    _, seed_of, sizes = np.unique(gain["seed"], return_inverse=True, return_counts=True)
    by_seed = np.zeros((len(sizes), *projector.shape[1:]))
    np.add.at(by_seed, seed_of, projector.values)
    others = xr.DataArray(len(seed_of) - sizes[seed_of], dims="model")
    foreign = projector.copy(data=by_seed.sum(axis=0) - by_seed[seed_of]) / others.where(others > 0)
    return (gain["moment_drop"] * foreign).sum(["row", "column"], skipna=False)


def attention_form(weight: xr.DataArray) -> dict[str, xr.DataArray]:
    """Whether both terms' weights are nearest to 0.5, or to 1, among 0, 0.5 and 1."""
    forms = {"averages": abs(weight - 0.5) < 0.25, "sums": weight >= 0.75}
    return {name: x.all("term").where(weight.notnull().all("term")) for name, x in forms.items()}
