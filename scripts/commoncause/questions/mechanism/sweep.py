"""A sweep at a glance: a row per cell, or maps where the cells are many."""

import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from commoncause.config.recipe import recipe_hash
from commoncause.questions.mechanism import cell_tables, maps
from commoncause.questions.mechanism.forms import attention_form
from commoncause.results import cells, marks, style
from commoncause.results.bootstrap import by_role, interval
from commoncause.results.study import Study
from commoncause.results.style import GUIDE, INK, ROLE

title = "Behaviour, form and gain"
section = "Mechanism"
needs = ("mechanism",)
compares_cells = True

BY_ROLE = ("kl_parent", "kl_parent_only", "cross_term", "F_w", "F_sigma")
# Each column's estimate, its title, and the values to mark.
COLUMNS = {
    "kl_parent_median": ("KL after all\nthe children", ()),
    "log_odds_share_mean": ("Log-odds\nover Bayes's:\nall agree", (1,)),
    "conflict_share_mean": ("The same:\nsome differ", (1,)),
    "prior_share_mean": ("The same:\nthe prior", (1,)),
    "query_weight_mean": ("Query\nweight", (0.5, 1)),
    "antecedent_weight_mean": ("Antecedent\nweight", (0.5, 1)),
    "F_sigma_mean": ("LayerNorm's\ngain, $F_\\sigma$", (1,)),
}


def summarise(study: Study) -> xr.Dataset:
    boot, found = study.boot, study["mechanism"]
    odds = found["log_odds"].isel(agreeing=-1, drop=True) / study.config.process.children
    by_context = {name: found[name] for name in (*BY_ROLE, "conflict_share", "prior_share")} | {
        "log_odds_share": odds,
        "kl_averaged": found["kl_baseline"].sel(predictor="averaged evidence", drop=True),
        "query_weight": found["weight"].sel(term="query", drop=True),
        "antecedent_weight": found["weight"].sel(term="antecedent", drop=True),
    }
    models = {name: by_role(x).mean("context") for name, x in by_context.items()}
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


def draw(numbers: xr.Dataset) -> Figure:
    if maps.suit(numbers):
        return maps.draw(numbers)
    grid = cells.each(numbers)
    columns = {name: x for name, x in COLUMNS.items() if numbers[name].notnull().any()}
    figure = style.new_figure(min(1.2 + 0.4 * len(grid), 60))
    axes = figure.subplots(1, len(columns), sharey=True)
    for ax, (name, (title, guides)) in zip(axes, columns.items(), strict=True):
        ax.set_title(title, size=7)
        for y, (_, cell) in enumerate(grid):
            _row(ax, y, cell[name.rpartition("_")[0]], cell[name])
        for x in guides:
            ax.axvline(x, **GUIDE)
    axes[0].set(xlabel="nats", ylim=(len(grid) - 0.5, -0.5))
    style.log_axis(axes[0].xaxis)
    axes[0].set_yticks(range(len(grid)), [_lines(cell, numbers) for _, cell in grid])
    marks.role_legend(figure, marks.estimate_key("mean (KL: median), 95% interval"))
    return figure


def _lines(cell: xr.Dataset, numbers: xr.Dataset) -> str:
    return "\n".join(f"{cells.short(key)}: {cells.label(cell[key])}" for key in cells.keys(numbers))


def _row(ax: Axes, y: int, values: xr.DataArray, bounds: xr.DataArray) -> None:
    for role, look in ROLE.items():
        known, at = values.sel(role=role).dropna("model").values, y + marks.DODGE[role]
        marks.dots(ax, known, at + marks.jitter(len(known)), **look)
        value, low, high = bounds.sel(role=role).values
        ax.plot([low, high], [at, at], color=INK, linewidth=0.9)
        ax.plot(value, at, look["marker"], mfc="white", mec=INK, ms=4)


def table(numbers: xr.Dataset) -> pd.DataFrame:
    return cell_tables.table(numbers)


def caption(numbers: xr.Dataset) -> str:
    averages, sums = (numbers[name] for name in ("averages", "sums"))
    layout = (
        "A square per cell, with its mean (KL: median) over the models."
        if maps.suit(numbers)
        else "A row per cell, and a dot per model."
    )
    return (
        f"{layout} Attention averages its tokens where both weights lie between 0.25 and 0.75, "
        "and sums them where both are larger. F_σ is the part of the gain from one child to all "
        f"that the final LayerNorm makes. Over the cells' {int(sums.count())} models, "
        f"{int(averages.sum())} average and {int(sums.sum())} sum."
    )
