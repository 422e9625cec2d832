"""Sequences of scrambled triplets, iid or stratified.

A triplet is drawn as one integer code for (context, outcome, order), which indexes a table of
token rows. This runs at every training step, so it is written in whole-batch operations.
"""

from itertools import permutations

import numpy as np

from commoncause.core.arrays import Array
from commoncause.core.streams import Stream
from commoncause.process.nets import DELIMITER, Process

# A sort key is: group (8 bits) | noise (32 bits) | payload (24 bits).
GROUP_SHIFT = np.uint64(56)
PAYLOAD = np.uint64(2**24 - 1)
NOISE = np.uint64(2**56 - 2**24)


class Sampler:
    def __init__(self, process: Process) -> None:
        self.process = process
        orders = np.array(list(permutations(range(process.variables))))
        self.orders = len(orders)
        contexts = np.arange(process.contexts)[:, None, None, None]
        content = process.token(contexts, orders, process.outcomes[:, orders])
        self.rows = np.full((content[..., 0].size, process.period), DELIMITER, np.int16)
        self.rows[:, :-1] = content.reshape(-1, process.variables)

    def sequences(self, stream: Stream, count: int) -> Array:
        """Sequences as the process's config describes them, [count, position]."""
        config = self.process.config
        draw = self.stratified if config.sampling == "stratified" else self.iid
        return draw(stream, count, config.triplets)

    def iid(self, stream: Stream, count: int, triplets: int, context: Array | None = None) -> Array:
        """Independent triplets, of uniformly random contexts or of `context`, [count, triplet]."""
        process = self.process
        if context is None:
            context = _below(stream, process.contexts, count, triplets)
        parent = stream.uniform(count, triplets) >= process.prior.take(context)
        code = 2 * context + parent
        for p in process.p.T:
            code = 2 * code + (parent ^ (stream.uniform(count, triplets) >= p.take(context)))
        return self._tokens(code * self.orders + _below(stream, self.orders, count, triplets))

    def stratified(self, stream: Stream, count: int, triplets: int) -> Array:
        """Each sequence has the expected number of every context, value, agreement and order."""
        process, contexts = self.process, self.process.contexts
        in_context = _deal(stream, np.full(count, triplets), contexts)
        plus = _round(stream, in_context * process.prior)
        in_cell = np.stack([plus, in_context - plus], axis=-1)  # [sequence, context, parent]
        cell = np.arange(2 * contexts).reshape(contexts, 2, 1)

        # Triplets stand sorted by (context, parent) until the last line.
        for child, p in enumerate(process.p.T):
            agree = _round(stream, in_cell * p[:, None])
            counts = np.stack([agree, in_cell - agree], axis=-1)
            value = (cell % 2) ^ np.arange(2)
            if child == 0:  # shuffling all the others is enough to make them independent of it
                code = _repeat(2 * cell + value, counts)
            else:
                code = 2 * code + _shuffle(stream, _repeat(_key(cell, value), counts))
        order = _key(np.arange(contexts)[:, None], np.arange(self.orders))
        counts = _deal(stream, in_context, self.orders)
        code = code * self.orders + _shuffle(stream, _repeat(order, counts))
        return self._tokens(_shuffle(stream, code.view(np.uint64)))

    def _tokens(self, code: Array) -> Array:
        return self.rows.take(code, axis=0).reshape(len(code), -1)


def _below(stream: Stream, limit: int, *shape: int) -> Array:
    return (stream.uniform(*shape) * limit).astype(np.int64)


def _round(stream: Stream, x: Array) -> Array:
    """Round up or down at random, so that the expectation is exact."""
    return (x + stream.uniform(*x.shape)).astype(np.int64)


def _deal(stream: Stream, total: Array, bins: int) -> Array:
    """Split each total as evenly as it allows; the rest goes to distinct random bins."""
    each, rest = np.divmod(total[..., None], bins)
    if not rest.any():
        return each.repeat(bins, axis=-1)
    rank = _shuffle(stream, np.tile(np.arange(bins, dtype=np.uint64), (*total.shape, 1)))
    return each + (rank < rest)


def _repeat(values: Array, counts: Array) -> Array:
    """For each sequence, each of the values as many times as its count."""
    flat = np.broadcast_to(values, counts.shape).ravel().repeat(counts.ravel())
    return flat.reshape(len(counts), -1)


def _key(group: Array, payload: Array) -> Array:
    return group.astype(np.uint64) << GROUP_SHIFT | payload.astype(np.uint64)


def _shuffle(stream: Stream, keys: Array) -> Array:
    """The payloads of each row, shuffled within groups. A vectorised sort beats Fisher-Yates."""
    noisy = stream.bits(*keys.shape)
    noisy &= NOISE
    noisy |= keys
    noisy.sort(axis=-1)
    noisy &= PAYLOAD
    return noisy.view(np.int64)
