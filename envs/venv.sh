# Sourced by run.sh and test.sh: `enter_venv [extras]` makes .venv if needed, and puts it on the path.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

enter_venv() {
    local venv=$root/.venv extras=${1:-} python=${PYTHON:-python3}
    # A moved folder or a changed requirement installs again.
    local wanted stamp=$venv/installed-${extras:-base}
    wanted=$(echo "$root" | cat - "$root/pyproject.toml" "$root/envs/constraints.txt" | cksum)
    if [[ $(cat "$stamp" 2>/dev/null) != "$wanted" ]]; then
        if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
            "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' || {
                echo "commoncause needs Python 3.11 or later: set PYTHON to one." >&2
                exit 1
            }
            "$python" -m venv --clear "$venv"
        fi
        echo "Installing into $venv. This takes a few minutes, once." >&2
        (cd "$root" && "$venv/bin/python" -m pip install --quiet \
            --constraint envs/constraints.txt --editable ".${extras:+[$extras]}")
        echo "$wanted" | tee "$venv/installed-base" >"$stamp"
    fi
    export PATH=$venv/bin:$PATH
}
