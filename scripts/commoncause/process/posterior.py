"""The exact next-token distribution of iid triplets, which depends on the current triplet alone.

A state is what the triplet has shown so far: its context, and for each variable unseen, + or -.
State 0 is the start of a triplet.
"""

import numpy as np

from commoncause.core.arrays import Array
from commoncause.process.nets import DELIMITER, Process


def states(process: Process, tokens: Array) -> Array:
    """The state after each token. Sequences start at a triplet's first token."""
    digit = (1 + process.value_of) * 3 ** np.maximum(process.variable_of, 0)
    start = 1 + process.context_of * 3**process.variables
    state = np.zeros(tokens.shape, np.int32)
    period = process.period
    state[..., ::period] = (start + digit)[tokens[..., ::period]]
    for slot in range(1, process.variables):
        here = tokens[..., slot::period]
        before = state[..., slot - 1 :: period][..., : here.shape[-1]]
        state[..., slot::period] = before + digit[here]
    return state


def bayes_table(process: Process) -> Array:
    """P(next token | state), [state, token]."""
    variables, outcomes = process.variables, process.outcomes
    seen = np.arange(3**variables)[:, None] // 3 ** np.arange(variables) % 3  # 0: unseen
    unseen = seen == 0
    possible = (unseen[:, None] | (seen[:, None] == 1 + outcomes)).all(axis=-1)
    has_value = outcomes[:, :, None] == np.arange(2)  # [outcome, variable, value]
    # The order is uniform, so each unseen variable is as likely to come next.
    comes_next = unseen / np.maximum(unseen.sum(axis=-1, keepdims=True), 1)

    table = np.zeros((process.contexts, len(seen), process.vocabulary))
    for context, joint in enumerate(process.joint):
        posterior = possible * joint
        posterior /= posterior.sum(axis=-1, keepdims=True)
        following = np.einsum("so,ovx,sv->svx", posterior, has_value, comes_next)
        table[context][:, process.context_of == context] = following.reshape(len(seen), -1)
    table[:, ~unseen.any(axis=-1), DELIMITER] = 1
    return np.vstack([table[:, 0].mean(axis=0), table.reshape(-1, process.vocabulary)])


def bayes_target(process: Process, tokens: Array) -> Array:
    """The exact distribution of the token after each position, [..., position, token]."""
    return bayes_table(process)[states(process, tokens)]


def entropy(distribution: Array) -> Array:
    """In nats, over the last axis."""
    return -(distribution * np.log(np.where(distribution > 0, distribution, 1))).sum(axis=-1)
