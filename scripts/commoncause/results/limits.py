"""The 95% limits of a mean, a share, a median and a ratio, with each seed as one observation.

Arrays are [seed, estimate], or [estimate]. `sizes` counts the values that each seed has. A limit is
NaN where none would keep its level. docs/intervals.md has the reasons, and the measured coverage.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from commoncause.core.arrays import Array

TAIL = 0.025  # the chance of missing the true value, on each side
NEGLIGIBLE = 1e-3  # a value this near to a bound, beside the mean, counts as on it
Range = tuple[float, float]
ENDLESS: Range = (-np.inf, np.inf)


class Limits(NamedTuple):
    value: Array
    low: Array
    high: Array
    pull: Array  # which way each seed pulls the estimate, and how hard, on any scale


def student(seeds: Array | int, tail: float = TAIL) -> Array:
    return special.stdtrit(np.where(seeds > 1, seeds - 1, np.nan), 1 - tail)


def mean(sums: Array, sizes: Array, within: Range | None = None) -> Limits:
    """Student's t, with room for the long tail that points away from the nearer end of `within`.

    With no known range, 0 may be such an end. An endless range gives Student's t alone.
    """
    value, pull = _pooled(sums, sizes)
    seeds, by_seed = (sizes > 0).sum(0), sums / sizes
    t, error = student(seeds), np.sqrt((pull**2).sum(0) * (seeds - 1) / seeds)

    if within == ENDLESS:
        return Limits(value, value - t * error, value + t * error, pull)

    least, most = within or (0, 0)
    bound = np.where(value - least <= most - value, least, most)
    side, gap = np.sign(value - bound), abs(value - bound)
    gaps = side * (by_seed - bound)
    one_sided = ~(gaps < 0).any(0)

    # Cox's limit for a lognormal mean. Values on the bound say nothing of the tail, and the cap
    # keeps one that is merely near it from setting the limit.
    logs = np.ma.log(np.where(gaps > NEGLIGIBLE * gap, gaps, 0))
    variance = logs.var(axis=0, ddof=1).filled(0)
    variance = np.fmin(variance, 2 * seeds * (error / gap) ** 2)
    stretch = np.exp(t * np.sqrt(variance / seeds + variance**2 / (2 * (seeds - 1))))
    far = np.where(one_sided, np.fmax(gap + t * error, gap * stretch), gap + t * error)
    near = gap - t * error
    if within:
        near = np.where(one_sided & (gap > 0), gap * np.exp(-t * error / gap), near)

    ends = bound + np.where(side < 0, [-far, -near], [near, far])
    if within:
        ends = np.where(one_sided, ends.clip(*within), ends)
    return Limits(value, ends[0], ends[1], pull)


def share(sums: Array, sizes: Array) -> Limits:
    """Clopper and Pearson's limits. They hold even if a seed's models always agree."""
    value, pull = _pooled(sums, sizes)
    seeds = _effective_seeds(sizes)
    yes, no = value * seeds, (1 - value) * seeds
    low = np.where(value > 0, special.betaincinv(yes, no + 1, TAIL), 0)
    high = np.where(value < 1, special.betaincinv(yes + 1, no, 1 - TAIL), 1)
    return Limits(value, low, high, pull)


def median(values: Array, of_seed: Array) -> Limits:
    """The sign test's limits. `values` is [cell, estimate], and `of_seed` [seed, cell]."""
    ranked, known = np.sort(values, axis=0), ~np.isnan(values)  # NaN sorts last
    count, sizes = known.sum(0), of_seed @ known

    def at(rank: Array) -> Array:
        return np.take_along_axis(ranked, rank[None].clip(0, len(ranked) - 1), 0)[0]

    value = (at((count - 1) // 2) + at(count // 2)) / 2
    outside = np.array([_outside(x) for x in np.nan_to_num(_effective_seeds(sizes))])
    rank = np.floor(outside * count).astype(int)
    low, high = np.where(outside >= 0, [at(rank), at(count - 1 - rank)], np.nan)
    return Limits(value, low, high, of_seed @ np.nan_to_num(np.sign(values - value)))


def ratio(top: Array, bottom: Array, sizes: Array) -> Limits:
    """Fieller's limits for a ratio of sums. There are none if the denominator could be 0."""
    seeds, total = (sizes > 0).sum(0), bottom.sum(0)
    value = top.sum(0) / total
    pull = (top - value * bottom) / total
    swing = bottom / total - sizes / sizes.sum(0)  # each seed's pull on the denominator
    t2 = student(seeds) ** 2 * seeds / (seeds - 1)
    # The limits are value + d, where d² = t² Σ (pull - d swing)².
    a, b, c = 1 - t2 * (swing**2).sum(0), t2 * (pull * swing).sum(0), t2 * (pull**2).sum(0)
    root = np.where(a > 0, np.sqrt(b**2 + a * c), np.nan)
    return Limits(value, value - (b + root) / a, value - (b - root) / a, pull)


def _pooled(sums: Array, sizes: Array) -> tuple[Array, Array]:
    """The mean of all the values, and by how much it falls when each seed is left out."""
    value = sums.sum(0) / sizes.sum(0)
    return value, (sums - value * sizes) / (sizes.sum(0) - sizes)


def _effective_seeds(sizes: Array) -> Array:
    """Kish's count: the seeds that take part, or fewer if some have more values than others."""
    return sizes.sum(0) ** 2 / (sizes**2).sum(0)


@cache
def _outside(seeds: float) -> float:
    """The share of the values that lies beyond each limit of a median; -1 with under six seeds."""
    if 0.5**seeds > TAIL:
        return -1
    fewest = optimize.brentq(lambda k: special.betainc(seeds - k, k + 1, 0.5) - TAIL, 0, seeds / 2)
    return fewest / seeds
