"""The numbers of the mechanism over training."""

import warnings

import numpy as np
import xarray as xr

from commoncause.statistics import by_role, interval
from commoncause.study import Study, attention_form, held_out, supervised

EARLY = 1000  # the snapshot that the end of the run is compared with


def summarise(study: Study) -> xr.Dataset:
    boot, found = study.boot, study["snapshots"]
    steps = [int(name.removeprefix("step")) for name in found["checkpoint"].values[:-1]]
    found = found.rename(checkpoint="step").assign_coords(
        step=[*steps, study.config.training.steps]
    )
    weight = supervised(found["weight"]).mean("context")
    G, odds = (by_role(found[x]).mean("context") for x in ("G", "log_odds"))
    baseline = held_out(found["kl_baseline"].isel(step=0, drop=True)).mean("context")

    # The held-out KL swings from step to step, so it is read from the learning curve, over the
    # stretch that ends at each snapshot.
    curve, ends = study["training"]["kl_held_out"], found["step"].values
    stretch = xr.DataArray(np.searchsorted(ends, curve["step"]), dims="step")
    stretches = [curve.where(stretch == index) for index in range(len(ends))]
    none = baseline.sel(predictor="no evidence", drop=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # nothing held out, or not validated
        kl = xr.concat([x.median("step") for x in stretches], found["step"])
        worse = [(x > none).where(x.notnull()).mean("step") for x in stretches]
    early = kl.sel(step=EARLY, method="ffill")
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
            "worse_than_none": interval(boot.mean(xr.concat(worse, found["step"]))),
            "early_step": int(early["step"]),
            "late_over_early": interval(boot.median(kl.isel(step=-1, drop=True) / early.values)),
        }
    )
