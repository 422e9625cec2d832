"""Is the held-out ability learned, or picked? The essentials at each kept checkpoint."""

from commoncause.analysis import essentials
from commoncause.training.record import Run

analyse = essentials.analyse


def checkpoints(run: Run) -> list[str]:
    return ["selected", "blind", "last"]
