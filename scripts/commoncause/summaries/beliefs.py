"""The numbers of counting, of the linear probes, and of the error past the training length."""

from dataclasses import replace

import xarray as xr

from commoncause.statistics import by_role, interval
from commoncause.study import Study, held_out


def summarise(study: Study) -> xr.Dataset:
    boot, found = study.boot, study["mechanism"]
    untrained = replace(study, stage="untrained")["mechanism"]
    names = ("belief", "G", "log_odds", "probe_error", "probe_error_final")
    hidden = held_out(found["kl_parent_by_length"]).mean("context")
    return xr.Dataset({name: interval(boot.mean(by_role(found[name]))) for name in names}).assign(
        probe_error_untrained=interval(boot.mean(untrained["probe_error"])),
        kl_supervised=interval(boot.median(found["kl_supervised_by_length"].mean("context"))),
        kl_held_out=interval(boot.median(hidden)),
    )
