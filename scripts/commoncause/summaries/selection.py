"""The numbers of the three checkpoints, beside predictors that fall short of Bayes."""

import numpy as np
import xarray as xr

from commoncause.statistics import by_role, interval
from commoncause.study import Study, held_out


def summarise(study: Study) -> xr.Dataset:
    boot, found = study.boot, study["checkpoints"]
    kl, kl_only = (by_role(found[x]).mean("context") for x in ("kl_parent", "kl_parent_only"))
    odds = by_role(found["log_odds"].isel(agreeing=-1, drop=True)).mean("context")
    baseline = held_out(found["kl_baseline"].isel(checkpoint=0, drop=True)).mean("context")
    hidden, hidden_only = (x.sel(role="held-out", drop=True) for x in (kl, kl_only))
    log_ratio = xr.ufuncs.log(hidden / hidden.sel(checkpoint="selected", drop=True))

    def share_beating(x: xr.DataArray) -> xr.DataArray:
        return interval(boot.mean((x < baseline).where(x.notnull())))

    return xr.Dataset(
        {
            "kl": kl,
            "kl_mean": interval(boot.mean(kl)),
            "kl_median": interval(boot.median(kl)),
            "kl_worst": hidden.reduce(np.fmax.reduce, "model"),
            "kl_over_selected": interval(xr.ufuncs.exp(boot.mean(log_ratio))),
            "kl_only": kl_only,
            "kl_only_median": interval(boot.median(kl_only)),
            "kl_baseline": baseline.mean("model"),
            "beats": share_beating(hidden),
            "beats_only": share_beating(hidden_only),
            "log_odds": odds,
            "log_odds_mean": interval(boot.mean(odds)),
            "log_odds_bayes": study.config.process.children,
        }
    )
