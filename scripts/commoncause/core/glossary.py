"""What each stored variable is, and its units: NetCDF's `long_name` and `units`."""

from collections.abc import Mapping

import xarray as xr

Glossary = Mapping[str, tuple[str, str]]  # name: (long name, units); a pure number's are "1"


def described(dataset: xr.Dataset, glossary: Glossary) -> xr.Dataset:
    """The glossary overrules what a variable has inherited from those it was computed from."""
    dataset = dataset.copy()
    for name in glossary.keys() & dataset.variables.keys():
        long_name, units = glossary[name]
        dataset.variables[name].attrs |= {"long_name": long_name, "units": units}
    return dataset
