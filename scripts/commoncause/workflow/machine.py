"""Keep a local run within this machine's memory and its GPU, and its scheduler idle."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from commoncause.core.errors import UserError

DEFAULT_RATE = (100, 1)  # Snakemake's: so many jobs in so many seconds


def megabytes(cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """Its memory, or the less that a container or an allocation allows."""
    limits = [psutil.virtual_memory().total]
    files = [cgroups / "memory.max", cgroups / "memory" / "memory.limit_in_bytes"]
    with suppress(OSError, IndexError):
        own = Path(Path("/proc/self/cgroup").read_text().split("0::/")[1].strip())
        files += [cgroups / folder / "memory.max" for folder in (own, *own.parents)]
    for file in files:
        with suppress(OSError, ValueError):  # there is none, or it says "max"
            limits.append(int(file.read_text()))
    return min(limits) // 10**6


def set_totals(workflow: Any) -> int | None:
    """Locally, a job's resources limit nothing until there is a total. The user's own come first.

    Returns the megabytes that a job must fit in, unless the user has given them.
    """
    given = set(workflow.global_resources.keys())
    if "gpu" not in given:
        workflow.register_resource("gpu", 1)
    if given & {"mem", "mem_mb", "mem_mib"}:
        return None
    workflow.register_resource("mem_mb", total := megabytes())
    return total


def lift_default_rate(workflow: Any) -> None:
    """Under a limit on the rate of jobs, each that ends leaves Snakemake a timer that wakes its
    scheduler every second, and in a long run these fill a core. A user's own limit stays."""
    settings = workflow.scheduling_settings
    limit = settings.max_jobs_per_timespan
    moot = workflow.local_exec or (workflow.nodes or math.inf) <= DEFAULT_RATE[0]
    if moot and limit and (limit.max_jobs, limit.timespan) == DEFAULT_RATE:
        settings.max_jobs_per_timespan = None


def check_fit(rule: str, needed: float, total: int) -> None:
    if needed > total:
        raise UserError(
            f"a {rule} job needs about {needed / 1e3:,.1f} GB, and this machine has "
            f"{total / 1e3:,.1f} GB. Use a smaller model or fewer sequences, or a cluster; "
            f"to try anyway, add --resources mem_mb={total}"
        )
