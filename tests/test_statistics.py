from math import nan

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from commoncause.config.schema import BootstrapConfig
from commoncause.questions.paper.foreign_planes import foreign_plane_drop
from commoncause.questions.paper.scorecard.verdicts import Target, verdict
from commoncause.results.bootstrap import Bootstrap, by_family, by_role, interval
from commoncause.results.study import deficit

CONFIG = BootstrapConfig(resamples=4000)
VALUES = np.random.default_rng(0).lognormal(size=200)


def cells(values, *dims):
    return xr.DataArray(np.array(values, float), dims=("model", *dims))


@pytest.mark.parametrize("name", ["mean", "median"])
def test_intervals_agree_with_scipy(name):
    found = interval(getattr(Bootstrap(range(200), CONFIG), name)(cells(VALUES)))
    statistic = getattr(np, name)
    expected = stats.bootstrap([VALUES], statistic, method="percentile", rng=1).confidence_interval
    np.testing.assert_allclose(found, [statistic(VALUES), *expected], rtol=0.015)


def test_models_of_one_seed_are_drawn_together():
    alone = interval(Bootstrap(range(200), CONFIG).mean(cells(VALUES)))
    copied = interval(Bootstrap(np.arange(200).repeat(3), CONFIG).mean(cells(VALUES.repeat(3))))
    np.testing.assert_allclose(copied, alone)


def test_a_pooled_ratio_is_a_ratio_of_sums_over_cells_that_have_both():
    ratio = Bootstrap([1, 2, 3], CONFIG).ratio(cells([1, 9, nan]), cells([10, 10, 1000]))
    np.testing.assert_allclose(interval(ratio), [0.5, 0.1, 0.9])


def test_the_median_of_an_even_count_skips_missing_cells():
    values = cells([[1, nan], [2, 10], [4, nan]], "context")
    assert Bootstrap([1, 2, 3], CONFIG).median(values)[0] == 3


@pytest.mark.parametrize("name", ["mean", "median"])
def test_one_seed_has_no_interval_and_no_cell_has_no_value(name):
    statistic = getattr(Bootstrap([1, 1, 2], CONFIG), name)
    np.testing.assert_array_equal(interval(statistic(cells([1, 3, nan]))), [2, nan, nan])
    assert interval(statistic(cells([nan] * 3))).isnull().all()


def test_two_levels_see_the_spread_of_histories():
    histories = np.random.default_rng(0).normal(size=400)
    alike, boot = cells([histories] * 3, "history"), Bootstrap([1, 2, 3], CONFIG)
    value, low, high = interval(boot.two_level_mean(alike)).values
    assert value == pytest.approx(histories.mean())
    assert high - low == pytest.approx(2 * 1.96 * stats.sem(histories), rel=0.05)


def test_roles_families_and_deficits():
    held_out = [[True, False, False], [False, True, True]]
    x = cells([[1, 2, 4], [8, 16, 32]], "context")
    x = x.assign_coords(held_out=(x.dims, held_out))
    boot = Bootstrap([1, 2], CONFIG)
    np.testing.assert_allclose(boot.mean(by_role(x))[0], [14 / 3, 49 / 3])
    np.testing.assert_allclose(boot.mean(by_family(x, cells([2, 1])))[0], [56 / 3, 7 / 3])
    np.testing.assert_allclose(boot.mean(x, by_context=True)[0], [4.5, 9, 18])
    np.testing.assert_allclose(deficit(x), [-2, 16])


def test_foreign_planes_come_from_other_seeds():
    gain = xr.Dataset(
        {
            "plane_projector": cells([np.diag(row) for row in np.eye(3)], "row", "column"),
            "moment_drop": cells([np.diag([1, 10, 100])] * 3, "row", "column"),
        },
        {"seed": ("model", [7, 7, 8])},
    )
    np.testing.assert_allclose(foreign_plane_drop(gain), [100, 100, 5.5])
    assert foreign_plane_drop(gain.isel(model=[0, 1])).isnull().all()


@pytest.mark.parametrize(
    ("target", "bounds", "expected"),
    [
        (Target(1, 2), (1.5, 0, 3), "reproduced"),
        (Target(1, 2), (2, 1.9, 2.1), "reproduced"),
        (Target(1, 2), (2.1, 1.9, 2.3), "unclear"),
        (Target(1, 2), (3, 0, 4), "unclear"),  # both ends fail, but not all between them
        (Target(1, 2), (2.2, 2.1, 2.3), "differs"),
        (Target(1, 2), (0.5, 0.4, 0.6), "differs"),
        (Target(1, 2), (5, nan, nan), "unclear"),
        (Target(1, 2), (1.5, nan, nan), "reproduced"),
        (Target(1, 2), (nan, nan, nan), "not estimated"),
        (Target.over(0), (0, 0, 0), "differs"),
        (Target.under(-0.9), (-0.95, -1, -0.8), "reproduced"),
        (Target.near(4051, 0), (4050, nan, nan), "differs"),
        (Target.near(4051, 0), (4051, nan, nan), "reproduced"),
    ],
)
def test_verdicts(target, bounds, expected):
    assert verdict(target, *bounds) == expected


def test_models_are_matched_to_seeds_by_their_labels():
    seeds = [1, 1, 2, 2]
    boot = Bootstrap(seeds, BootstrapConfig(resamples=100))
    x = xr.DataArray([0.0, 0, 4, 4], {"seed": ("model", seeds)}, "model")
    for statistic in (boot.mean, boot.median):
        assert list(interval(statistic(x[[0, 2, 1, 3]]))) == [2, 0, 4]
        np.testing.assert_equal(interval(statistic(x[2:3])).values, [4, np.nan, np.nan])
    with pytest.raises(ValueError, match="needs each model's `seed`"):
        boot.mean(x[:1].drop_vars("seed"))


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize(("values", "mean"), [([np.inf, 1], np.inf), ([np.inf, -np.inf], np.nan)])
def test_an_infinity_gives_no_finite_mean(values, mean):
    boot = Bootstrap([1, 2], BootstrapConfig(resamples=100))
    np.testing.assert_equal(boot.mean(xr.DataArray(values, dims="model")).values[0], mean)
