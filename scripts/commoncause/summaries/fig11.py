"""The numbers of the held-out shortfall."""

import xarray as xr

from commoncause.statistics import Bootstrap, by_family, interval
from commoncause.study import Study, deficit

RESAMPLES = 2000  # the paper uses fewer for this figure than for the others


def summarise(study: Study) -> xr.Dataset:
    gain, config = study["gain"], study.config.bootstrap
    fewer = config.model_copy(update={"resamples": min(config.resamples, RESAMPLES)})
    boot = Bootstrap(gain["seed"].values, fewer)
    terms, total = deficit(gain["term_drop"]), deficit(gain["D"])
    covariances = terms.where(terms["covariance"], 0).sum("term", skipna=False)
    rows = xr.concat([terms.drop_vars("covariance"), total.expand_dims(term=["total"])], "term")
    rows = by_family(rows, gain["sparse_layer"])
    return xr.Dataset(
        {
            "deficit": rows,
            "deficit_mean": interval(boot.mean(rows)),
            "covariance_share": interval(study.boot.ratio(covariances, total)),
            "models": rows.sel(term="total", drop=True).count("model"),
        }
    )
