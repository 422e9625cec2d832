#!/usr/bin/env bash
# ./test.sh [--full] [pytest arguments]: linters, types and tests. --full adds the slow tests.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/envs/venv.sh"
cd "$root"

select=(-m "not slow")
extras=test
if [[ ${1:-} == --full ]]; then
    select=(-m "slow or not slow")
    extras=test,slow,lens
    shift
else
    echo "Leaving out the slow tests (smoke study, reruns, SLURM, browser, wheel, TransformerLens, sanitizers): see --full."
fi
enter_test_venv "$extras"

ruff check .
ruff format --check .
snakefmt --check Snakefile rules
mypy
lint-imports --no-cache
snakemake --lint
pytest --numprocesses auto --maxprocesses 4 --dist loadgroup "${select[@]}" "$@"
