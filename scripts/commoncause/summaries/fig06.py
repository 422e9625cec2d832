"""The numbers of the joint intervention."""

import xarray as xr

from commoncause.statistics import by_role, interval
from commoncause.study import Study


def summarise(study: Study) -> xr.Dataset:
    boot, steering = study.boot, study["steering"]
    ratio, G = steering["slope_ratio"], steering["G"]
    dots = ["slope_ratio", "G", "sibling_implied", "sibling_predicted", "coupling_error"]
    return steering[dots].assign(
        shift_mean=interval(boot.mean(steering["shift"], by_context=True)),
        unit_shift_mean=interval(boot.mean(steering["unit_shift"])),
        ratio_over_G=ratio / G,
        ratio_over_G_pooled=interval(boot.ratio(by_role(ratio), by_role(G))),
        coupling_error_mean=interval(boot.mean(steering["coupling_error"], by_context=True)),
    )
