"""Predictors that fall short of Bayes, though they know that the parent comes next."""

import numpy as np
from scipy.special import expit, logit, rel_entr

from commoncause.core.arrays import Array
from commoncause.process.inference import evidence_of, posterior
from commoncause.process.nets import Process

PREDICTORS = ("no evidence", "last child", "averaged evidence")


def baseline_kl(process: Process) -> Array:
    """The exact mean KL(Bayes || predictor) after all the children, [context, predictor]."""
    values = np.indices((2,) * process.children).reshape(process.children, -1).T
    evidence = evidence_of(process, process.first_symbol[1:] + values)
    often = np.array([posterior(process, c, evidence).chance for c in range(process.contexts)])
    steps = (1 - 2 * values) * process.evidence[:, None]
    prior = logit(process.prior)[:, None, None]
    bayes = prior + steps.sum(axis=-1, keepdims=True)

    def kl(evidence: Array) -> Array:
        each = sum(rel_entr(expit(s * bayes), expit(s * (prior + evidence))) for s in (1, -1))
        return (often * np.mean(each, axis=-1)).sum(axis=-1)  # any child may be the last

    return np.stack([kl(0 * steps), kl(steps), kl(steps.mean(axis=-1, keepdims=True))], axis=-1)
