"""The numbers of the attention block's form."""

import xarray as xr

from commoncause.statistics import by_role, interval
from commoncause.study import Study


def summarise(study: Study) -> xr.Dataset:
    node = study["node"][["cross_term", "cross_term_random", "weight", "cosine"]]
    return node.assign(
        {f"{name}_median": interval(study.boot.median(by_role(x))) for name, x in node.items()}
    )
