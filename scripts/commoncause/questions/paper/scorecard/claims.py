"""The paper's claims, each with our test: fixed after a pilot, and before the paper's runs."""

from collections.abc import Callable
from typing import NamedTuple

from commoncause.config.schema import Config
from commoncause.questions.paper.scorecard.verdicts import Target
from commoncause.results import matching

over, under, near = Target.over, Target.under, Target.near


class Claim(NamedTuple):
    name: str
    quantity: str
    paper: str
    target: Target
    shown_in: str  # a figure or a table


# One row to a line, as in a table.
# fmt: off
CLAIMS = [Claim(*row) for row in (
    ("parameters", "trainable parameters", "4,051", near(4051, 0), "table1"),
    ("selected_step", "median step of the checkpoint", "8,450 (2,390-17,480)",
        near(8450, 4000), "curves"),
    ("kl_ratio", "held-out KL over KL at all content positions", "about ten times",
        Target(3, 30), "fig02"),
    ("kl_held_out", "held-out KL in nats; the test is a tenth of a uniform guess's",
        "far below random", under(0.1), "fig02"),
    ("held_out_variable", "probability on the parent's tokens at held-out positions", "high",
        over(0.9), "fig02"),
    ("exchange_error", "exchange error over predictive error", "within the error",
        under(1.5), "fig02"),
    ("sibling_sensitivity", "sensitivity to the sibling over that to the parent",
        "an order of magnitude less", under(0.15), "fig02"),
    ("parent_sensitivity", "sensitivity to the parent", "0.56 (ideal 0.60)",
        near(0.56, 0.03), "fig02"),
    ("sparse_layer_one", "share of models sparse in layer 1", "31/45 (8, 13, 10 by p)",
        near(31 / 45, 0.15), "table3"),
    ("attention_positional", "sparse pattern's variance explained by position",
        "fixed by position", over(0.9), "fig08"),
    ("variable_share", "variable plane's share of the embeddings", "most", over(0.5), "fig07"),
    ("value_share_slope", "value axis's share at the highest p less that at the lowest",
        "grows with p", over(0), "fig07"),
    ("parent_in_variable_plane", "parent's axis's share of the variable plane", "near 0.5",
        Target(0.35, 0.65), "fig07"),
    ("parent_in_interaction", "parent's axis's share of the interaction plane", "almost all",
        over(0.8), "fig07"),
    ("axis_alignment", "a singular vector's largest squared cosine with a design axis",
        "mostly one axis", over(0.8), "fig03"),
    ("shares_preserved", "largest change of an axis's mean share across the LayerNorm", "none",
        under(0.05), "fig07"),
    ("sparse_recovery", "recovery of the sparse layer", "large, under 1",
        Target(0.4, 0.9), "fig08"),
    ("diffuse_recovery", "recovery of the diffuse layer", "almost none", near(0, 0.1), "fig08"),
    ("skip_recovery", "recovery of the skip", "0.469", near(0.469, 0.1), "fig08"),
    ("recovery_sum", "recovery of the sparse layer plus the skip's", "1", near(1, 0.1), "fig08"),
    ("recovery_history", "change in the sparse layer's recovery with an independent history",
        "none", near(0, 0.05), "fig08"),
    ("cross_term", "median share that query and antecedent leave unexplained",
        "orders below 13/23", under(0.01), "fig09"),
    ("query_weight", "query term over the single-token norm", "0.54-0.57",
        Target(0.49, 0.62), "fig09"),
    ("antecedent_weight", "antecedent term over the single-token norm", "0.54-0.57",
        Target(0.49, 0.62), "fig09"),
    ("partner_before", "antecedent term over query term before the attention", "about 0",
        under(0.1), "fig07"),
    ("subspace_alignment", "least mean cosine: value axis, variable plane, first interaction",
        "small angles", over(0.85), "fig09"),
    ("alignment_gap", "largest held-out against supervised gap: value axis, variable plane",
        "at most 0.02", under(0.04), "fig09"),
    ("missing_variable", "cosine of a pair with the missing variable", "about -1",
        under(-0.9), "fig04"),
    ("belief_concordant", "belief after two concordant children over that after one", "1, not 2",
        Target(0.75, 1.25), "fig04"),
    ("belief_discordant", "size of the belief after discordant children over that after one", "0",
        under(0.25), "fig04"),
    ("one_child_held_out", "held-out context's log-odds over λ after one child", "1",
        near(1, 0.1), "fig05"),
    ("two_child_supervised", "supervised log-odds over λ after two concordant children", "2",
        near(2, 0.2), "fig05"),
    ("two_child_held_out", "held-out log-odds over λ after two concordant children",
        "above 1, short of 2", Target(1.1, 1.9), "fig05"),
    ("norm_share", "the LayerNorm's share of the supervised log gain", "most", over(0.5), "fig05"),
    ("plane_share", "variable plane's share of the shrinkage", "most", over(0.5), "fig05"),
    ("foreign_plane_share", "the same with other models' planes", "small", under(0.25), "fig05"),
    ("shrinkage_ratio", "held-out shrinkage over supervised", "0.67", near(0.67, 0.15), "fig05"),
    ("unit_shift", "shift per unit belief after one child, over λ", "a little under 1",
        Target(0.75, 1), "fig06"),
    ("intervention_ratio", "ratio of the steering slopes over G", "near 1",
        Target(0.85, 1.15), "fig06"),
    ("sibling_coupling", "mean squared distance from Bayes's coupling", "small, least at p = 0.9",
        under(0.01), "fig06"),
    ("top_writer", "sparse attention's share of the gain less the largest other's", "largest",
        over(0), "fig10"),
    ("second_writer", "embedding's share less the largest of the remaining writers'", "second",
        over(0), "fig10"),
    ("deficit_in_covariances", "covariances' share of the held-out deficit", "nearly all",
        over(0.7), "fig11"),
)]
# fmt: on

# Where training has nothing to do with the claim, passing untrained says nothing against it.
NO_CONTROL = ("parameters", "selected_step")


def _papers_process(config: Config) -> bool:
    contexts = zip(config.process.reliabilities, config.process.contexts, strict=True)
    return sorted((*p, c.prior) for p, c in contexts) == [(p, p, 0.5) for p in (0.7, 0.8, 0.9)]


# What a claim's number presumes. A study of another shape can neither confirm nor refute it.
PRESUMES: list[tuple[str, Callable[[Config], bool], str]] = [
    ("the paper's three contexts", _papers_process, "parent_sensitivity"),
    ("two layers", lambda config: config.model.layers == 2, "sparse_layer_one"),
    (
        "two children",
        lambda config: config.process.children == 2,
        "parent_in_variable_plane axis_alignment missing_variable belief_concordant "
        "belief_discordant two_child_supervised two_child_held_out shrinkage_ratio",
    ),
    (
        "a final norm",
        lambda config: config.model.final_norm != "none",
        "norm_share plane_share foreign_plane_share shrinkage_ratio intervention_ratio "
        "top_writer second_writer deficit_in_covariances",
    ),
    (  # factored ones are alike in every context, whatever is learned
        "each context's own embeddings",
        lambda config: config.model.embeddings != "factored",
        "value_share_slope",
    ),
    (  # or the difference between the contexts would pass for one between the roles
        "that every context is held out in turn",
        lambda config: not matching.unmatched(config),
        "kl_ratio alignment_gap shrinkage_ratio deficit_in_covariances",
    ),
]


def inapplicable(config: Config) -> dict[str, str]:
    """The claims that this study cannot test, each with the reason."""
    return {
        name: f"the claim presumes {shape}"
        for shape, holds, names in PRESUMES
        for name in names.split()
        if not holds(config)
    }
