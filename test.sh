#!/usr/bin/env bash
# ./test.sh [--full] [pytest arguments]: linters, types and tests. --full adds the slow tests.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/envs/venv.sh"
cd "$root"
enter_venv test

select=(-m "not slow")
if [[ ${1:-} == --full ]]; then
    select=(-m "slow or not slow")
    shift
else
    echo "Leaving out the slow tests (SLURM, browser, wheel, sanitizers, reruns): see --full."
fi

ruff check .
ruff format --check .
snakefmt --check Snakefile rules
mypy
snakemake --lint
pytest --numprocesses auto --maxprocesses 4 --dist loadgroup "${select[@]}" "$@"
