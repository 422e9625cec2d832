"""The numbers of clamping the final sigma, and of sigma by what has been seen."""

import xarray as xr

from commoncause.statistics import by_role, interval
from commoncause.study import Study, held_out


def summarise(study: Study) -> xr.Dataset:
    boot, clamps = study.boot, study["clamps"]
    odds, kl, sigma = (boot.mean(by_role(clamps[x])) for x in ("log_odds", "kl", "sigma"))
    children = study.config.process.children
    hidden = held_out(clamps["log_odds"]), held_out(clamps["kl"])
    # A model with no supervised context has nothing to borrow, and is in neither term.
    gained, kl_change = (x - x.sel(clamp="none", drop=True) for x in hidden)
    gap = children - hidden[0].sel(clamp="none", drop=True)
    return clamps.assign(
        log_odds_mean=interval(odds),
        kl_mean=interval(kl),
        sigma_mean=interval(sigma),
        gap_closed=interval(boot.ratio(gained, gap)),
        kl_change=interval(boot.mean(kl_change)),
        differ_less_agree=interval(sigma.sel(case="YY differ") - sigma.sel(case="YY agree")),
        log_odds_bayes=children,
    )
