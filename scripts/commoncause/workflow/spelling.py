"""Give the config's text back its spelling: Snakemake reads `study: 007` as the number 7."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

from snakemake.common.configfile import load_configfile

from commoncause.config import reading
from commoncause.core.errors import UserError


def restore(workflow: Any, config: dict[str, Any]) -> None:
    """In place, since jobs get this mapping. On a cluster they read the same files again.

    A key that another workflow has set, with ours as its module, is left as it is.
    """
    settings = workflow.config_settings
    overlays = list(settings.configfiles)
    files = [x for x in workflow.configfiles if x not in overlays] + overlays
    written = [*map(reading.read_file, files)]  # which also refuses a repeated key
    written.append({**settings.config, **reading.text_entries(settings.config_args or ())})
    parsed = [*map(load_configfile, files), settings.config]
    ours, theirs = reduce(reading.merge, written), reduce(reading.merge, parsed)
    if "__use_yte__" not in ours:  # a template's values are not those in its file
        for key in ours.keys() & theirs.keys() & config.keys():
            if config[key] == theirs[key] or repr(config[key]) == repr(theirs[key]):  # or NaN
                config[key] = ours[key]
    _check_names(config.get("sweep"))


def _check_names(sweep: Any) -> None:
    for name, value in sweep.items() if isinstance(sweep, Mapping) else ():
        if not isinstance(name, str):
            raise UserError(f"sweep: a name was read as {name!r}; put it in quotes")
        _check_names(value)
