"""How much work a recipe is."""

from commoncause.config.schema import Recipe


def step_flop(recipe: Recipe) -> float:
    """The matrix products of one plain step, forward and backward: 6.1e9 at the paper's size."""
    model, length = recipe.model, recipe.process.length
    maps = 4 * model.width + 2 * model.mlp_width
    attention = length + 1  # scores and values, over half the keys on average
    per_token = model.width * (model.layers * (maps + attention) + recipe.process.vocabulary)
    return 6.0 * per_token * length * recipe.training.batch_size
