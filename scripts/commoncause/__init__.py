"""Small transformers on common-cause Bayes nets. The names here are the API: see docs/api.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from commoncause.api.data import bayes_target, decode, encode, make_process, sample
    from commoncause.api.edits import find_belief, patch, steer
    from commoncause.api.lens import to_transformer_lens
    from commoncause.api.models import load_model, load_run, load_shipped, shipped_files, train
    from commoncause.api.results import analyse, analyse_runs, draw, load_dataset, summarise
    from commoncause.errors import UserError
    from commoncause.layout import SNAKEFILE

__all__ = [
    "SNAKEFILE",
    "UserError",
    "analyse",
    "analyse_runs",
    "bayes_target",
    "decode",
    "draw",
    "encode",
    "find_belief",
    "load_dataset",
    "load_model",
    "load_run",
    "load_shipped",
    "make_process",
    "patch",
    "sample",
    "shipped_files",
    "steer",
    "summarise",
    "to_transformer_lens",
    "train",
]

# Every job imports this package, so each name is loaded on first use: torch alone takes a second.
_HOMES = {
    "api.data": ("bayes_target", "decode", "encode", "make_process", "sample"),
    "api.edits": ("find_belief", "patch", "steer"),
    "api.lens": ("to_transformer_lens",),
    "api.models": ("load_model", "load_run", "load_shipped", "shipped_files", "train"),
    "api.results": ("analyse", "analyse_runs", "draw", "load_dataset", "summarise"),
    "errors": ("UserError",),
    "layout": ("SNAKEFILE",),
}

if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> Any:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
