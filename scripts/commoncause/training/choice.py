"""Which engine trains."""

from commoncause.config.schema import Recipe
from commoncause.errors import UserError
from commoncause.model.parameters import Parameters
from commoncause.process.nets import Process
from commoncause.training.engine import Engine
from commoncause.training.fused.build import Unavailable
from commoncause.training.fused.engine import FusedEngine


def choose_engine(
    recipe: Recipe, engine: str = "auto", device: str = "cpu", threads: int = 1
) -> tuple[Engine, str]:
    """The engine, and the reason for it."""
    parameters = Parameters(recipe.model, recipe.process.vocabulary)
    reason = "as configured"
    if engine == "auto" and device == "cuda":
        reason = "the only one for a GPU"
    elif engine != "torch":
        try:
            return FusedEngine(parameters, threads), "the fastest" if engine == "auto" else reason
        except Unavailable as error:
            if engine == "fused":
                raise UserError(f"engine = 'fused': {error}; use auto or torch") from None
            reason = f"slower, but the fused engine cannot run: {error}"

    from commoncause.training.torch_engine import TorchEngine  # torch takes a second to import

    return TorchEngine(parameters, Process(recipe.process), threads, device), reason
