"""Keep the best checkpoints without scoring every one on the whole validation set.

A checkpoint is scored on a growing part of the set, until it is plainly worse than the best so far
under both criteria. One that wins has always been scored on all of it.
"""

import logging
from dataclasses import dataclass

import numpy as np

from commoncause.core.arrays import Array
from commoncause.training.record import POSITIONS
from commoncause.training.validation import Validator

log = logging.getLogger(__name__)

CRITERIA = {"selected": POSITIONS.index("content"), "blind": POSITIONS.index("supervised")}
CURVE_SEQUENCES = 192  # every checkpoint is scored on these, and the learning curves show them
MARGIN = 5  # standard errors by which a checkpoint must trail to be dropped


@dataclass(frozen=True)
class Scored:
    step: int
    weights: Array
    scores: Array  # [sequence, POSITIONS], on the whole set


def consider(
    validator: Validator, best: dict[str, Scored], step: int, weights: Array, screening: bool
) -> Array:
    """Put this checkpoint in `best` wherever it wins. Returns its point on the learning curves.

    Without screening this also audits it: a run with no warning would have chosen the same with it.
    """
    scores = validator.scores(weights, 0, CURVE_SEQUENCES)
    point, dropped = scores.mean(axis=0), False
    while len(scores) < validator.sequences:
        dropped |= all(
            name in best and trails(scores[:, column], best[name].scores[:, column])
            for name, column in CRITERIA.items()
        )
        if dropped and screening:
            return point
        scores = np.vstack([scores, validator.scores(weights, len(scores), 2 * len(scores))])
    for name, column in CRITERIA.items():
        if name not in best or scores[:, column].mean() < best[name].scores[:, column].mean():
            best[name] = Scored(step, weights, scores)
            if dropped:
                log.warning("screening would have missed step %d, the best %s so far", step, name)
    return point


def trails(part: Array, best: Array) -> bool:
    """Whether scores on the first sequences are beyond doubt above the best's on the whole set."""
    paired = best[: len(part)]
    error = (part - paired).std(ddof=1) / np.sqrt(len(part))
    # The best may have rare bad sequences that lie outside this part, so trail both of its means.
    return bool(part.mean() - MARGIN * error > max(paired.mean(), best.mean()))
