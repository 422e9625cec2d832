"""KL(Bayes || model) by context, with the position after all the children kept apart."""

import numpy as np
import torch
import xarray as xr

from commoncause.analysis.histories import chunks
from commoncause.model.transformer import Transformer
from commoncause.process.masks import content_positions, held_out_positions
from commoncause.process.nets import Array
from commoncause.process.posterior import bayes_table, entropy, states

NAMES = ("kl_supervised", "kl_parent", "kl_parent_only")


@torch.no_grad()
def divergences(model: Transformer, tokens: Array, bin_of: Array, bins: int) -> xr.Dataset:
    """Means by `context` and by each position's `bin`. The first triplet is left out.

    `kl_parent` is where the parent follows all its children: the held-out KL in a held-out context.
    `kl_parent_only` is the same once the model is told that the parent comes next.
    """
    process = model.process
    table, cells = bayes_table(process), process.contexts * bins
    entropies = entropy(table)
    counted = content_positions(process, tokens.shape[1])
    counted[: process.period - 1] = False
    sums, counts = np.zeros((2, len(NAMES), cells))
    for rows in chunks(model, tokens):
        part = tokens[rows]
        log_q = model(part).double().log_softmax(-1).numpy()[:, counted]
        state = states(process, part)[:, counted]
        target = table[state]
        kl = -entropies[state] - (target * log_q).sum(-1)
        told = kl + np.logaddexp.reduce(log_q, axis=-1, where=target > 0, initial=-np.inf)
        cell = process.context_of[np.roll(part, -1, axis=1)[:, counted]] * bins + bin_of[counted]
        hidden, parent = (
            held_out_positions(process, part, contexts)[:, counted]
            for contexts in (model.held_out, tuple(range(process.contexts)))
        )
        for row, (chosen, score) in enumerate([(~hidden, kl), (parent, kl), (parent, told)]):
            sums[row] += np.bincount(cell[chosen], score[chosen], cells)
            counts[row] += np.bincount(cell[chosen], minlength=cells)
    means = (sums / np.where(counts > 0, counts, np.nan)).reshape(len(NAMES), -1, bins)
    return xr.Dataset({name: (("context", "bin"), x) for name, x in zip(NAMES, means, strict=True)})
