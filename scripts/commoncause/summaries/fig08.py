"""The numbers of the patching figure."""

import xarray as xr

from commoncause.statistics import by_family, interval
from commoncause.study import Study


def summarise(study: Study) -> xr.Dataset:
    boot, attention = study.boot, study["attention"]
    family = attention["sparse_layer"]
    recovery = by_family(attention["recovery"], family)
    positional = by_family(attention["positional_share"], family)
    return xr.Dataset(
        {
            "recovery": recovery.mean("context"),
            "recovery_mean": interval(boot.mean(recovery)),
            "recovery_pooled": interval(boot.mean(attention["recovery"])),
            "pattern": by_family(attention["pattern"], family).mean("model"),
            "positional_share_mean": interval(boot.mean(positional)),
            "models": by_family(family, family).count("model"),
        }
    )
