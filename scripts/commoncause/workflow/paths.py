"""Where each rule writes. docs/outputs.md is the user's view of this table."""

MODEL = "results/models/{recipe}/{run}.nc"
RESUME = "results/models/{recipe}/.resume/{run}.npz"
TABLE = "results/{folder}/tables/{name}.csv"
IMAGE = "results/{folder}/figures/{name}"  # and a suffix for each format

# Each rule's first output, by which its step is found.
OUTPUT = {
    "validation_data": "results/data/{recipe}/validation.nc",
    "probe_data": "results/{data}/probe.nc",
    "trial": "results/{study}/data/{plugin}.tried",
    "freshness": "results/{study}/data/freshness.json",
    "analyze": "results/{study}/analysis/seeds/{recipe}/{checkpoint}/{analysis}_seed{seeds}.nc",
    "explore": "results/{study}/analysis/seeds/{recipe}/explorer_seed{explored}.nc",
    "pool": "results/{folder}/analysis/{analysis}_{checkpoint}.nc",
    "pool_training": "results/{folder}/analysis/training.nc",
    "figure_numbers": "results/{folder}/analysis/{numbers}_{checkpoint}.nc",
    "figure": IMAGE + ".png",
    "table": "results/{folder}/tables/{table}.csv",
    "scorecard_copy": "results/{folder}/scorecard.csv",
    "page": "results/{folder}/report.html",
    "redraw": "results/findings/{shipped}/{name}.png",
}
REMOVED = "results/{study}/logs/removed.txt"
EARLIER = "earlier"  # in the study's folder: what other experiments under its name showed
SET_ASIDE = ".removed"  # in the study's folder: where those files go
