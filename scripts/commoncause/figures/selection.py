"""The three checkpoints, beside predictors that fall short of Bayes."""

import xarray as xr
from matplotlib.figure import Figure

from commoncause import wording
from commoncause.figures import marks, style
from commoncause.figures.style import GUIDE


def draw(numbers: xr.Dataset) -> Figure:
    figure = style.new_figure(3.0)
    whole, told, odds = figure.subplots(1, 3)
    told.sharey(whole)
    names = list(numbers["checkpoint"].values)
    style.title(whole, "a", "After all the children")
    style.title(told, "b", "Told that the parent is next")
    for ax, name in ((whole, "kl"), (told, "kl_only")):
        marks.role_strips(ax, numbers[name], numbers[f"{name}_median"], "checkpoint", names)
        predictors = marks.predictor_lines(ax, numbers["kl_baseline"])
        ax.set(xlabel="checkpoint", ylabel="KL(Bayes ‖ model) (nats)")
    style.log_axis(whole.yaxis)
    style.title(odds, "c", "After agreeing children")
    marks.role_strips(odds, numbers["log_odds"], numbers["log_odds_mean"], "checkpoint", names)
    odds.axhline(float(numbers["log_odds_bayes"]), **GUIDE)
    odds.set(xlabel="checkpoint", ylabel=r"parent's log-odds / $\lambda$")
    marks.role_legend(figure, marks.estimate_key("median (c: mean)"), *predictors)
    return figure


def caption(numbers: xr.Dataset) -> str:
    hidden = numbers.sel(role="held-out")
    averaged = hidden.sel(predictor="averaged evidence")
    return (
        "A dot per model; bars are 95% intervals. (a) The median held-out KL is "
        f"{wording.each(hidden['kl_median'], 'checkpoint')}. The mean is "
        f"{wording.each(hidden['kl_mean'], 'checkpoint')}. Against each model's own selected "
        "checkpoint, the KL grows by a geometric mean factor of "
        f"{wording.each(hidden['kl_over_selected'].drop_sel(checkpoint='selected'), 'checkpoint')}"
        ". The lines are predictors that know that the parent is next: "
        f"{wording.each(numbers['kl_baseline'], 'predictor')}. The share of models that beat "
        f"averaged evidence is {wording.each(averaged['beats'], 'checkpoint')}. (b) Given the same "
        "knowledge, by renormalising on the parent's two tokens, the median is "
        f"{wording.each(hidden['kl_only_median'], 'checkpoint')}, and that share is "
        f"{wording.each(averaged['beats_only'], 'checkpoint')}. (c) The held-out log-odds over λ "
        f"are {wording.each(hidden['log_odds_mean'], 'checkpoint')}; the dashed line is Bayes."
    )
