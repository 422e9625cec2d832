"""A plug-in's first few estimates, for the top of the report."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from commoncause.results import cells, wording
from commoncause.results.intervals import BOUNDS

MOST_ROWS = 8
ACROSS = ("stage", "role")


class Excerpt(NamedTuple):
    table: pd.DataFrame  # empty if it has no estimate with an interval
    whole: bool


def excerpt(numbers: xr.Dataset) -> Excerpt:
    rows = list(islice(_rows(numbers), MOST_ROWS + 1))
    return Excerpt(pd.DataFrame(rows[:MOST_ROWS]).fillna(""), len(rows) <= MOST_ROWS)


def _rows(numbers: xr.Dataset) -> Iterator[dict[str, str]]:
    for x in numbers.values():
        if "bound" not in x.dims or x["bound"].values.tolist() != list(BOUNDS):
            continue
        across = [dim for dim in ACROSS if dim in x.dims]
        down = [str(dim) for dim in x.dims if dim not in ("bound", *across)]
        for labels, row in _along(x, down):
            where = (f"{cells.short(dim)}: {y}" for dim, y in zip(down, labels, strict=True))
            yield {"quantity": ", ".join([_title(x), *where])} | {
                ", ".join(column) or "estimate": wording.estimate(bounds)
                for column, bounds in _along(row, across)
            }


def _title(x: xr.DataArray) -> str:
    units = x.attrs.get("units", "1")
    return str(x.attrs.get("long_name", x.name)) + f" ({units})" * (units != "1")


def _along(x: xr.DataArray, dims: Sequence[str]) -> Iterator[tuple[list[str], xr.DataArray]]:
    for index in np.ndindex(*(x.sizes[dim] for dim in dims)):
        place = dict(zip(dims, index, strict=True))
        yield [cells.label(x[dim][i]) for dim, i in place.items()], x.isel(place)
