"""The one place that opens NetCDF.

Files are in the classic 64-bit format, through scipy. It needs no HDF5, so it has none of HDF5's
trouble with file locks on shared disks or with threads, and every NetCDF reader opens it.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import xarray as xr

from commoncause.errors import UserError
from commoncause.files import atomic
from commoncause.provenance import commit

FORMAT_VERSION = 1


def write(dataset: xr.Dataset, path: str | Path, config: Mapping[str, Any]) -> None:
    """Save atomically, with the settings that made the data. Attributes are text or numbers."""
    stamped = dataset.assign_attrs(
        format_version=FORMAT_VERSION, config=json.dumps(config, sort_keys=True), commit=commit()
    ).drop_encoding()  # a string width remembered from another file would truncate labels
    with atomic(path) as scratch:
        stamped.to_netcdf(scratch, engine="scipy", format="NETCDF3_64BIT")


def read(path: str | Path) -> xr.Dataset:
    """The whole file, in memory."""
    if not Path(path).is_file():
        raise UserError(f"{path}: no such file")
    try:
        with open(path, "rb") as file:
            dataset = xr.load_dataset(file, engine="scipy")
    except PermissionError:
        raise
    except Exception as error:  # a parser fed damaged bytes can raise nearly anything
        raise UserError(f"{path}: damaged, or not a file that commoncause wrote") from error
    version = dataset.attrs.get("format_version")
    if version is None:
        raise UserError(f"{path}: not a file that commoncause wrote")
    if version > FORMAT_VERSION:
        raise UserError(
            f"{path}: format {version} is newer than this commoncause reads ({FORMAT_VERSION}); "
            "update commoncause"
        )
    return dataset


def stored_config(dataset: xr.Dataset) -> dict[str, Any]:
    return json.loads(dataset.attrs["config"])
