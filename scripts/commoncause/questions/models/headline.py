"""The few measures that any model has, at the analysed checkpoint alone."""

from commoncause.questions.mechanism import measures
from commoncause.training.record import Run

shown = False
analyse = measures.analyse
glossary = measures.glossary


def checkpoints(run: Run, chosen: str) -> list[str]:
    return [chosen]
