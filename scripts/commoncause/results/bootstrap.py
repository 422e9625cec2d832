"""Percentile bootstraps over seeds. Models that share a seed are not independent.

A statistic is an array along `resample`, whose entry 0 is the study itself. Arithmetic on such
arrays gives any ratio, difference or maximum its interval. NaN marks a cell that does not take
part, such as a held-out value in a supervised context.
"""

import warnings
from collections.abc import Sequence

import numpy as np
import xarray as xr

from commoncause.config.schema import BootstrapConfig
from commoncause.core.arrays import Array
from commoncause.core.errors import UserError

BOUNDS = ("value", "low", "high")
ROLES = ("supervised", "held-out")
BLOCK = 2**20  # numbers held at once where a whole resampling would be too large


class Bootstrap:
    def __init__(self, seeds: Sequence[int] | Array, config: BootstrapConfig) -> None:
        """`seeds` has each model's seed, in the order of the `model` dimension."""
        self.config = config
        self._given, self._distinct = np.asarray(seeds), np.unique(seeds)
        self.seeds = len(self._distinct)
        drawn = _draw(np.random.default_rng(config.seed), self.seeds, config.resamples)
        self._counts = np.vstack([np.ones(self.seeds), drawn])  # [resample, seed]

    def mean(self, x: xr.DataArray, by_context: bool = False) -> xr.DataArray:
        """Over models and contexts. Other dimensions stay."""
        cells, like = _cells(x, by_context)
        sums, sizes = self._by_seed(cells, x)
        return _statistic(_divide(self._counts @ sums, self._counts @ sizes), sizes, like)

    def ratio(self, top: xr.DataArray, bottom: xr.DataArray) -> xr.DataArray:
        """A ratio of sums, over the cells where both are known."""
        return self.mean(top.where(bottom.notnull())) / self.mean(bottom.where(top.notnull()))

    def median(self, x: xr.DataArray) -> xr.DataArray:
        cells, like = _cells(x, by_context=False)
        seed_of = self._seed_of(x)
        medians = np.full((len(self._counts), like.size), np.nan)
        for column, values in zip(medians.T, np.moveaxis(cells, -1, 0), strict=True):
            known = ~np.isnan(values)
            order = values[known].argsort()
            ranked, seed = values[known][order], seed_of[known.nonzero()[0]][order]
            for rows in _blocks(len(column) if known.any() else 0, len(ranked)):
                below = self._counts[rows, seed].cumsum(axis=1)
                half = below[:, -1:] / 2
                middle = ranked[(below >= half).argmax(1)] + ranked[(below > half).argmax(1)]
                column[rows] = np.where(half[:, 0] > 0, middle / 2, np.nan)
        return _statistic(medians, self._by_seed(cells, x)[1], like)

    def two_level_mean(self, x: xr.DataArray) -> xr.DataArray:
        """Redraws `history` too: once for all the models, since they share their histories."""
        cells, like = _cells(x.transpose(..., "history"), by_context=False)
        count = x.sizes["history"]
        sums, sizes = self._by_seed(cells, x)
        sizes = sizes[:, ::count]
        random = np.random.default_rng([self.config.seed, 1])
        totals = np.empty((len(self._counts), sizes.shape[1]))
        for rows in _blocks(len(totals), like.size):
            by_history = (self._counts[rows] @ sums).reshape(-1, sizes.shape[1], count)
            drawn = _draw(random, count, len(by_history))
            if rows.start == 0:
                drawn[0] = 1
            totals[rows] = np.einsum("rfh,rh->rf", by_history, drawn) / count
        means = _divide(totals, self._counts @ sizes)
        return _statistic(means, sizes, like.isel(history=0, drop=True))

    def _by_seed(self, cells: Array, x: xr.DataArray) -> Array:
        """The sums of the cells that are known, and how many they are: [2, seed, the rest]."""
        known, totals = ~np.isnan(cells), np.zeros((2, self.seeds, cells.shape[-1]))
        for total, part in zip(totals, (np.where(known, cells, 0), known), strict=True):
            np.add.at(total, self._seed_of(x), part.sum(axis=1))
        return totals

    def _seed_of(self, x: xr.DataArray) -> Array:
        """By its own labels if it has them, since it may be sorted, or hold only some models."""
        seeds = x["seed"].values if "seed" in x.coords else self._given
        if seeds.shape != (x.sizes["model"],) or not np.isin(seeds, self._distinct).all():
            raise UserError("the bootstrap needs each model's `seed`; keep that coordinate")
        return np.searchsorted(self._distinct, seeds)


def interval(statistic: xr.DataArray) -> xr.DataArray:
    """The estimate and its 95% interval, along `bound`. Resamples with no cell are left out."""
    samples = statistic.transpose("resample", ...)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # all NaN: there is no interval
        ends = np.nanpercentile(samples.values[1:], [2.5, 97.5], axis=0)
    value = samples.values[:1]
    bounds = np.concatenate([value, np.where(np.isnan(value), np.nan, ends)])
    return samples.isel(resample=0).expand_dims(bound=list(BOUNDS)).copy(data=bounds)


def by_role(x: xr.DataArray) -> xr.DataArray:
    """Supervised and held-out contexts apart, along `role`."""
    return x.where(x["held_out"] == xr.DataArray([False, True], {"role": list(ROLES)}))


def by_family(x: xr.DataArray, sparse_layer: xr.DataArray) -> xr.DataArray:
    """Models apart by their sparse layer, along `family`; only the families that occur."""
    return x.where(sparse_layer == xr.DataArray(f := np.unique(sparse_layer), {"family": f}))


def _draw(random: np.random.Generator, items: int, resamples: int) -> Array:
    """How often each item is drawn, with replacement, [resample, item]."""
    return random.multinomial(items, np.full(items, 1 / items), resamples)


def _cells(x: xr.DataArray, by_context: bool) -> tuple[Array, xr.DataArray]:
    """The values as [model, cell, the rest flattened], and an array shaped like the rest."""
    over = ["model"] if by_context or "context" not in x.dims else ["model", "context"]
    x = x.transpose(*over, ...)
    like = x.isel(dict.fromkeys(over, 0), drop=True).drop_vars("held_out", errors="ignore")
    return x.values.astype(float).reshape(x.sizes["model"], -1, like.size), like


def _statistic(samples: Array, sizes: Array, like: xr.DataArray) -> xr.DataArray:
    samples[1:, (sizes > 0).sum(axis=0) < 2] = np.nan  # one seed shows nothing of the spread
    return xr.DataArray(samples.reshape(-1, *like.shape), like.coords, ("resample", *like.dims))


def _divide(sums: Array, sizes: Array) -> Array:
    return sums / np.where(sizes > 0, sizes, np.nan)


def _blocks(rows: int, width: int) -> list[slice]:
    step = max(1, BLOCK // max(width, 1))
    return [slice(start, start + step) for start in range(0, rows, step)]
