"""The numbers of the learning curves."""

import xarray as xr

from commoncause.study import Study


def summarise(study: Study) -> xr.Dataset:
    training = study["training"]
    curves = training[["kl_supervised", "kl_held_out"]]
    steps = training["checkpoint_step"]
    chosen = curves.sel(step=steps, method="nearest").drop_vars("step")
    return curves.assign(
        {f"{name}_median": curve.median("model") for name, curve in curves.items()}
        | {f"{name}_chosen": value for name, value in chosen.items()}
        | {"checkpoint_step": steps}
    )
