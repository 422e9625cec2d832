"""The numbers of the behaviour figure."""

import xarray as xr

from commoncause.statistics import by_role, interval
from commoncause.study import Study


def summarise(study: Study) -> xr.Dataset:
    boot, behaviour = study.boot, study["behaviour"]
    kl, right = (behaviour[name].mean("context") for name in ("kl", "right_variable"))
    distance = by_role(behaviour["distance"])
    return xr.Dataset(
        {
            "kl": kl,
            "kl_mean": interval(boot.mean(kl)),
            "kl_median": interval(boot.median(kl)),
            "kl_uniform": behaviour["kl_uniform"].mean("context").mean("model"),
            "right_variable": right,
            "right_variable_mean": interval(boot.mean(right)),
            "distance": distance.mean("history"),
            "distance_mean": interval(boot.two_level_mean(distance)),
            "distance_bayes": by_role(behaviour["distance_bayes"]).mean(["model", "context"]),
        }
    )
