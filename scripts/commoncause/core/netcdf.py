"""Between a Dataset and the bytes of a NetCDF-4 file.

HDF5 is never given a path, since it would lock the file, and many shared disks have no locks.
"""

import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Sequence

import netCDF4
import xarray as xr
from xarray.backends import NetCDF4DataStore

from commoncause.core.errors import UserError
from commoncause.core.storable import refusal, replaced, with_plain_values

LOCK = threading.Lock()  # HDF5 is not safe in threads, and xarray's lock covers only the values
NOWHERE = f"{os.devnull}/memory"  # netCDF looks on disk for the name of a file in memory
TRIAL_SECONDS = 60
TRIAL = """
import sys, netCDF4
with netCDF4.Dataset(sys.argv[1], memory=sys.stdin.buffer.read()) as file:
    file.set_auto_maskandscale(False)
    vars(file), [(vars(x), x[...].__class__) for x in file.variables.values()]
"""


def encode(dataset: xr.Dataset) -> bytes:
    dataset = with_plain_values(dataset)
    try:
        return _image(dataset)
    except (MemoryError, OSError):
        raise
    except Exception as error:  # few of these say which variable is at fault
        for name, variable in dataset.variables.items():
            try:
                _image(xr.Dataset({name: variable}))
            except Exception as own:
                raise refusal(name, own) from own
        names = ", ".join(dataset.attrs)
        raise UserError(f"the attributes ({names}) cannot all be stored: {error}") from error


def decode(image: bytes, order: Sequence[str] = ()) -> xr.Dataset:
    """`order` is the variables', which a file that was made in memory does not keep."""
    with LOCK, netCDF4.Dataset(NOWHERE, memory=image) as file:
        dataset = xr.open_dataset(NetCDF4DataStore(file)).load()
    dataset = dataset.drop_encoding()
    variables = {name: dataset.variables[name] for name in order} | dict(dataset.variables)
    texts = {  # as format 1 gives them: with no fixed width, to cut a longer label short
        name: xr.Variable(x.dims, x.values.astype(object), x.attrs)
        for name, x in variables.items()
        if x.dtype.kind in "UT"
    }
    return replaced(dataset[list(variables)], texts)


def try_apart(image: bytes) -> None:
    """Raise if HDF5 cannot read this, in a process that it is free to crash or hang."""
    python = [sys.executable] if os.path.exists(sys.executable) else shlex.split(sys.executable)
    command = [*python, "-P", "-c", TRIAL, NOWHERE]
    subprocess.run(command, input=image, capture_output=True, check=True, timeout=TRIAL_SECONDS)


def _image(dataset: xr.Dataset) -> bytes:
    with LOCK:
        file = netCDF4.Dataset(NOWHERE, "w", format="NETCDF4", memory=0)
        try:
            dataset.dump_to_store(NetCDF4DataStore(file))
        finally:
            image = file.close()
    return bytes(image)
