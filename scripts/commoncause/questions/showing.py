"""From pooled analyses to an entry's numbers, figure, caption and table.

Whichever function the entry lacks, the plain one stands in.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from commoncause.config.schema import FiguresConfig
from commoncause.core.errors import UserError
from commoncause.core.glossary import bare, described
from commoncause.questions.loading import load
from commoncause.questions.registry import Entry
from commoncause.results import cells, fitting, page, plain, tidy
from commoncause.results.study import Study


def summarise(
    entry: Entry, studies: Sequence[Study], sweep: Mapping[str, Mapping[str, Any]]
) -> xr.Dataset:
    """Each cell is summarised by itself, and the cells are joined along the swept keys."""
    each = _function(entry, "summarise", xr.Dataset, partial(plain.summarise, name=entry.name))
    if "summarise" in entry.defines:  # or the square of a KL would be in nats
        studies = [replace(x, pooled={k: bare(y) for k, y in x.pooled.items()}) for x in studies]
    numbers = _described(entry, cells.join([each(study) for study in studies], sweep))
    return numbers.assign_attrs(checkpoint=studies[0].config.checkpoint)


def draw(entry: Entry, numbers: xr.Dataset, settings: FiguresConfig) -> Figure:
    return drawn(_function(entry, "draw", Figure, plain.draw), numbers, settings)


def drawn(
    function: Callable[[xr.Dataset], Figure], numbers: xr.Dataset, settings: FiguresConfig
) -> Figure:
    """At the settings' width and font size, if the function starts from `style.new_figure`."""
    with page.using(settings):
        figure = function(numbers)
        if page.narrow() and isinstance(figure, page.StyledFigure):
            fitting.fit(figure)
    return figure


def caption(entry: Entry, numbers: xr.Dataset) -> str:
    fallback = (lambda _: "") if "draw" in entry.defines else plain.caption
    return _function(entry, "caption", str, fallback)(numbers)


def table(entry: Entry, numbers: xr.Dataset) -> pd.DataFrame:
    def long(numbers: xr.Dataset) -> pd.DataFrame:
        return tidy.long(_function(entry, "panels", Mapping, plain.panels)(numbers))

    # Files of format 1 carry no units.
    return _function(entry, "table", pd.DataFrame, long)(_described(entry, numbers))


def _described(entry: Entry, numbers: xr.Dataset) -> xr.Dataset:
    if "summarise" not in entry.defines:
        return numbers
    return described(numbers, getattr(load(entry), "glossary", {}))


def _function(entry: Entry, name: str, kind: type, fallback: Callable[..., Any]) -> Any:
    if name not in entry.defines:
        return fallback
    function = getattr(load(entry), name)

    def checked(argument: Any) -> Any:
        if not isinstance(result := function(argument), kind):
            raise UserError(
                f"{entry.path}: {name} must return a {kind.__name__}, not {type(result).__name__}"
            )
        return result

    return checked
