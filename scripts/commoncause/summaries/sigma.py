"""The numbers of clamping the final sigma, and of sigma by what has been seen."""

import xarray as xr

from commoncause.statistics import by_role, interval
from commoncause.study import Study


def summarise(study: Study) -> xr.Dataset:
    boot, clamps = study.boot, study["clamps"]
    odds, kl, sigma = (boot.mean(by_role(clamps[x])) for x in ("log_odds", "kl", "sigma"))
    children = study.config.process.children
    left = odds.sel(clamp="none", drop=True)
    return clamps.assign(
        log_odds_mean=interval(odds),
        kl_mean=interval(kl),
        sigma_mean=interval(sigma),
        gap_closed=interval(((odds - left) / (children - left)).sel(role="held-out", drop=True)),
        differ_less_agree=interval(sigma.sel(case="YY differ") - sigma.sel(case="YY agree")),
        log_odds_bayes=children,
    )
