"""How much work a recipe is."""

from commoncause.config.schema import Config, Recipe


def step_flop(recipe: Recipe) -> float:
    """The matrix products of one plain step, forward and backward: 6.1e9 at the paper's size."""
    model, length = recipe.model, recipe.process.length
    maps = 4 * model.width + 2 * model.mlp_width
    attention = length + 1  # scores and values, over half the keys on average
    per_token = model.width * (model.layers * (maps + attention) + recipe.process.vocabulary)
    return 6.0 * per_token * length * recipe.training.batch_size


def minutes(config: Config) -> float:
    """To ask of a cluster for one run: at a third of the measured speeds. A retry resumes."""
    flop_per_second = 5e9 if config.engine == "torch" else 4e10
    return 10 + config.training.steps * step_flop(config) / flop_per_second / 60


def megabytes(config: Config) -> float:
    """To ask of a cluster for one run: the libraries, the data, the Bayes table and attention."""
    process, model = config.process, config.model
    tokens = (config.validation.sequences + config.training.batch_size) * process.length
    table = len(process.contexts) * 3 ** (process.children + 1) * process.vocabulary
    attention = model.layers * model.heads * process.length**2 * config.threads
    return 1000 + (80 * tokens + 40 * table + 8 * attention) / 1e6
