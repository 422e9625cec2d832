"""Drawing in the variable plane and the value plane."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from commoncause.results import marks
from commoncause.results.style import FAINT, INK, OTHERS

VARIABLE, VALUE = ["r1", "r2"], ["v", "p"]
LABELS = {
    "r1": "$r_1$: parent against children",
    "r2": "$r_2$: child against child",
    "v": "$v$: common value shift",
    "p": "$p$: parent's departure",
}
SIGN = {"+": "^", "-": "v"}


def frame(ax: Axes, plane: list[str], place: xr.DataArray) -> None:
    """Square axes around the origin, wide enough for these places."""
    reach = 1.08 * float(np.abs(place.sel(coordinate=plane)).max())
    ax.axhline(0, color=FAINT, linewidth=0.5, zorder=0)
    ax.axvline(0, color=FAINT, linewidth=0.5, zorder=0)
    ax.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    ax.set(xlabel=LABELS[plane[0]], ylabel=LABELS[plane[1]])


def cloud(ax: Axes, plane: list[str], place: xr.DataArray, **style: Any) -> None:
    marks.dots(ax, place.sel(coordinate=plane[0]), place.sel(coordinate=plane[1]), **style)


def centre(ax: Axes, plane: list[str], place: xr.DataArray, **style: Any) -> None:
    x, y = place.sel(coordinate=plane).values
    size = 4.5 if style["marker"] == "o" else 6.5  # a single token's shows on top of its pair's
    ax.plot(x, y, linestyle="none", mec=INK, mew=0.6, ms=size, zorder=12 - size, **style)


def token_style(symbol: str) -> dict[str, Any]:
    """A colour for the variable and a marker for the value."""
    variable = 0 if symbol[0] == "X" else int(symbol[1:-1])
    return {"color": OTHERS[variable], "marker": SIGN[symbol[-1]]}


def math(symbols: str) -> str:
    """Names such as X+ Y1- or r1, typeset."""
    parts = []
    for symbol in symbols.split():
        name = symbol.rstrip("+-")
        sign = symbol[len(name) :]
        parts.append(name[0] + (f"_{name[1:]}" if name[1:] else "") + (f"^{sign}" if sign else ""))
    return "$" + r"\,".join(parts) + "$"
