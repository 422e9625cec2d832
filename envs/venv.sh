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

# Succeeds if the pinned packages have wheels for this Python.
has_wheels() {
    "$1" -c 'import platform, sys, sysconfig
sys.exit(not (
    (3, 11) <= sys.version_info[:2] <= (3, 14)
    and sys.implementation.name == "cpython"
    and not sysconfig.get_config_var("Py_GIL_DISABLED")
    and (sys.platform, platform.machine()) != ("darwin", "x86_64")
))' 2>/dev/null
}

# Prints the same for a Python and for every venv that was made from it.
origin() { "$1" -c 'import os, sys; print(os.path.realpath(sys.base_prefix), sys.version)' 2>/dev/null; }

# Prints $PYTHON, or without it the first that fits of the venv's and those on the path.
choose_python() {
    local python found candidates=("$venv/bin/python" python3 python3.{14,13,12,11})
    [[ -z ${PYTHON:-} ]] || candidates=("$PYTHON")
    for python in "${candidates[@]}"; do
        has_wheels "$python" && echo "$python" && return
    done
    python=${PYTHON:-python3}
    found=$("$python" -VV 2>&1) || found="not a working Python"
    echo "commoncause needs a standard build of Python 3.11 to 3.14, since its pinned packages have" \
        "wheels for no other. $python is $found. Set PYTHON to one that fits." >&2
    return 1
}

install_pins() {
    echo "Installing into $venv. This takes a few minutes, once." >&2
    (cd "$root" && "$venv/bin/python" -m pip install --quiet \
        --constraint envs/constraints.txt --editable ".${extras:+[$extras]}")
}

# A venv cannot be built elsewhere and moved in, so the old one waits aside until the new one works.
replace_venv() (
    python=$("$1" -c 'import sys; print(sys._base_executable)') # $1 may be the old venv's
    rm -rf "$venv.old"
    [[ ! -e $venv ]] || mv "$venv" "$venv.old"
    trap '[[ ! -e $venv.old ]] || { rm -rf "$venv" && mv "$venv.old" "$venv"; }' EXIT
    "$python" -m venv "$venv"
    install_pins
    trap - EXIT
    rm -rf "$venv.old"
)

enter_venv() {
    local venv=$root/.venv extras=${1:-} python
    # A moved folder, a changed requirement or another PYTHON installs again.
    local wanted stamp=$venv/installed-${extras:-base}
    wanted=$(echo "$root" | cat - "$root/pyproject.toml" "$root/envs/constraints.txt" | cksum)
    if [[ $(cat "$stamp" 2>/dev/null) != "$wanted" ]] ||
        [[ -n ${PYTHON:-} && $(origin "$PYTHON") != "$(origin "$venv/bin/python")" ]]; then
        check_platform
        python=$(choose_python)
        if [[ $(origin "$python") == "$(origin "$venv/bin/python")" ]] &&
            "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
            install_pins
        else
            replace_venv "$python"
        fi
        echo "$wanted" | tee "$venv/installed-base" >"$stamp"
    fi
    export PATH=$venv/bin:$PATH
}

# The tests import a small part of what is installed, in hundreds of processes: compile that, once.
enter_test_venv() {
    unset PYTHONDONTWRITEBYTECODE
    PIP_COMPILE=0 enter_venv "$1"
}
