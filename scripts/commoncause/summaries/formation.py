"""The numbers of the mechanism over training."""

import warnings

import numpy as np
import xarray as xr

from commoncause.statistics import by_role, interval
from commoncause.study import Study, attention_form, held_out

EARLY = 1000  # the snapshot whose stretch the end of the run is compared with


def summarise(study: Study) -> xr.Dataset:
    boot, found = study.boot, study["snapshots"]
    steps = [int(name.removeprefix("step")) for name in found["checkpoint"].values[:-1]]
    found = found.rename(checkpoint="step").assign_coords(
        step=[*steps, study.config.training.steps]
    )
    weight = found["weight"].mean("context")
    G, odds = (by_role(found[x]).mean("context") for x in ("G", "log_odds"))
    baseline = held_out(found["kl_baseline"].isel(step=0, drop=True)).mean("context")

    # The held-out KL swings from step to step, so it is read from the learning curve, over the
    # stretch that ends at each snapshot.
    curve, ends = study["training"]["kl_held_out"], found["step"].values
    stretch = xr.DataArray(np.searchsorted(ends, curve["step"]), dims="step")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # nothing held out, or not validated
        medians = [curve.where(stretch == index).median("step") for index in range(len(ends))]
    kl = xr.concat(medians, found["step"])
    early = kl.reindex(step=[EARLY]).isel(step=0, drop=True).where(ends[-1] > EARLY)
    # The predictors know that the parent is next, so only this KL is comparable with theirs.
    told = held_out(found["kl_parent_only"]).mean("context")
    return xr.Dataset(
        {
            "weight": weight,
            "weight_median": interval(boot.median(weight)),
            "averages": interval(boot.mean(attention_form(weight)["averages"])),
            "G_median": interval(boot.median(G.isel(agreeing=-1, drop=True))),
            "log_odds_median": interval(boot.median(odds)),
            "kl": kl,
            "kl_median": interval(boot.median(kl)),
            "kl_baseline": baseline.mean("model"),
            "late_over_early": interval(boot.median(kl.isel(step=-1, drop=True) / early)),
            "kl_only_median": interval(boot.median(told)),
            "beats_only": interval(boot.mean((told < baseline).where(told.notnull()))),
        }
    )
