"""The numbers of the embedding geometry."""

import xarray as xr

from commoncause.statistics import interval
from commoncause.study import Study


def summarise(study: Study) -> xr.Dataset:
    boot, embeddings = study.boot, study["embeddings"]
    alignment = embeddings["alignment"]
    return embeddings[["place", "separation"]].assign(
        place_median=embeddings["place"].median(["model", "context"]),
        separation_mean=interval(boot.mean(embeddings["separation"], by_context=True)),
        alignment_mean=interval(boot.mean(alignment)),
        alignment_largest=interval(boot.mean(alignment.max("axis").mean("singular_vector"))),
    )
