"""The report's terms. Where one first appears depends on the study, so the page keeps track."""

import re

from markupsafe import Markup

# A meaning uses no term that stands below it.
MEANINGS = {
    "λ": "the evidence in one child of the fork: log(p / (1 − p)), in log-odds of the parent",
    "σ": "what the final norm divides the residual stream by; a smaller σ sharpens the prediction",
    "G": "σ after one child, over σ after children that agree: the final norm's amplification",
    "sparse": "the layer whose attention is furthest from uniform; the others are diffuse",
    "node": "the residual stream just after the sparse layer's attention is added",
    "unit belief": "half the step at the node from a − child to a + child",
}
# In another net these might be the names of the user's variables or states.
OF_THE_FORK = ("G", "sparse", "node", "unit belief")


class Terms:
    def __init__(self, fork: bool) -> None:
        self.left = {x: y for x, y in MEANINGS.items() if fork or x not in OF_THE_FORK}

    def first_in(self, html: str) -> dict[str, str]:
        """The terms that this passage, or their meanings, are the first to use."""
        text = Markup(html).striptags()
        found = {}
        for term in reversed(list(self.left)):
            if _pattern(term).search(text):
                found[term] = self.left.pop(term)
                text += " " + found[term]
        return dict(reversed(found.items()))


def _pattern(term: str) -> re.Pattern[str]:
    """A word may be a plural or open a sentence, and a symbol may be a subscript."""
    return re.compile(rf"(?<![A-Za-z]){term}s?(?![A-Za-z])", re.IGNORECASE * (len(term) > 1))
