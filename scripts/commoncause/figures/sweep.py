"""A sweep at a glance: a row per cell, or maps where the cells are many."""

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from commoncause import grid
from commoncause.figures import maps, marks, style
from commoncause.figures.style import GUIDE, INK, ROLE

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


def draw(numbers: xr.Dataset) -> Figure:
    if maps.suit(numbers):
        return maps.draw(numbers)
    cells = grid.cells(numbers)
    columns = {name: x for name, x in COLUMNS.items() if numbers[name].notnull().any()}
    figure = style.new_figure(min(1.2 + 0.4 * len(cells), 60))
    axes = figure.subplots(1, len(columns), sharey=True)
    for ax, (name, (title, guides)) in zip(axes, columns.items(), strict=True):
        ax.set_title(title, size=7)
        for y, (_, cell) in enumerate(cells):
            _row(ax, y, cell[name.rpartition("_")[0]], cell[name])
        for x in guides:
            ax.axvline(x, **GUIDE)
    axes[0].set(xlabel="nats", ylim=(len(cells) - 0.5, -0.5))
    style.log_axis(axes[0].xaxis)
    axes[0].set_yticks(range(len(cells)), [_lines(cell, numbers) for _, cell in cells])
    marks.role_legend(figure, marks.estimate_key("mean (KL: median), 95% interval"))
    return figure


def _lines(cell: xr.Dataset, numbers: xr.Dataset) -> str:
    return "\n".join(f"{grid.short(key)}: {grid.label(cell[key])}" for key in grid.keys(numbers))


def _row(ax: Axes, y: int, values: xr.DataArray, bounds: xr.DataArray) -> None:
    for role, look in ROLE.items():
        known, at = values.sel(role=role).dropna("model").values, y + marks.DODGE[role]
        marks.dots(ax, known, at + marks.jitter(len(known)), **look)
        value, low, high = bounds.sel(role=role).values
        ax.plot([low, high], [at, at], color=INK, linewidth=0.9)
        ax.plot(value, at, look["marker"], mfc="white", mec=INK, ms=4)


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
