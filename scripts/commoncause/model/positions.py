"""The fixed ways of telling the model where a token stands."""

import numpy as np

from commoncause.config.schema import ModelConfig
from commoncause.core.arrays import Array


def fixed_positions(config: ModelConfig, length: int) -> Array:
    """What is added to the embeddings unless it is learned, [position, d_model].

    Sines on even features and cosines on odd ones; or, in a model without them, zeros.
    """
    if config.positions != "sinusoidal":
        return np.zeros((length, config.width))
    feature = np.arange(config.width)
    angle = np.arange(length)[:, None] / 10_000 ** (2 * (feature // 2) / config.width)
    return np.where(feature % 2 == 0, np.sin(angle), np.cos(angle))


def alibi_slopes(config: ModelConfig) -> list[float]:
    """By head, what a score loses for each position between its query and its key.

    The ratio is ALiBi's usual one, but the first slope is always 1/2, as it is with 8 heads. The
    usual slope of a single head, 1/256, trains like no positions at all.
    """
    if config.positions != "alibi":
        return [0.0] * config.heads
    return [2 ** (-1 - 8 * head / config.heads) for head in range(config.heads)]
