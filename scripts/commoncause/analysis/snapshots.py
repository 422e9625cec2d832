"""When does the mechanism form? The essentials at each snapshot, and at the end."""

from commoncause.analysis import essentials
from commoncause.training.record import Run

analyse = essentials.analyse


def checkpoints(run: Run) -> list[str]:
    """Those that no score chose."""
    end = run.checkpoints["last"].step
    early = [x for x, kept in run.checkpoints.items() if x.startswith("step") and kept.step < end]
    return [*early, "last"]
