"""Clear Snakemake's lock after a hard kill, if its owner is surely dead.

The lock does not name its owner, so every run leaves a note that does. This needs no file locks,
which shared disks often lack.
"""

import atexit
import os
import socket
from pathlib import Path

import psutil


def register(folder: Path) -> str | None:
    """Note this process in Snakemake's folder. Returns what to tell the user about old locks."""
    host, owners = socket.gethostname(), folder / "owners"
    own = owners / f"{os.getpid()}@{host}"
    owners.mkdir(parents=True, exist_ok=True)
    own.touch()  # before looking, so that of two runs that start together each sees the other
    atexit.register(own.absolute().unlink, missing_ok=True)

    locks = list((folder / "locks").glob("*"))
    others = [note for note in owners.glob("*@*") if note != own]
    remote = [note for note in others if note.name.partition("@")[2] != host]
    dead = [note for note in others if note not in remote and not _alive(note)]
    if not locks:
        for note in dead + remote:
            note.unlink(missing_ok=True)
    elif remote:
        return (
            f"A run on {remote[0].name.partition('@')[2]} has locked this folder. "
            "If it is no longer running, type `./run.sh --unlock` (or `commoncause run --unlock`)."
        )
    elif dead and dead == others:
        for path in locks + dead:
            path.unlink(missing_ok=True)
        return "Removed the lock of a run that was killed."
    return None


def _alive(note: Path) -> bool:
    try:
        process = psutil.Process(int(note.name.partition("@")[0]))
        reused = process.create_time() > note.stat().st_mtime + 60  # file servers' clocks drift
        return process.status() != psutil.STATUS_ZOMBIE and not reused
    except (psutil.NoSuchProcess, FileNotFoundError):
        return False
    except psutil.AccessDenied:
        return True
