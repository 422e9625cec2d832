"""Tables 1 to 3, the sweep and the scorecard, as the frames that their CSV files hold."""

import numpy as np
import pandas as pd
import xarray as xr

from commoncause import grid
from commoncause.config.recipe import run_name
from commoncause.config.schema import Config
from commoncause.protocol import PAPER

SCORECARD = ["claim", "paper", "value", "low", "high", "untrained", "verdict", "no_evidence"]
PAPER_PARAMETERS = 4051
PAPER_STEPS = (2390, 8450, 17480)  # least, median and greatest selected step


def table1(config: Config, training: xr.Dataset) -> pd.DataFrame:
    """The architecture."""

    def column(config: Config, parameters: int) -> dict[str, object]:
        model = config.model
        return {
            "layers": model.layers,
            "heads per layer": model.heads,
            "residual width": model.width,
            "head width": model.head_width,
            "MLP width": model.mlp_width,
            "MLP activation": "GELU",
            "dropout": "none",
            "biases": "every linear map",
            "positions": f"sinusoidal, up to {model.max_positions}",
            "vocabulary": config.process.vocabulary,
            "trainable parameters": parameters,
        }

    paper = column(PAPER, PAPER_PARAMETERS) | {"biases": "QKV and output projections"}
    return _beside(column(config, int(training["parameters"][0])), paper)


def table2(config: Config, training: xr.Dataset) -> pd.DataFrame:
    """The optimiser, and the steps of the analysed checkpoint."""

    def column(config: Config, steps: tuple[float, ...]) -> dict[str, object]:
        settings, batch = config.training, config.training.batch_size
        decay = f"linear decay over the last {100 * settings.decay_share:g}% of the steps"
        ranks = dict(zip(("least", "median", "greatest"), steps, strict=True))
        return {
            "optimiser": "AdamW",
            "betas": ", ".join(map(str, settings.betas)),
            "weight decay": settings.weight_decay,
            "learning rate": settings.learning_rate,
            "schedule": decay if settings.decay_share else "constant",
            "gradient norm clipped to": settings.clip_norm,
            "sampling": config.process.sampling,
            "sequences per batch": batch,
            "tokens per batch": batch * config.process.length,
            "steps": settings.steps,
            "sequences in training": batch * settings.steps,
            "validation sequences": config.validation.sequences,
            "steps between validations": config.validation.every,
            "checkpoint": {
                "selected": "least KL to Bayes over all content positions",
                "blind": "least KL to Bayes over supervised positions",
                "last": "the last step",
            }[config.checkpoint],
            **{f"{rank} step of the checkpoint": f"{x:.10g}" for rank, x in ranks.items()},
            **{f"{rank} sequences seen by then": round(x * batch) for rank, x in ranks.items()},
        }

    steps = training["checkpoint_step"].sel(checkpoint=config.checkpoint).values
    ours = column(config, tuple(np.quantile(steps, [0, 0.5, 1])))
    return _beside(ours, column(PAPER, PAPER_STEPS))


def table3(config: Config, attention: xr.Dataset) -> pd.DataFrame:
    """How many models are sparse in each layer, in all and by what they have held out."""
    layers, labels = attention["layer"].values, attention["label"].values
    is_sparse = attention["sparse_layer"].sel(stage="trained") == attention["layer"]
    columns = {"sparse_layer": layers, "total": is_sparse.sum("model").values}
    for held_out in config.held_out_sets:
        models = [run_name(held_out, seed) for seed in config.seeds]
        name = " and ".join(f"c{c} (p = {labels[c]})" for c in held_out) or "nothing"
        columns[f"{name} held out"] = is_sparse.sel(model=models).sum("model").values
    return pd.DataFrame(columns)


def sweep(config: Config, numbers: xr.Dataset) -> pd.DataFrame:
    return grid.table(numbers)


def scorecard(config: Config, numbers: xr.Dataset) -> pd.DataFrame:
    return numbers.to_dataframe().reset_index()[SCORECARD]


def _beside(study: dict[str, object], paper: dict[str, object]) -> pd.DataFrame:
    rows = [(key, str(value), str(paper[key])) for key, value in study.items()]
    return pd.DataFrame(rows, columns=["setting", "study", "paper"])
