"""The measures of a sweep's cells as tables: for a program, and for a reader."""

import pandas as pd
import xarray as xr

from commoncause.results import cells, wording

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


def table(numbers: xr.Dataset) -> pd.DataFrame:
    """A row for each estimate in each cell."""
    rows = [
        {key: cell[key].item() for key in cells.keys(numbers)}
        | {"recipe": cell["recipe"].item(), "checkpoint": numbers.attrs["checkpoint"]}
        | {"measure": name, "role": role}
        | bounds.to_series().to_dict()
        for _, cell in cells.each(numbers)
        for name, x in cell.items()
        if "bound" in x.dims
        for role, bounds in cells.by_role(x).items()
        if bounds.notnull().any()
    ]
    return pd.DataFrame(rows)


def readable(numbers: xr.Dataset) -> pd.DataFrame:
    """A row for each cell, with its main estimates as text."""
    columns = HEADLINES | {k: x for k, x in ASYMMETRIES.items() if numbers[x[0]].notnull().any()}

    def row(cell: xr.Dataset) -> dict[str, str]:
        found = {
            title: wording.estimate(cells.by_role(cell[name])[role]).replace(
                wording.NOT_ESTIMATED, "–"
            )
            for title, (name, role) in columns.items()
        }
        averages, sums = (int(cell[name].sum()) for name in ("averages", "sums"))
        forms = {"average / sum / models": f"{averages} / {sums} / {int(cell['sums'].count())}"}
        return (
            {cells.short(key): cells.label(cell[key]) for key in cells.keys(numbers)}
            | found
            | forms
        )

    return pd.DataFrame([row(cell) for _, cell in cells.each(numbers)])
