"""The one place that opens NetCDF. docs/outputs.md describes the formats.

Format 2 is NetCDF-4 with a seal. Format 1 is classic NetCDF, and is read through scipy, because
netCDF4 reads a truncated classic file without complaint. Planning a study imports this module and
reads only attributes, so the slow imports wait until they are needed.
"""

import io
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from commoncause.core import hdf5, seal
from commoncause.core.errors import UserError
from commoncause.core.files import atomic
from commoncause.core.provenance import commit

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 2
CLASSIC = b"CDF"


def stamped(dataset: "xr.Dataset", config: Mapping[str, Any]) -> "xr.Dataset":
    """With the settings that made the data, and a `long_name` and `units` on every variable."""
    from commoncause.core.glossary import completed
    from commoncause.core.storable import with_plain_attributes

    dataset = dataset.assign_attrs(
        format_version=FORMAT_VERSION, config=json.dumps(config, sort_keys=True), commit=commit()
    )
    return with_plain_attributes(completed(dataset))


def write(dataset: "xr.Dataset", path: str | Path, config: Mapping[str, Any]) -> None:
    from commoncause.core import netcdf

    try:
        dataset = stamped(dataset, config)
        image = netcdf.encode(dataset)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    index = {"attributes": _builtin(dataset.attrs), "variables": list(dataset.variables)}
    with atomic(path) as scratch:
        scratch.write_bytes(seal.sealed(image, index))


def read(path: str | Path) -> "xr.Dataset":
    """The whole file, in memory."""
    import xarray as xr

    with _opened(path) as file:
        if _is_classic(file):
            dataset = xr.load_dataset(io.BytesIO(file.read()), engine="scipy")
        else:
            dataset = _read_netcdf4(file, path)
    _check_version(path, dataset.attrs.get("format_version"))
    return dataset


def read_attributes(path: str | Path, *names: str) -> list[Any]:
    """None for each that is absent. It is quick enough to do for every model of a large study,
    and notices a truncated file, but not a changed number."""
    with _opened(path) as file:
        if _is_classic(file):
            found = _classic_attributes(file, ("format_version", *names))
        elif index := seal.read_index(file):
            found = index["attributes"]
        else:
            found = _builtin(_read_netcdf4(file, path).attrs)
    _check_version(path, found.get("format_version"))
    return [found.get(name) for name in names]


def stored_config(dataset: "xr.Dataset") -> dict[str, Any]:
    return json.loads(dataset.attrs["config"])


def _is_classic(file: BinaryIO) -> bool:
    start = file.read(len(hdf5.SIGNATURE))
    file.seek(0)
    if not start.startswith((CLASSIC, hdf5.SIGNATURE)):
        raise ValueError("not NetCDF")
    return start.startswith(CLASSIC)


def _classic_attributes(file: BinaryIO, names: tuple[str, ...]) -> dict[str, Any]:
    from scipy.io import netcdf_file

    with netcdf_file(file, mmap=True) as header:
        found = _builtin({name: getattr(header, name, None) for name in names})
    return {k: x.decode(errors="replace") if isinstance(x, bytes) else x for k, x in found.items()}


def _read_netcdf4(file: BinaryIO, path: str | Path) -> "xr.Dataset":
    from commoncause.core import netcdf

    if index := seal.read_index(file):
        _check_version(path, index["attributes"].get("format_version"))
        return netcdf.decode(seal.checked_image(file, index), index["variables"])
    file.seek(0)
    image = file.read()  # saved again by another program, so nothing vouches for its bytes
    netcdf.try_apart(image)
    return netcdf.decode(image)


def _builtin(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {key: x.tolist() if hasattr(x, "tolist") else x for key, x in attributes.items()}


@contextmanager
def _opened(path: str | Path) -> Iterator[BinaryIO]:
    try:
        with open(path, "rb") as file:
            yield file
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise UserError(f"{path}: {error.strerror}") from None
    except (UserError, ImportError):
        raise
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
