"""Does the model predict as Bayes does, and respect the net's independences? (Fig. 2)"""

import numpy as np
import torch
import xarray as xr
from scipy.special import softmax

from commoncause.analysis.histories import LOGITS, Histories, by_context, chunks
from commoncause.analysis.prefixes import all_prefixes, frequencies, index_of
from commoncause.model.transformer import Transformer
from commoncause.process.masks import content_positions, held_out_positions
from commoncause.process.nets import PARENT, Array, Process
from commoncause.process.posterior import bayes_table, bayes_target, entropy, states
from commoncause.training.record import POSITIONS

DISTANCES = ("exchange", "S_Y", "S_X", "error")


def analyse(model: Transformer, probe: Array) -> xr.Dataset:
    return _divergences(model, probe).merge(by_context(model, probe, _distances))


@torch.no_grad()
def _divergences(model: Transformer, probe: Array) -> xr.Dataset:
    """Means over the probe's own positions; a position belongs to its target's context."""
    process = model.process
    table = bayes_table(process)
    entropies = entropy(table)
    counted = content_positions(process, probe.shape[1])
    counted[: process.period - 1] = False  # their targets are the first triplet
    sums = np.zeros((4, process.contexts, len(POSITIONS)))
    for rows in chunks(model, probe):
        tokens = probe[rows]
        log_q = model(tokens).double().log_softmax(-1).numpy()[:, counted]
        state = states(process, tokens)[:, counted]
        target, H = table[state], entropies[state]
        scores = (
            np.ones_like(H),
            -H - (target * log_q).sum(-1),
            -H + np.log(process.vocabulary),
            (np.exp(log_q) * (target > 0)).sum(-1),
        )
        context = process.context_of[np.roll(tokens, -1, axis=1)[:, counted]]
        held_out = held_out_positions(process, tokens, model.held_out)[:, counted]
        for column, chosen in enumerate([np.ones_like(held_out), ~held_out, held_out]):
            for total, score in zip(sums, scores, strict=True):
                total[:, column] += np.bincount(context[chosen], score[chosen], process.contexts)
    means = sums[1:] / np.where(sums[0] > 0, sums[0], np.nan)
    names = ("kl", "kl_uniform", "right_variable")
    return xr.Dataset(
        {name: (("context", "positions"), mean) for name, mean in zip(names, means, strict=True)},
        coords={"positions": list(POSITIONS)},
    )


def _distances(histories: Histories) -> xr.Dataset:
    process, context = histories.process, histories.context
    pairs = all_prefixes(process, 2)
    bayes = bayes_target(process, histories.tokens(pairs))[:, -1]
    predicted = softmax(histories.run(pairs, [LOGITS])[LOGITS], axis=-1)
    return xr.Dataset(
        {
            "distance": (("measure", "history"), distances(process, context, predicted, bayes)),
            "distance_bayes": ("measure", distances(process, context, bayes, bayes)),
        },
        coords={"measure": list(DISTANCES)},
    )


def distances(process: Process, context: int, predicted: Array, bayes: Array) -> Array:
    """Eqs. 5-8 for predictions after all pairs, [..., pair, token], as [DISTANCES, ...]."""
    pairs = all_prefixes(process, 2)
    often = frequencies(process, context, pairs)
    parent_first = often * (pairs[:, 0] // 2 == PARENT)

    def to(other: Array, weights: Array) -> Array:
        return np.abs(predicted - other).sum(-1) / 2 @ weights / weights.sum()

    def after(changed: Array) -> Array:
        return predicted[..., index_of(changed, pairs), :]

    return np.array(
        [
            to(after(pairs[:, ::-1]), often),
            to(after(pairs ^ [0, 1]), parent_first),
            to(after(pairs ^ [1, 0]), parent_first),
            to(bayes, often),
        ]
    )
