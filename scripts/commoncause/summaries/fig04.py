"""The numbers of the residual geometry."""

import xarray as xr

from commoncause.statistics import by_role, interval
from commoncause.study import Study


def summarise(study: Study) -> xr.Dataset:
    boot, node = study.boot, study["node"]
    place, over = node["place"], ["model", "context", "prefix"]
    return xr.Dataset(
        {
            "place": place,
            "seen_median": place.groupby("seen").median(over).rename(seen="seen_group"),
            "evidence_median": place.groupby("evidence").median(over).rename(evidence="group"),
            "belief_mean": interval(boot.mean(node["belief"])),
            "belief_by_role": interval(boot.mean(by_role(node["belief"]))),
            "missing_cosine_mean": interval(boot.mean(node["missing_cosine"])),
        }
    )
