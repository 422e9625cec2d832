"""The figures: what each is called, where it stands in the report, and which data it needs."""

from typing import NamedTuple

from commoncause.config.schema import Config

ANALYSES = ("behaviour", "embeddings", "attention", "node", "gain", "steering")  # the scorecard's
FURTHER = ("checkpoints", "clamps", "nulls", "snapshots", "mechanism")


class Entry(NamedTuple):
    title: str
    section: str
    needs: tuple[str, ...]  # analyses, `training` or `probe`
    two_children_only: bool = False
    question: str = "paper"  # a study draws it unasked if its `questions` have this one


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
    "selection": Entry("Checkpoints", "Controls", ("checkpoints",), question="controls"),
    "sigma": Entry("Clamping the scale", "Controls", ("clamps",), question="controls"),
    "interventions": Entry("Null interventions", "Controls", ("nulls",), question="controls"),
    "formation": Entry(
        "The mechanism over training", "Formation", ("snapshots", "training"), question="formation"
    ),
    "sweep": Entry("Behaviour, form and gain", "Mechanism", ("mechanism",), question="mechanism"),
    "beliefs": Entry("Counting, probes, length", "Mechanism", ("mechanism",), question="mechanism"),
}
TABLES = {
    "table1": "Architecture",
    "table2": "Optimisation and checkpoint selection",
    "table3": "Sparse layer by held-out context",
}


def asked(config: Config) -> list[str]:
    """The figures of the study's questions."""
    return [name for name, entry in FIGURES.items() if entry.question in config.questions]


def left_out(config: Config) -> dict[str, str]:
    """The figures that are not defined for this study, each with the reason."""
    children = config.process.children
    reason = f"its variable plane is a plane only with two children, and this study has {children}"
    return {name: reason for name, x in FIGURES.items() if x.two_children_only and children != 2}
