"""How often each kind of interval holds the true value, in simulated studies."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import xarray as xr

from commoncause.config.schema import BootstrapConfig
from commoncause.results.intervals import POSITIVE, Estimator, interval

SEEDS = (2, 3, 5, 10, 15)
STUDIES = 4000
exp = xr.ufuncs.exp


class Simulation:
    """Many studies at once, along `study`, each with three models a seed."""

    def __init__(self, seeds: int) -> None:
        self.seeds, self.random = np.arange(seeds).repeat(3), np.random.default_rng(seeds)
        self.boot = Estimator(self.seeds, BootstrapConfig())

    def normal(self, shared: float = 1) -> xr.DataArray:
        """Standard normal values. `shared` is the part of the variance that the seed sets."""
        of_seed, own = self.random.normal(size=(2, len(self.seeds), STUDIES))
        values = shared**0.5 * of_seed[self.seeds] + (1 - shared) ** 0.5 * own
        return xr.DataArray(values, dims=("model", "study"))

    def paired(self, statistic: Callable[[xr.DataArray], xr.DataArray]) -> xr.DataArray:
        common = 3 + self.normal()
        return statistic(common + self.normal()) - statistic(common + self.normal())

    def five_means(self) -> xr.DataArray:
        return self.boot.mean(xr.concat([self.normal() for _ in range(5)], "candidate"))


# Each case's statistic, and its true value.
CASES: dict[str, tuple[Callable[[Simulation], xr.DataArray], float]] = {
    "mean: normal, around 0": (lambda s: s.boot.mean(s.normal()), 0),
    "mean: normal, far above 0": (lambda s: s.boot.mean(6 + s.normal()), 6),
    "mean: lognormal, σ = 1": (lambda s: s.boot.mean(exp(s.normal())), np.exp(1 / 2)),
    "the same, known to be positive": (
        lambda s: s.boot.mean(exp(s.normal()), within=POSITIVE),
        np.exp(1 / 2),
    ),
    "mean: lognormal, σ = 1.5, known to be positive": (
        lambda s: s.boot.mean(exp(1.5 * s.normal()), within=POSITIVE),
        np.exp(1.5**2 / 2),
    ),
    "share: 0.5": (lambda s: s.boot.share(s.normal() > 0), 0.5),
    "share: 0.84": (lambda s: s.boot.share(s.normal() > -1), 0.8413),
    "share: 0.84, of independent models": (lambda s: s.boot.share(s.normal(0) > -1), 0.8413),
    "median: lognormal": (lambda s: s.boot.median(exp(s.normal())), 1),
    "median: lognormal, of independent models": (lambda s: s.boot.median(exp(s.normal(0))), 1),
    "ratio: normal, a clear denominator": (
        lambda s: s.boot.ratio(3 + s.normal(), 10 + s.normal()),
        0.3,
    ),
    "ratio: normal, a denominator near 0": (
        lambda s: s.boot.ratio(3 + s.normal(), 0.5 + s.normal()),
        6,
    ),
    "ratio: lognormal, σ = 1 over σ = 0.5": (
        lambda s: s.boot.ratio(exp(s.normal()), exp(s.normal() / 2)),
        np.exp(1 / 2 - 1 / 8),
    ),
    "largest of five equal means": (lambda s: s.boot.largest(s.five_means(), "candidate"), 0),
    "arithmetic: a difference of means": (lambda s: s.paired(s.boot.mean), 0),
    "arithmetic: a difference of medians": (lambda s: s.paired(s.boot.median), 0),
    "arithmetic: a geometric mean": (lambda s: exp(s.boot.mean(s.normal() / 2)), 1),
}


class Coverage(NamedTuple):
    level: float  # the share of the studies whose interval does not miss; a missing one cannot
    shown: float  # the share that have an interval


def measure(case: str, seeds: int) -> Coverage:
    statistic, truth = CASES[case]
    with np.errstate(over="ignore"):
        _, low, high = interval(statistic(Simulation(seeds))).values
    return Coverage(1 - np.mean((low > truth) | (high < truth)), np.mean(~np.isnan(low)))
