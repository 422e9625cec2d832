"""The figures: what each is called, where it stands in the report, and which data it needs."""

from typing import NamedTuple

from commoncause.config.schema import Config

ANALYSES = ("behaviour", "embeddings", "attention", "node", "gain", "steering")


class Entry(NamedTuple):
    title: str
    section: str
    needs: tuple[str, ...]  # analyses, `training` or `probe`
    two_children_only: bool = False


# In the order of the report.
FIGURES = {
    "fig01": Entry("Overview", "Question", ("probe", "embeddings", "node", "gain")),
    "fig02": Entry("Predictions against Bayes", "Behaviour", ("behaviour",)),
    "fig03": Entry("Geometry of the embeddings", "Embeddings", ("embeddings",), True),
    "fig07": Entry("Decomposition of the embeddings", "Embeddings", ("embeddings", "node")),
    "fig08": Entry("Patching the attention layers", "Belief", ("attention",)),
    "fig09": Entry("Form of the attention block", "Belief", ("node",)),
    "fig04": Entry("Geometry of the residual stream", "Belief", ("node",), True),
    "fig06": Entry("Joint intervention", "Belief", ("steering",)),
    "fig05": Entry("Accumulation gain", "Gain", ("gain",)),
    "fig10": Entry("Writers of the gain", "Gain", ("gain",)),
    "fig11": Entry("Held-out shortfall by term", "Shortfall", ("gain",)),
    "curves": Entry("Learning curves", "Training", ("training",)),
}
TABLES = {
    "table1": "Architecture",
    "table2": "Optimisation and checkpoint selection",
    "table3": "Sparse layer by held-out context",
}


def left_out(config: Config) -> dict[str, str]:
    """The figures that are not defined for this study, each with the reason."""
    children = config.process.children
    reason = f"its variable plane is a plane only with two children, and this study has {children}"
    return {name: reason for name, x in FIGURES.items() if x.two_children_only and children != 2}
