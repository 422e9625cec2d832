# Sourced by run.sh and test.sh: `enter_venv [extras]` makes .venv if needed, and puts it on the path.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# The pinned torch is built for these alone. Elsewhere pip would only say that it finds no version.
check_platform() {
    local found major minor
    found="$(uname -s) $(uname -m)"
    case $found in
    "Darwin arm64")
        found="macOS $(sw_vers -productVersion)"
        IFS=. read -r major _ <<<"${found#macOS }"
        ((major >= 14)) && return
        ;;
    "Linux x86_64" | "Linux aarch64")
        found=$(getconf GNU_LIBC_VERSION 2>/dev/null) || found="Linux without glibc"
        IFS=. read -r major minor _ <<<"${found#glibc }"
        [[ $found == glibc* ]] && ((major * 1000 + minor >= 2028)) && return
        ;;
    esac
    echo "commoncause needs Linux with glibc 2.28 or later, or macOS 14 or later on Apple Silicon," \
        "because torch does. This is $found." >&2
    exit 1
}

enter_venv() {
    local venv=$root/.venv extras=${1:-} python=${PYTHON:-python3}
    # A moved folder or a changed requirement installs again.
    local wanted stamp=$venv/installed-${extras:-base}
    wanted=$(echo "$root" | cat - "$root/pyproject.toml" "$root/envs/constraints.txt" | cksum)
    if [[ $(cat "$stamp" 2>/dev/null) != "$wanted" ]]; then
        check_platform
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

# The tests import a small part of what is installed, in hundreds of processes: compile that, once.
enter_test_venv() {
    unset PYTHONDONTWRITEBYTECODE
    PIP_COMPILE=0 enter_venv "$1"
}
