"""The numbers of one cell of a sweep: each measure by model and role, and its mean."""

import xarray as xr

from commoncause.config.recipe import recipe_hash
from commoncause.statistics import by_role, interval
from commoncause.study import Study, attention_form

BY_ROLE = ("kl_parent", "kl_parent_only", "cross_term", "F_w", "F_sigma")


def summarise(study: Study) -> xr.Dataset:
    boot, found = study.boot, study["mechanism"]
    odds = found["log_odds"].isel(agreeing=-1, drop=True) / study.config.process.children
    cells = {name: found[name] for name in (*BY_ROLE, "conflict_share", "prior_share")} | {
        "log_odds_share": odds,
        "kl_averaged": found["kl_baseline"].sel(predictor="averaged evidence", drop=True),
        "query_weight": found["weight"].sel(term="query", drop=True),
        "antecedent_weight": found["weight"].sel(term="antecedent", drop=True),
    }
    models = {name: by_role(x).mean("context") for name, x in cells.items()}
    weight = found["weight"].mean("context")
    models |= attention_form(weight)
    models |= {f"{x}_weight_pooled": weight.sel(term=x, drop=True) for x in weight["term"].values}
    models["kl_supervised"] = found["kl_supervised"].mean("context")
    return xr.Dataset(
        models
        | {f"{name}_mean": interval(boot.mean(x)) for name, x in models.items()}
        | {f"{x}_median": interval(boot.median(models[x])) for x in ("kl_supervised", "kl_parent")}
        | {"sparse_layer": found["sparse_layer"], "recipe": recipe_hash(study.config)}
    )
