"""The numbers of the paper's interventions beside their nulls."""

import xarray as xr

from commoncause.statistics import by_role, interval
from commoncause.study import Study


def summarise(study: Study) -> xr.Dataset:
    boot, nulls = study.boot, study["nulls"]
    is_belief = xr.DataArray([True, False], {"kind": ["belief", "random"]})
    of_kind = (nulls["direction"] == 0) == is_belief
    expected, found = (nulls["G"] * nulls["slope_one"]).where(of_kind), nulls["slope_all"]

    def pooled(x: xr.DataArray) -> xr.DataArray:
        return boot.mean(x.where(of_kind).mean("direction"))

    error = nulls["coupling_error"]
    within = abs(error["n"]) <= xr.DataArray([2, 4], {"reach": [2, 4]})
    return xr.Dataset(
        {
            "expected": expected,
            "found": found,
            # A random direction's slope can be near 0, so fit a line in place of averaging ratios.
            "ratio_over_G": interval(pooled(expected * found) / pooled(expected**2)),
            "passing": interval(pooled(abs(found / expected - 1) <= 0.15)),
            "slope_size": interval(pooled(nulls["slope_one"] ** 2) ** 0.5),
            "coupling_by_n": interval(boot.mean(error)),
            "coupling_error": interval(boot.mean(error.where(within).mean("n"))),
            "recovery": nulls["recovery"],
            "recovery_mean": interval(boot.mean(by_role(nulls["recovery"]))),
            "recovery_pooled": interval(boot.mean(nulls["recovery"])),
        }
    )
