"""What a figure shows, as a table in long form; and any table as a CSV file."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from commoncause.core.files import atomic
from commoncause.results.bootstrap import BOUNDS

Panels = Mapping[str, Mapping[str, xr.DataArray]]  # by panel, then by quantity


def long(panels: Panels) -> pd.DataFrame:
    """The columns are `panel, quantity, units`, a label for each dimension, `value, low, high`."""
    frames = [
        _rows(x).assign(panel=panel, quantity=quantity, units=x.attrs.get("units", ""))
        for panel, quantities in panels.items()
        for quantity, x in quantities.items()
    ]
    first = ["panel", "quantity", "units"]
    frame = pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()
    labels = [column for column in frame if column not in (*first, *BOUNDS)]
    return frame.reindex(columns=[*first, *labels, *BOUNDS])


def _rows(x: xr.DataArray) -> pd.DataFrame:
    x = x.reset_coords(drop=True).astype(float)
    bounds = x.to_dataset("bound") if "bound" in x.dims else x.to_dataset(name="value")
    labels = list(bounds.dims)
    if not labels:
        return pd.DataFrame({name: [each.item()] for name, each in bounds.items()}).dropna(axis=1)
    rows = bounds.to_dataframe().reset_index()
    # As objects, or whole numbers would turn into floats beside rows that lack their label.
    return rows[~np.isnan(rows["value"])].astype(dict.fromkeys(labels, object))


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    with atomic(path) as scratch:
        safe = frame.map(_as_text).rename(columns=_as_text)
        safe.to_csv(scratch, index=False, lineterminator="\n")


def _as_text(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula. It hides a leading apostrophe."""
    formula = isinstance(cell, str) and re.match(r"\s*([=@]|[+-](?![\d.]*$))", cell)
    return f"'{cell}" if formula else cell
