"""Linear probes for a latent variable's posterior, and the directions that they give."""

from typing import NamedTuple

import numpy as np
import torch

from commoncause.analysis.histories import activations, chunks
from commoncause.core.arrays import Array
from commoncause.model.transformer import Transformer
from commoncause.process.inference import UNSEEN
from commoncause.process.posterior import COMPLETE, States

CUTOFF = 1e-5  # of the largest singular value: float32's rounding is no feature


class Points(NamedTuple):
    """Positions of the probe set that predict a token of their own record."""

    x: Array  # the residual, [site, point, d_model]
    state: Array
    half: Array  # 0 or 1, by sequence
    is_given: Array  # whether the record has shown exactly the given variables


class Probe(NamedTuple):
    W: Array  # [d_model, state]
    bias: Array
    covariance: Array  # of the residuals that it was fitted to

    def error(self, x: Array, belief: Array) -> float:
        return float(((x @ self.W + self.bias - belief) ** 2).sum())

    def directions(self) -> dict[str, Array]:
        """Each [d_model, state] maps a change of belief to a change that the probe reads as it: the
        shortest, and the likeliest among the residuals (Haufe and others' pattern, 2014)."""
        spread = self.covariance @ self.W
        pattern = spread @ np.linalg.pinv(self.W.T @ spread, CUTOFF**2, hermitian=True)
        return {"weights": np.linalg.pinv(self.W.T, CUTOFF), "pattern": pattern}


def sites(model: Transformer) -> list[str]:
    later = [
        f"blocks.{n}.hook_resid_{x}" for n in range(model.config.layers) for x in ("mid", "post")
    ]
    return ["blocks.0.hook_resid_pre", *later]


def points(model: Transformer, probe: Array, states: States) -> Points:
    process, hooks = model.process, sites(model)
    # Tokens that a held-out context hides are left out of all, so that the contexts compare.
    wanted = (states.at > COMPLETE) & ~process.hidden(probe, tuple(range(process.contexts)))
    wanted[:, : process.period] = False
    parts = []
    for rows in chunks(model, probe):
        read = activations(model, probe[rows], hooks)
        parts.append(torch.stack([read[hook] for hook in hooks]).numpy()[:, wanted[rows]])
    is_given = (states.evidence != UNSEEN) == np.isin(range(process.variables), process.given)
    state = states.at[wanted]
    return Points(np.hstack(parts), state, wanted.nonzero()[0] % 2, is_given.all(axis=1)[state])


def fitted(x: Array, belief: Array) -> Probe:
    middle, mean = x.mean(axis=0), belief.mean(axis=0)
    W = np.linalg.lstsq(x - middle, belief - mean, CUTOFF)[0]
    return Probe(W, mean - middle @ W, (x - middle).T @ (x - middle) / len(x))


def unexplained(x: Array, belief: Array, half: Array, is_given: Array) -> list[float]:
    """1 - R², elsewhere and after the given variables. The probe is fitted elsewhere, on the other
    half of the sequences."""
    fits = [~is_given & (half != h) for h in (0, 1)]
    if not all(each.any() for each in fits):
        return [np.nan, np.nan]
    probes, shares = [fitted(x[each], belief[each]) for each in fits], []
    for at in (~is_given, is_given):
        parts = [at & (half == h) for h in (0, 1)]
        error = sum(p.error(x[i], belief[i]) for p, i in zip(probes, parts, strict=True))
        spread = at.sum() * belief[at].var(axis=0).sum() if at.any() else 0
        shares.append(error / (spread or np.nan))
    return shares
