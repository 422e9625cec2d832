"""What every entry shares: its log, its config, and errors without a traceback."""

import gc
import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from commoncause.config.reading import resolve
from commoncause.config.schema import Config
from commoncause.config.sweep import recipes
from commoncause.errors import UserError


@contextmanager
def job() -> Iterator[tuple[Any, Config]]:
    """Yield Snakemake's job and the config: in a sweep, that of the job's recipe.

    Log messages go to the terminal and the rule's log.
    """
    snakemake = sys.modules["__main__"].snakemake  # Snakemake puts it there, ahead of the entry
    path = Path(snakemake.log[0])
    path.parent.mkdir(parents=True, exist_ok=True)
    handlers: list[logging.Handler] = [
        logging.StreamHandler(),
        logging.FileHandler(path, encoding="utf-8"),
    ]
    logging.basicConfig(format="%(message)s", handlers=handlers, force=True)
    logging.captureWarnings(True)
    log = logging.getLogger("commoncause")
    log.setLevel(logging.INFO)
    try:
        config, recipe = resolve(snakemake.config), snakemake.wildcards.get("recipe")
        yield snakemake, recipes(config)[recipe] if recipe and config.sweep else config
    except (UserError, OSError) as error:
        log.error("error: %s", error)
        sys.exit(1)
    except Exception:
        log.exception("error in rule %s", snakemake.rule)
        sys.exit(1)
    gc.freeze()  # or Python spends a good share of a short job collecting libraries at exit
