"""Which models the explorer carries. The report must stay small enough to mail."""

from commoncause.config.schema import Config
from commoncause.model.parameters import Parameters

CHECKPOINTS = ("selected", "blind", "last", "step0")
MAX_NUMBERS = 1_000_000  # about 5 MB of page


def explored_seeds(config: Config) -> tuple[int, ...]:
    """The first seeds, as many as fit whole. It may be none."""
    weights = Parameters(config.model, config.process.vocabulary).size
    landmarks = len(config.process.contexts) * (7 * config.model.width + 50)
    per_seed = (weights + landmarks) * len(CHECKPOINTS) * len(config.held_out_sets)
    return config.seeds[: MAX_NUMBERS // per_seed]
