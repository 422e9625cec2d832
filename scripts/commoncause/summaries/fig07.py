"""The numbers of the embeddings' decomposition."""

import xarray as xr

from commoncause.statistics import by_family, by_role, interval
from commoncause.study import Study


def summarise(study: Study) -> xr.Dataset:
    boot, embeddings, node = study.boot, study["embeddings"], study["node"]
    share, parent = embeddings["subspace_share"], embeddings["parent_share"]
    when = xr.DataArray(["before", "after"], dims="when", name="when")
    partner = xr.concat([node["partner_before"], node["partner_after"]], when)
    partner = by_family(partner, node["sparse_layer"])
    return xr.Dataset(
        {
            "subspace_share_mean": interval(boot.mean(share, by_context=True)),
            "parent_share": parent,
            "parent_share_mean": interval(boot.mean(by_role(parent))),
            "share_before": embeddings["share_before"],
            "share_after": embeddings["share_after"],
            "share_change": interval(
                boot.mean(embeddings["share_after"] - embeddings["share_before"])
            ),
            "partner": partner,
            "partner_mean": interval(boot.mean(by_role(partner))),
        },
        attrs={"children": study.config.process.children},
    )
