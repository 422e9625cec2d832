"""A claim's test, and the verdict that an estimate earns."""

from math import inf, isnan
from typing import NamedTuple, Self

from commoncause.results.wording import NOT_ESTIMATED

VERDICTS = ("reproduced", "unclear", "differs", NOT_ESTIMATED)


class Target(NamedTuple):
    """The values that pass. A range holds its ends; "over" and "under" do not."""

    low: float
    high: float

    @classmethod
    def over(cls, low: float) -> Self:
        return cls(low, inf)

    @classmethod
    def under(cls, high: float) -> Self:
        return cls(-inf, high)

    @classmethod
    def near(cls, centre: float, tolerance: float) -> Self:
        return cls(round(centre - tolerance, 12), round(centre + tolerance, 12))

    def meets(self, low: float, high: float) -> bool:
        """Whether any value from `low` to `high` passes. NaN does not."""
        if self.low == -inf or self.high == inf:
            return high > self.low and low < self.high
        return high >= self.low and low <= self.high

    def __str__(self) -> str:
        low, high = (f"{round(end, 3):,g}".replace("-", "−") for end in self)
        if self.high == inf:
            return f"over {low}"
        if self.low == -inf:
            return f"under {high}"
        return low if low == high else f"{low} to {high}"


def verdict(target: Target, value: float, low: float, high: float) -> str:
    """A miss with no interval is unclear, unless the target is exact and so has no chance in it."""
    if isnan(value):
        return NOT_ESTIMATED
    if target.meets(value, value):
        return "reproduced"
    if target.low == target.high or not (isnan(low) or target.meets(low, high)):
        return "differs"
    return "unclear"
