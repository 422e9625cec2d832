"""The width and type size that figures are drawn for, and a figure that remembers its style."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import matplotlib as mpl
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from commoncause.config.schema import FiguresConfig

DEFAULT = FiguresConfig()
_SETTINGS = ContextVar("figures", default=DEFAULT)
SEEDS = ContextVar("seeds", default="")  # what a legend says of the seeds behind its figure

# In points, at the default font size.
_SIZES = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
}
_LOOK = {
    "axes.titlelocation": "left",
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "legend.frameon": False,
    "legend.handletextpad": 0.4,
    "legend.columnspacing": 1.2,
    "lines.linewidth": 1.0,
    "lines.markersize": 4.5,
}
# Text stays text, as publishers ask. Without a salt, an SVG's ids are random.
FILES: dict[Any, Any] = {"pdf.fonttype": 42, "svg.fonttype": "none", "svg.hashsalt": "commoncause"}


@contextmanager
def using(settings: FiguresConfig, seeds: str = "") -> Iterator[None]:
    """For the figures made inside. A `draw` takes only numbers, so the settings go around it."""
    before = _SETTINGS.set(settings), SEEDS.set(seeds)
    try:
        yield
    finally:
        _SETTINGS.reset(before[0])
        SEEDS.reset(before[1])


def scale() -> float:
    """Of the type, against the default."""
    return _SETTINGS.get().font_size / DEFAULT.font_size


def room() -> float:
    """The width, in inches, that would be as crowded at the default font size."""
    return _SETTINGS.get().width / scale()


def narrow() -> bool:
    return room() < DEFAULT.width - 1e-6


class StyledFigure(Figure):
    """Ticks read rcParams as late as saving, by when they may be someone else's."""

    def __init__(self, height: float) -> None:
        self.rc: dict[Any, Any] = _LOOK | {key: size * scale() for key, size in _SIZES.items()}
        mpl.rcParams.update(self.rc | FILES)
        super().__init__(figsize=(_SETTINGS.get().width, height), layout="constrained")

    def draw(self, renderer: Any) -> None:
        with mpl.rc_context(self.rc):
            super().draw(renderer)

    def get_tightbbox(self, *args: Any, **kwargs: Any) -> Any:
        with mpl.rc_context(self.rc):
            return super().get_tightbbox(*args, **kwargs)

    def savefig(self, fname: Any, **kwargs: Any) -> None:
        # A PdfPages embeds its fonts when it closes, and its pages must be of the same font type.
        with mpl.rc_context(self.rc | ({} if isinstance(fname, PdfPages) else FILES)):
            super().savefig(fname, **kwargs)
