"""The numbers of the overview."""

import numpy as np
import xarray as xr

from commoncause.process.masks import hidden_keys
from commoncause.process.nets import Process
from commoncause.statistics import by_role, interval
from commoncause.study import Study

TOKENS_SHOWN = 16


def summarise(study: Study) -> xr.Dataset:
    mean, gain = study.boot.mean, study["gain"]
    place = study["embeddings"]["place"].sel(coordinate=["v", "p"])
    belief = interval(mean(by_role(study["node"]["belief"]))).rename(case="pair")
    return _sample(study).assign(
        place=interval(study.boot.median(place)),
        belief=belief,
        log_odds=interval(mean(by_role(gain["log_odds_size"]))),
        log_odds_bayes=gain["log_odds_bayes"].mean(["model", "context"]),
        context_label=gain["label"].reset_coords(drop=True),
    )


def _sample(study: Study) -> xr.Dataset:
    """The start of the first probe sequence that hides a parent from the study's first model."""
    process = Process(study.config.process)
    held_out = max(study.config.held_out_sets, key=bool)
    length = max(2, TOKENS_SHOWN // process.period) * process.period
    tokens = study["probe"]["tokens"].values[:, :length]
    hidden = hidden_keys(process, tokens, held_out)
    row = hidden.any(axis=1).argmax()
    names = np.array(["|", *process.symbols * process.contexts])
    return xr.Dataset(
        {
            "sample_symbol": ("position", names[tokens[row]]),
            "sample_context": ("position", process.context_of[tokens[row]]),
            "sample_hidden": ("position", hidden[row]),
        },
        attrs={"children": process.children},
    )
