"""Which models the explorer carries. The report must stay small enough to mail."""

from commoncause.config.schema import Config
from commoncause.model.parameters import Parameters
from commoncause.report.explorer import tables

CHECKPOINTS = ("selected", "blind", "last", "step0")
MAX_NUMBERS = 1_000_000  # about 5 MB of page


def explored_seeds(config: Config) -> tuple[int, ...]:
    """The first seeds, as many as fit whole. It may be none."""
    weights = Parameters(config.model, config.process.vocabulary).size
    forks = 0 if config.process.unlike_paper else len(config.process.contexts)
    landmarks = forks * (7 * config.model.width + 50)
    per_seed = (weights + landmarks) * len(CHECKPOINTS) * len(config.held_out_sets)
    room = MAX_NUMBERS - 2 * tables.entries(config.process)  # in decimals, they take twice as much
    return config.seeds[: max(room, 0) // per_seed]
