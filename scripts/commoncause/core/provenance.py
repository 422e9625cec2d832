"""Where a result came from: the commit and the processor."""

import platform
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path

from commoncause.core.installation import ROOT


@cache
def commit() -> str:
    """The checkout's commit, marked if it has edits; outside a checkout, the package's version."""
    if (ROOT / ".git").exists():
        describe = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        try:
            return subprocess.check_output(
                describe, cwd=ROOT, text=True, stderr=subprocess.DEVNULL
            ).strip()
        except (OSError, subprocess.CalledProcessError):
            pass
    try:
        return f"version {metadata.version('commoncause')}"
    except metadata.PackageNotFoundError:
        return "unknown"


@cache
def cpu() -> str:
    try:
        lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    except OSError:
        lines = []
    info = {key.strip(): value.strip() for key, _, value in (x.partition(":") for x in lines)}
    if "model name" in info and "cpu family" in info:
        return f"{info['model name']} (family {info['cpu family']}, model {info['model']})"
    return platform.processor() or platform.machine()
