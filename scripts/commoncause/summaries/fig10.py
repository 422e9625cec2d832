"""The numbers of the writers' shares."""

import xarray as xr

from commoncause.statistics import by_family, interval
from commoncause.study import Study


def summarise(study: Study) -> xr.Dataset:
    boot, gain = study.boot, study["gain"]
    family = gain["sparse_layer"]
    share = by_family(gain["writer_share"], family)
    return xr.Dataset(
        {
            "writer_share": share,
            "writer_share_mean": interval(boot.mean(share, by_context=True)),
            "writer_share_pooled": interval(boot.mean(share)),
            "models": by_family(family, family).count("model"),
        }
    )
