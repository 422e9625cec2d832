"""The Bayes nets and their tokens.

Variable 0 is the parent X, variables 1 to n its children. Value 0 is +, value 1 is -. Token 0 is
the delimiter; then come the contexts in order, each as X+, X-, Y1+, Y1-, Y2+, Y2-, ...
"""

from functools import cached_property
from typing import Any

import numpy as np

from commoncause.config.schema import HeldOut, ProcessConfig
from commoncause.core.arrays import Array

DELIMITER = 0
PARENT = 0
PLUS, MINUS = 0, 1


class Process:
    def __init__(self, config: ProcessConfig) -> None:
        self.config = config
        self.contexts = len(config.contexts)
        self.children = config.children
        self.variables = config.children + 1
        self.period = self.variables + 1  # a triplet with its delimiter
        self.vocabulary = config.vocabulary
        self.p = np.array(config.reliabilities)  # [context, child]
        self.prior = np.array([context.prior for context in config.contexts])  # [context]
        self.evidence = np.log(self.p / (1 - self.p))  # lambda, [context, child]
        self.variable_names = ["X"] + [f"Y{k}" for k in range(1, self.variables)]

        # What each token means; -1 for the delimiter.
        meaning = np.indices((self.contexts, self.variables, 2)).reshape(3, -1)
        meaning = np.pad(meaning, ((0, 0), (1, 0)), constant_values=-1)
        self.context_of, self.variable_of, self.value_of = meaning

    def token(self, context: Any, variable: Any, value: Any) -> Any:
        """The token of a (context, variable, value); arrays broadcast."""
        return 1 + 2 * (context * self.variables + variable) + value

    def hidden(self, tokens: Array, held_out: HeldOut) -> Array:
        """The held-out parents among tokens that start at a triplet's first."""
        hidden = np.zeros(tokens.shape, bool)
        last_slot = np.s_[..., self.children :: self.period]
        last = tokens[last_slot].copy()  # comparing a contiguous copy is several times as fast
        for context in held_out:
            plus = self.token(context, PARENT, 0)
            hidden[last_slot] |= (last == plus) | (last == plus + 1)
        return hidden

    @cached_property
    def symbols(self) -> list[str]:
        """The names of one context's tokens, in order."""
        return [name + sign for name in self.variable_names for sign in "+-"]

    @cached_property
    def outcomes(self) -> Array:
        """Every assignment of values, [outcome, variable]; the parent is the highest bit."""
        return np.indices((2,) * self.variables).reshape(self.variables, -1).T

    @cached_property
    def joint(self) -> Array:
        """P(outcome | context), [context, outcome]."""
        parent, children = self.outcomes[:, :1], self.outcomes[:, 1:]
        p, prior = self.p[:, None, :], self.prior[:, None]
        likelihood = np.where(children == parent, p, 1 - p).prod(axis=-1)
        return np.where(parent[:, 0] == PLUS, prior, 1 - prior) * likelihood
