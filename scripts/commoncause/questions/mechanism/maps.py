"""A large sweep as maps over its first two keys, with a column for each choice of the others."""

import math

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from commoncause.results import cells, style

# Each row's estimate, role and title.
ROWS = (
    ("averages_mean", "", "share of models\nthat average"),
    ("sums_mean", "", "share of models\nthat sum"),
    ("F_sigma_mean", "supervised", "LayerNorm's gain $F_\\sigma$,\nsupervised"),
    ("kl_supervised_median", "", "supervised KL (nats)"),
    ("kl_parent_median", "held-out", "held-out KL (nats)"),
)


def suit(numbers: xr.Dataset) -> bool:
    """Whether the cells are too many for rows, and few enough for their numbers to be legible."""
    sizes = [numbers.sizes[key] for key in cells.keys(numbers)]
    count = math.prod(sizes)
    return len(sizes) > 1 and count > 12 and sizes[1] <= 10 and count / sizes[1] <= 16


def draw(numbers: xr.Dataset) -> Figure:
    x, y, *others = cells.keys(numbers)
    shown = {
        title: cells.by_role(numbers[name])[role].sel(bound="value", drop=True)
        for name, role, title in ROWS
    }
    shown = {title: values for title, values in shown.items() if values.notnull().any()}
    columns = cells.each(xr.Dataset(shown), others)
    figure = style.new_figure(0.6 + len(shown) * max(1.35, 0.25 * numbers.sizes[y]))
    axes = figure.subplots(len(shown), len(columns), sharex=True, sharey=True, squeeze=False)
    for row, (title, values) in zip(axes, shown.items(), strict=True):
        ends = (0, 1) if "share" in title else (float(values.min()), float(values.max()))
        norm = (LogNorm if "KL" in title else Normalize)(*ends)
        for ax, (_, column) in zip(row, columns, strict=True):
            image = _map(ax, column[title].transpose(y, x), norm)
        figure.colorbar(image, ax=row, label=title, aspect=10, pad=0.02)
        row[0].set_ylabel(cells.short(y))
    for top, bottom, (name, _) in zip(axes[0], axes[-1], columns, strict=True):
        top.set_title(name.replace(", ", "\n") if others else "")
        bottom.set_xlabel(cells.short(x))
    return figure


def _map(ax: Axes, values: xr.DataArray, norm: Normalize) -> AxesImage:
    image = ax.imshow(values, "viridis", norm, aspect="auto", origin="lower")
    for (row, column), value in np.ndenumerate(values.values):
        if np.isfinite(value):
            colour = "black" if norm(value) > 0.55 else "white"
            text = f"{value:.{3 if value >= 1 else 2}g}"
            ax.text(column, row, text, ha="center", va="center", color=colour, size=6.5)
    for set_ticks, key in zip((ax.set_yticks, ax.set_xticks), values.dims, strict=True):
        set_ticks(range(values.sizes[key]), [cells.label(each) for each in values[key].values])
    return image
