#!/usr/bin/env bash
# ./run.sh [snakemake arguments]: make .venv if needed, then run the workflow on all cores.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/envs/venv.sh"
enter_venv
exec commoncause run "$@"
