"""The control for the variable plane's share of the shrinkage."""

import numpy as np
import xarray as xr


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
