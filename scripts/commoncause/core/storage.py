"""The one place that opens NetCDF.

Files are in the classic 64-bit format, through scipy. It needs no HDF5, so it has none of HDF5's
trouble with file locks on shared disks or with threads, and every NetCDF reader opens it.
"""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any

import xarray as xr
from scipy.io import netcdf_file

from commoncause.core.errors import UserError
from commoncause.core.files import atomic
from commoncause.core.provenance import commit

FORMAT_VERSION = 1


def stamped(dataset: xr.Dataset, config: Mapping[str, Any]) -> xr.Dataset:
    """With the settings that made the data. Attributes are text or numbers."""
    return dataset.assign_attrs(
        format_version=FORMAT_VERSION, config=json.dumps(config, sort_keys=True), commit=commit()
    ).drop_encoding()  # a string width remembered from another file would truncate labels


def write(dataset: xr.Dataset, path: str | Path, config: Mapping[str, Any]) -> None:
    with atomic(path) as scratch:
        stamped(dataset, config).to_netcdf(scratch, engine="scipy", format="NETCDF3_64BIT")


def read(path: str | Path) -> xr.Dataset:
    """The whole file, in memory."""
    with _blaming(path), open(path, "rb") as file:
        dataset = xr.load_dataset(file, engine="scipy")
    _check_version(path, dataset.attrs.get("format_version"))
    return dataset


def read_attributes(path: str | Path, *names: str) -> list[Any]:
    """From the header alone, which is quick enough to do for every model of a large study."""
    with _blaming(path), open(path, "rb") as file, netcdf_file(file, mmap=True) as header:
        version, *values = (getattr(header, name, None) for name in ("format_version", *names))
    _check_version(path, version)
    return [x.decode(errors="replace") if isinstance(x, bytes) else x for x in values]


def stored_config(dataset: xr.Dataset) -> dict[str, Any]:
    return json.loads(dataset.attrs["config"])


@contextmanager
def _blaming(path: str | Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except Exception as error:  # a parser fed damaged bytes can raise nearly anything
        raise UserError(f"{path}: damaged, or not a file that commoncause wrote") from error


def _check_version(path: str | Path, version: Any) -> None:
    if not isinstance(version, Integral):
        raise UserError(f"{path}: not a file that commoncause wrote")
    if int(version) > FORMAT_VERSION:
        raise UserError(
            f"{path}: format {version} is newer than this commoncause reads ({FORMAT_VERSION}); "
            "update commoncause"
        )
