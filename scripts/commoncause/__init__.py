"""Small transformers on common-cause Bayes nets."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from commoncause.model.transformer import Transformer

__all__ = ["load_model"]


def load_model(path: str | Path, checkpoint: str = "selected") -> "Transformer":
    """The model in a run's file: `selected`, `blind`, `last`, or a snapshot such as `step0`."""
    # Imported here so that jobs which need neither torch nor xarray do not pay for them.
    from commoncause.runs import read_run

    return read_run(path).model(checkpoint)
