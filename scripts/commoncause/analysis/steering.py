"""Does belief added at the node move parent and sibling as Bayes's rule says? (Fig. 6)"""

import numpy as np
import xarray as xr

from commoncause.analysis.design import unit_belief
from commoncause.analysis.histories import LOGITS, SIGMA, Histories, by_context
from commoncause.analysis.prefixes import (
    all_prefixes,
    balanced,
    concordant,
    signs,
)
from commoncause.analysis.sparsity import sparse_layer
from commoncause.model.transformer import Transformer
from commoncause.process.nets import PARENT, Array, Process

BELIEFS = np.linspace(-2, 2, 9)
UNSTEERED = len(BELIEFS) // 2


def analyse(model: Transformer, probe: Array) -> xr.Dataset:
    layer = sparse_layer(model, probe)
    node = f"blocks.{layer}.hook_resid_mid"
    steered = by_context(model, probe, lambda histories: _steer(histories, node))
    return steered.assign(sparse_layer=layer + 1)


def _steer(histories: Histories, node: str) -> xr.Dataset:
    process, context = histories.process, histories.context
    unit = unit_belief(histories.run(all_prefixes(process, 1), [node])[node].mean(axis=0))
    counts = [1, process.children]
    odds, shifts, sigmas = [], [], []
    for count in counts:
        prefixes = concordant(process, count)
        weight = balanced(process, context, prefixes)
        added = BELIEFS.repeat(len(prefixes))[:, None] * unit
        read = histories.run(np.tile(prefixes, (len(BELIEFS), 1)), [LOGITS, SIGMA], {node: added})
        shape = (histories.count, len(BELIEFS), len(prefixes), -1)
        odds.append(histories.log_odds(read[LOGITS]).reshape(shape))
        parent = odds[-1][..., PARENT].mean(axis=0) @ weight
        shifts.append(parent - parent[UNSTEERED])
        sigmas.append(read[SIGMA].reshape(shape)[:, UNSTEERED, :, 0].mean(axis=0) @ weight)
    slopes = np.polyfit(BELIEFS, np.transpose(shifts), 1)[0]
    steered = xr.Dataset(
        {
            "shift": (("children", "n"), shifts),
            "slope": ("children", slopes),
            "unit_shift": slopes[0] / process.evidence[context].mean(),
            "slope_ratio": slopes[1] / slopes[0],
            "G": sigmas[0] / sigmas[1],
        },
        coords={"children": counts, "n": BELIEFS},
    )
    return steered.assign(coupling(process, context, odds[0]))


def coupling(process: Process, context: int, odds: Array) -> dict[str, xr.DataArray]:
    """Eq. 4, from the log-odds after one child, [history, n, prefix, variable]."""
    seen = concordant(process, 1)[:, 0]
    prefix, sibling = np.nonzero(seen[:, None] // 2 != np.arange(1, process.variables))
    implied = (2 * process.p[context, sibling] - 1) * np.tanh(odds[..., prefix, PARENT] / 2)
    predicted = np.tanh(odds[..., prefix, 1 + sibling] / 2)

    def by_sign(x: Array) -> xr.DataArray:
        means = [x[..., signs(seen[prefix]) == sign].mean(axis=(0, 2)) for sign in (1, -1)]
        return xr.DataArray(means, {"sign": ["+", "-"]}, ("sign", "n"))

    return {
        "sibling_implied": by_sign(implied),
        "sibling_predicted": by_sign(predicted),
        "coupling_error": xr.DataArray(np.square(predicted - implied).mean()),
    }
