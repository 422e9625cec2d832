"""Whether attention averages its tokens or sums them."""

import xarray as xr


def attention_form(weight: xr.DataArray) -> dict[str, xr.DataArray]:
    """Whether both terms' weights are nearest to 0.5, or to 1, among 0, 0.5 and 1."""
    forms = {"averages": abs(weight - 0.5) < 0.25, "sums": weight >= 0.75}
    return {name: x.all("term").where(weight.notnull().all("term")) for name, x in forms.items()}
