"""Is the held-out ability learned, or picked? The essentials at each kept checkpoint."""

from commoncause.config.schema import CHECKPOINTS
from commoncause.questions.mechanism import measures
from commoncause.training.record import Run

shown = False

analyse = measures.analyse
glossary = measures.glossary


def checkpoints(run: Run, chosen: str) -> list[str]:
    return list(CHECKPOINTS)
