"""A sweep's numbers: a dataset per cell, joined along a dimension per swept key."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from commoncause import wording
from commoncause.config.recipe import parse_run_name, spelt
from commoncause.config.schema import BootstrapConfig
from commoncause.statistics import Bootstrap, interval

# The columns of the table that people read: each one's estimate and role.
HEADLINES = {
    "supervised KL": ("kl_supervised_median", ""),
    "KL after all children, supervised": ("kl_parent_median", "supervised"),
    "held-out KL": ("kl_parent_median", "held-out"),
    "log-odds over Bayes's, supervised": ("log_odds_share_mean", "supervised"),
    "the same, held out": ("log_odds_share_mean", "held-out"),
    "query weight": ("query_weight_pooled_mean", ""),
    "antecedent weight": ("antecedent_weight_pooled_mean", ""),
    "LayerNorm's gain, supervised": ("F_sigma_mean", "supervised"),
}
# Further columns, for sweeps with a process in which Bayes gives these something to show.
ASYMMETRIES = {
    "children that differ, over Bayes's, supervised": ("conflict_share_mean", "supervised"),
    "children that differ, held out": ("conflict_share_mean", "held-out"),
    "prior over Bayes's, supervised": ("prior_share_mean", "supervised"),
    "prior, held out": ("prior_share_mean", "held-out"),
}


def join(parts: Sequence[xr.Dataset], sweep: Mapping[str, Mapping[str, Any]]) -> xr.Dataset:
    """`parts` are in the order of config.sweep.cells. What a cell lacks is NaN."""
    parts = [part.drop_vars("seed", errors="ignore") for part in parts]
    for key, values in reversed(list(sweep.items())):
        plain = all(isinstance(x, int | float) and spelt(x) == name for name, x in values.items())
        index = xr.DataArray(list(values.values() if plain else values), dims=key)
        groups = (parts[start:][: len(values)] for start in range(0, len(parts), len(values)))
        parts = [
            xr.concat(x, index, data_vars="all", coords="minimal", compat="override", join="outer")
            for x in groups
        ]
    (joined,) = parts
    if "model" in joined.dims:
        seeds = [parse_run_name(name)[1] for name in joined["model"].values]
        joined = joined.assign_coords(seed=("model", seeds))
    return joined.assign_attrs(swept=" ".join(sweep))


def keys(numbers: xr.Dataset) -> list[str]:
    return str(numbers.attrs.get("swept", "")).split()


def short(key: str) -> str:
    return key.removeprefix("training.").removeprefix("process.").replace("_", " ")


def label(value: Any) -> str:
    text = spelt(np.asarray(value).item())
    return text if len(text) <= 40 else f"{text[:24]}… ({text.count(',') + 1} numbers)"


def cells(numbers: xr.Dataset, over: Sequence[str] | None = None) -> list[tuple[str, xr.Dataset]]:
    """Each choice of the swept keys, or of those in `over`, with a label and its numbers."""
    over = keys(numbers) if over is None else over
    found = []
    for index in product(*(range(numbers.sizes[key]) for key in over)):
        cell = numbers.isel(dict(zip(over, index, strict=True)))
        name = ", ".join(f"{short(key)}: {label(cell[key])}" for key in over)
        found.append((name or "this study", cell))
    return found


def table(numbers: xr.Dataset) -> pd.DataFrame:
    """A row for each estimate in each cell."""
    rows = [
        {key: cell[key].item() for key in keys(numbers)}
        | {"recipe": cell["recipe"].item(), "checkpoint": numbers.attrs["checkpoint"]}
        | {"measure": name, "role": role}
        | bounds.to_series().to_dict()
        for _, cell in cells(numbers)
        for name, x in cell.items()
        if "bound" in x.dims
        for role, bounds in by_role(x).items()
        if bounds.notnull().any()
    ]
    return pd.DataFrame(rows)


def readable(numbers: xr.Dataset) -> pd.DataFrame:
    """A row for each cell, with its main estimates as text."""
    columns = HEADLINES | {k: x for k, x in ASYMMETRIES.items() if numbers[x[0]].notnull().any()}

    def row(cell: xr.Dataset) -> dict[str, str]:
        found = {
            title: wording.estimate(by_role(cell[name])[role]).replace(wording.NOT_ESTIMATED, "–")
            for title, (name, role) in columns.items()
        }
        averages, sums = (int(cell[name].sum()) for name in ("averages", "sums"))
        forms = {"average / sum / models": f"{averages} / {sums} / {int(cell['sums'].count())}"}
        return {short(key): label(cell[key]) for key in keys(numbers)} | found | forms

    return pd.DataFrame([row(cell) for _, cell in cells(numbers)])


def margins(numbers: xr.Dataset, config: BootstrapConfig) -> pd.DataFrame:
    """The models of all cells pooled, by each key's value and by their attention's form."""
    measures = {
        "share that average": numbers["averages"],
        "share that sum": numbers["sums"],
        "LayerNorm's gain, supervised": by_role(numbers["F_sigma"])["supervised"],
        "held-out log-odds over Bayes's": by_role(numbers["log_odds_share"])["held-out"],
    }
    runs = xr.Dataset(measures).to_dataframe().reset_index()
    groups = {
        f"{short(key)} {label(value)}": runs[key] == value
        for key in keys(numbers)
        for value in numbers[key].values
    } | {f"all that {form}": runs[f"share that {form}"] == 1 for form in ("average", "sum")}
    boot = Bootstrap(runs["seed"].to_numpy(), config)

    def mean(x: pd.Series) -> str:
        return wording.estimate(interval(boot.mean(xr.DataArray(x.to_numpy(), dims="model"))))

    return pd.DataFrame(
        {"models": name} | {title: mean(runs[title].where(among)) for title in measures}
        for name, among in groups.items()
    )


def by_role(x: xr.DataArray) -> dict[str, xr.DataArray]:
    """A measure that has no roles stands under ""."""
    if "role" not in x.dims:
        return {"": x}
    return {role: x.sel(role=role, drop=True) for role in x["role"].values}
