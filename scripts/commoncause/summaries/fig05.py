"""The numbers of the accumulation gain."""

import xarray as xr

from commoncause.statistics import by_role, interval
from commoncause.study import Study, foreign_plane_drop, held_out, supervised


def summarise(study: Study) -> xr.Dataset:
    boot, gain = study.boot, study["gain"]
    D_held_out, D_supervised = (part(gain["D"]).mean("context") for part in (held_out, supervised))
    means = {
        f"{name}_mean": interval(boot.mean(by_role(gain[name])))
        for name in ("log_odds_size", "F", "F_w", "F_sigma")
    }
    dots = gain[["log_odds_size", "F_w", "F_sigma", "D_plane", "D_rest"]]
    return dots.assign(means).assign(
        log_odds_bayes=gain["log_odds_bayes"].mean(["model", "context"]),
        plane_share=interval(boot.ratio(gain["D_plane"], gain["D"])),
        foreign_plane_share=interval(boot.ratio(foreign_plane_drop(gain), gain["D"])),
        D_held_out=D_held_out,
        D_supervised=D_supervised,
        shrinkage_ratio=interval(boot.ratio(D_held_out, D_supervised)),
    )
