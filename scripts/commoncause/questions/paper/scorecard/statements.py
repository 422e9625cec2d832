"""What the paper claims, in plain words: our reading, and no result of ours."""

# By claim. The report's first screen quotes these, so they use no symbol.
# fmt: off
STATEMENTS = {
    "parameters": "The model has 4,051 trainable parameters.",
    "selected_step": "The best checkpoint comes at about step 8,450.",
    "kl_ratio": "The error at the hidden inference is about ten times the overall error.",
    "kl_held_out": "The error at the hidden inference is far below a random guess's.",
    "held_out_variable": "After both children, the models expect the parent to come next.",
    "exchange_error": "The order of two tokens hardly matters to the prediction.",
    "sibling_sensitivity": "Once the parent is known, one child says little about the other.",
    "parent_sensitivity": "A child's prediction follows the parent a bit less than Bayes's 0.60.",
    "sparse_layer_one": "Layer 1 has the sparse attention in 31 of 45 models.",
    "attention_positional": "Where the sparse attention looks is fixed by position.",
    "variable_share": "A token's embedding mostly says which variable it is.",
    "value_share_slope": "More reliable contexts give more of the embedding to the value.",
    "parent_in_variable_plane": "Parent and children lie about evenly apart in the embedding.",
    "parent_in_interaction": "The children encode their values alike, and the parent otherwise.",
    "axis_alignment": "The embeddings' main directions are those of variable and value.",
    "shares_preserved": "The LayerNorm before the attention keeps the embeddings' geometry.",
    "sparse_recovery": "The sparse attention carries much of a token's effect, but not all.",
    "diffuse_recovery": "The other layer's attention carries almost none of a token's effect.",
    "skip_recovery": "The skip connection carries 0.469 of a token's effect.",
    "recovery_sum": "The sparse attention and the skip connection together carry the whole effect.",
    "recovery_history": "Earlier draws make no difference to what the sparse attention carries.",
    "cross_term": "Attention combines two tokens by adding a term for each.",
    "query_weight": "The current token gets about half the weight, as in an average.",
    "antecedent_weight": "The previous token gets about half the weight, as in an average.",
    "partner_before": "Before the sparse attention, a token knows nothing of the one before it.",
    "subspace_alignment": "Both tokens are written in the same directions.",
    "alignment_gap": "The two tokens' directions agree as well in held-out contexts as elsewhere.",
    "missing_variable": "A pair of tokens points away from the variable that is still missing.",
    "belief_concordant": "Two children that agree give the same inner belief as one, not twice it.",
    "belief_discordant": "Two children that disagree cancel in the inner belief.",
    "one_child_held_out": "After one child, the parent's log-odds are Bayes's.",
    "two_child_supervised": "Where it is taught, two children that agree count twice.",
    "two_child_held_out": "Where it is not taught, they count more than once but less than twice.",
    "norm_share": "The final LayerNorm makes most of the growth from one child to two.",
    "plane_share": "The residual shrinks mostly in the plane that encodes the variables.",
    "foreign_plane_share": "The residual shrinks little in another model's plane.",
    "shrinkage_ratio": "In held-out contexts the residual shrinks 0.67 as much as in the others.",
    "unit_shift": "Adding one child's belief moves the answer nearly as much as a child does.",
    "intervention_ratio": "Added belief is amplified just as the final LayerNorm's scale predicts.",
    "sibling_coupling": "Added belief moves parent and sibling together as Bayes's rule says, and "
        "most nearly at p = 0.9.",
    "top_writer": "The sparse attention does most to make a second child count.",
    "second_writer": "The embedding does the next most to make a second child count.",
    "deficit_in_covariances": "The held-out shortfall lies in how the layers' outputs align, not "
        "in their sizes.",
}

# By figure or table.
ARGUMENTS = {
    "fig01": "Models make the hidden inference in three steps: the embeddings encode variable and "
        "value, attention averages the evidence into a belief, and the read-out amplifies it when "
        "two children agree.",
    "fig02": "Predictions are near Bayes's. At the held-out position the error is about ten times "
        "larger, yet far below a random guess's. Order hardly matters, and nor does a child once "
        "the parent is known.",
    "fig03": "The embeddings' main directions are the design axes.",
    "fig04": "A pair of tokens points away from the missing variable. The belief has three levels: "
        "about ±1 after one child and after two that agree, and about 0 after two that disagree.",
    "fig05": "Two children that agree give log-odds of 2 λ where that is taught, and between 1 and "
        "2 λ where it is held out. Most of that gain comes from the final LayerNorm, because the "
        "residual shrinks in the variable plane.",
    "fig06": "A unit belief moves the parent's log-odds by a little under λ after one child, and "
        "by G times as much after two. The sibling's prediction moves with it as Bayes's rule "
        "says, most nearly at p = 0.9.",
    "fig07": "Most of an embedding says which variable it is, and the value's share grows with p. "
        "The LayerNorm keeps those shares. Only the sparse attention brings in the earlier token.",
    "fig08": "One layer's attention does the work, in a pattern fixed by position. It and the skip "
        "connection each carry about half of a token's effect, whatever the history.",
    "fig09": "Attention nearly averages its two tokens: their terms add, each with a weight of "
        "0.54 to 0.57, and in the same directions.",
    "fig10": "The sparse attention has the largest share of the gain, and the embedding the next.",
    "fig11": "Nearly all of the held-out shortfall is in the writers' covariances.",
    "curves": "The best checkpoint comes at about step 8,450, with a range of 2,390 to 17,480.",
    "table1": STATEMENTS["parameters"],
    "table3": "Layer 1 is the sparse one in 31 of 45 models, and layer 2 in the others.",
}
# fmt: on
